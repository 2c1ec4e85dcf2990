"""Reads an ELF file's dynamic symbols into a form that is small enough to keep for every file.

A large Python installation defines millions of symbols, so a definition is kept as a 32-bit hash.
A collision can hide a missing symbol, about once in ten thousand, and can never invent one.
"""

import base64
import struct
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from zlib import crc32

from cubake.files.archives.content import DamageError
from cubake.inventory.binary.elf import Elf
from cubake.inventory.records import DynamicSymbols

# The name, the binding and type, the section.
_ROW = struct.Struct("<IBxH16x")
_LOCAL, _WEAK, _INDIRECT_FUNCTION = 0, 2, 10
_HIDDEN = 0x8000
# The loader also gives a reference without a version the library's oldest version.
_OLDEST_VERSION = 2
_ANY_VERSION = b"@*"
_LARGEST_TABLE = 256 << 20
_LONGEST_NAME = 1 << 14
_ALL_NAMES = 64 << 20
# What a binary search costs in keys scanned, and what sorting costs in scans of all keys.
_SCANS_PER_SEARCH, _SCANS_PER_SORT = 20, 5


def read_symbols(elf: Elf) -> DynamicSymbols | None:
    """None where they are unknown: no board is 32-bit, and some tools strip the section table."""
    table, strings = elf.section(".dynsym"), elf.section(".dynstr")
    if not (table and strings and elf.bits == 64 and elf.little_endian):
        return None
    if max(table.size, strings.size) > _LARGEST_TABLE:
        return None
    rows = table.read(0, table.size - table.size % _ROW.size)
    names, versions = strings.read(0, strings.size), elf.version_names()
    suffixes = {index: f"@{name}".encode() for index, name in versions.items()}
    imports: list[bytes] = []
    keys = array("I")
    is_module = dispatches = False
    size = 0
    indices = _version_indices(elf, len(rows) // _ROW.size)
    for (at, info, section), index in zip(_ROW.iter_unpack(rows), indices, strict=True):
        if info >> 4 == _LOCAL or (not section and info >> 4 == _WEAK):
            continue
        if (end := names.find(b"\0", at, at + _LONGEST_NAME)) < 0:
            if at >= len(names):
                raise DamageError("a name lies outside its string table")
            continue
        name, suffix = names[at:end], suffixes.get(index & ~_HIDDEN, b"")
        if not section:
            imports.append(name + suffix)
            if (size := size + len(name)) > _ALL_NAMES:
                return None
            continue
        plain = crc32(name)
        keys.append(crc32(suffix, plain))
        if suffix and (not index & _HIDDEN or index & ~_HIDDEN == _OLDEST_VERSION):
            keys.append(crc32(_ANY_VERSION, plain))
        is_module = is_module or name.startswith((b"PyInit_", b"PyModExport_"))
        dispatches = dispatches or info & 0xF == _INDIRECT_FUNCTION
    return DynamicSymbols(
        b"\n".join(imports).decode("latin-1"),
        base64.b64encode(keys.tobytes()).decode(),
        is_module,
        dispatches,
    )


def export_keys(symbols: DynamicSymbols) -> "array[int]":
    return array("I", base64.b64decode(symbols.exports))


class ExportedKeys:
    """Looks up many sets of keys among those that one file defines."""

    def __init__(self, symbols: DynamicSymbols) -> None:
        self._keys, self._asked = export_keys(symbols), 0

    def among(self, wanted: set[int]) -> set[int]:
        """Scans the keys. Once it has often been asked for a few, it sorts and searches them."""
        keys = self._keys
        if len(wanted) * _SCANS_PER_SEARCH >= len(keys):
            return wanted.intersection(keys)
        self._asked += 1
        if self._asked < _SCANS_PER_SORT:
            return wanted.intersection(keys)
        if self._asked == _SCANS_PER_SORT:
            keys = self._keys = array("I", sorted(keys))
        return {key for key in wanted if keys[bisect_right(keys, key) - 1] == key}


def exported(symbols: DynamicSymbols | None, names: Iterable[str]) -> list[str]:
    """Return those of the names that the file defines."""
    by_key = {key: name for name in names for key in keys_that_satisfy(name)}
    found = by_key.keys() & export_keys(symbols) if symbols else set()
    return sorted({by_key[key] for key in found})


def only_exports(symbols: DynamicSymbols | None, names: Iterable[str]) -> DynamicSymbols | None:
    """Return as much of the symbols as `exported` needs for these names."""
    keys = array("I", (keys_that_satisfy(name)[0] for name in exported(symbols, names)))
    return DynamicSymbols(exports=base64.b64encode(keys.tobytes()).decode()) if keys else None


def keys_that_satisfy(reference: str) -> tuple[int, int]:
    """A definition without a version satisfies any reference; one with a version must match."""
    name, at, version = reference.encode("latin-1").partition(b"@")
    plain = crc32(name)
    return plain, crc32(at + version if at else _ANY_VERSION, plain)


def _version_indices(elf: Elf, count: int) -> Iterator[int]:
    section = elf.section(".gnu.version")
    data = section.read(0, 2 * count) if section else b""
    return (index for (index,) in struct.iter_unpack("<H", data.ljust(2 * count, b"\0")))
