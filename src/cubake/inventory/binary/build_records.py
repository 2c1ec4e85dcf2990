"""Reads the lists of modules that Go's linker and cargo-auditable write into an ELF file."""

import zlib
from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel, ValidationError

from cubake.files.archives.content import Window
from cubake.inventory.binary.elf import Elf
from cubake.inventory.records import LinkedModule

_LONGEST_RECORD = 8 << 20
_GO_MAGIC = b"\xff Go buildinf:"
_GO_HEADER = 32
_GO_FLAGS, _GO_HAS_INLINE_STRINGS = 15, 2


class _Crate(BaseModel):
    name: str
    version: str
    source: str = ""
    kind: Literal["runtime", "build"] = "runtime"
    root: bool = False


class _Crates(BaseModel):
    packages: list[_Crate]


def linked_modules(elf: Elf) -> tuple[LinkedModule, ...]:
    """A record that cannot be read gives nothing: the program itself still runs."""
    crates, go = elf.section(".dep-v0"), elf.section(".go.buildinfo")
    return (*(_crates(crates) if crates else ()), *(_go_modules(go) if go else ()))


def _crates(section: Window) -> Iterator[LinkedModule]:
    try:
        record = zlib.decompressobj().decompress(section.read(0, _LONGEST_RECORD), _LONGEST_RECORD)
        crates = _Crates.model_validate_json(record).packages
    except (zlib.error, ValidationError):
        return
    for crate in crates:
        # Local crates are the program's own parts, and build scripts do not ship.
        if crate.kind == "runtime" and crate.source != "local" and not crate.root:
            yield LinkedModule("cargo", crate.name, crate.version)


def _go_modules(section: Window) -> list[LinkedModule]:
    """Go 1.18 and later write two strings after the header: its version, and the modules."""
    record = section.read(0, _LONGEST_RECORD)
    has_header = record.startswith(_GO_MAGIC) and len(record) > _GO_HEADER
    if not (has_header and record[_GO_FLAGS] & _GO_HAS_INLINE_STRINGS):
        return []
    version, rest = _counted_string(record[_GO_HEADER:])
    modules = [LinkedModule("golang", "stdlib", version.partition(" ")[0].removeprefix("go"))]
    for line in _counted_string(rest)[0].split("\n"):
        match line.split("\t"):
            case ["mod" | "dep", name, version, *_]:
                modules.append(LinkedModule("golang", name, version))
            case ["=>", name, version, *_]:
                modules[-1] = LinkedModule("golang", name, version)
    return [module for module in modules if module.version not in ("", "(devel)")]


def _counted_string(data: bytes) -> tuple[str, bytes]:
    """Split off a string whose length comes first, in groups of seven bits."""
    length = 0
    for index, byte in enumerate(data[:5]):
        length |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            end = index + 1 + length
            return data[index + 1 : end].decode(errors="replace"), data[end:]
    return "", b""
