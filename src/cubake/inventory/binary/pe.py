"""Reads a Windows program or DLL: its CPU, its imports, the DLLs it names, and GPU code.

pefile would read all of a 200 MB DLL into memory for the three tables that are needed here.
"""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from cubake.files.archives.content import DamageError, Window
from cubake.inventory.binary.banners import read_banners
from cubake.inventory.binary.fatbin import GpuCode
from cubake.inventory.records import Binary, CudaMarks

_SIGNATURE = b"PE\0\0"
_SIGNATURE_POINTER = 0x3C
# The CPU, the number of sections, the size of the optional header, flags.
_HEADER = struct.Struct("<4xHH12xHH")
# The name, the size and address in memory, the size and offset in the file.
_SECTION = struct.Struct("<8sIIII16x")
_CPUS = {0x8664: "x86_64", 0xAA64: "aarch64", 0x14C: "i686", 0x1C4: "armv7l"}
_DIRECTORIES_AT = {0x10B: 96, 0x20B: 112}
_EXPORTS, _IMPORTS, _DOT_NET = 0, 1, 14
_IS_DLL = 0x2000
_IMPORT_SIZE, _NAME_FIELD = 20, 12
_MOST_NAMES = 4096
# Section names end after eight letters.
_GPU_SECTION = ".nv_fatb"
_DLL_END = re.compile(rb"\.(?:dll|DLL)\0")
_NAME_BEFORE = re.compile(rb"[\w.+-]+\Z")


@dataclass(frozen=True)
class _Section:
    name: str
    address: int
    content: Window


def is_pe(head: bytes) -> bool:
    at = int.from_bytes(head[_SIGNATURE_POINTER : _SIGNATURE_POINTER + 4], "little")
    return head.startswith(b"MZ") and head.startswith(_SIGNATURE, at)


def read_pe(window: Window) -> Binary:
    image, code = _Image(window), GpuCode()
    for section in image.sections:
        if section.name == _GPU_SECTION:
            code.add_packed(section.content, section.name)
    needed, soname = tuple(image.imports()), image.own_name()
    constants = [section for section in image.sections if section.name == ".rdata"]
    named = {name for section in constants for name in _dlls_in(section)}
    named -= {name.lower() for name in (*needed, soname)}
    return Binary(
        kind="library" if image.flags & _IS_DLL else "program",
        # A .NET assembly says i686, and runs on any CPU.
        machine="" if image.directory(_DOT_NET) else _CPUS.get(image.cpu, f"CPU {image.cpu:#x}"),
        soname=soname,
        needed=needed,
        fat_binaries=code.groups,
        cuda=CudaMarks(
            # The runtime is what opens the driver.
            static_runtime=bool(code.groups) and "nvcuda.dll" in named,
            built_with=code.built_with,
        ),
        for_windows=True,
        named_dlls=tuple(sorted(named)[:_MOST_NAMES]),
        banners=read_banners(section.content for section in constants),
    )


class _Image:
    def __init__(self, window: Window) -> None:
        at = _word(window, _SIGNATURE_POINTER)
        self.cpu, count, size, self.flags = _HEADER.unpack(
            window.exactly(at, _HEADER.size, "the PE header")
        )
        self._optional = window.part(at + _HEADER.size, size, "the PE header")
        kind = int.from_bytes(self._optional.read(0, 2), "little")
        if kind not in _DIRECTORIES_AT:
            raise DamageError("the PE header names no word size")
        self._directories = _DIRECTORIES_AT[kind]
        table = window.exactly(at + _HEADER.size + size, count * _SECTION.size, "the section table")
        self.sections = [
            _Section(
                name.rstrip(b"\0").decode(errors="backslashreplace"),
                address,
                window.part(offset, min(used or stored, stored), "a section"),
            )
            for name, used, address, stored, offset in _SECTION.iter_unpack(table)
        ]

    def directory(self, index: int) -> int:
        """The address of a table, or 0."""
        present = index < _word(self._optional, self._directories - 4)
        return _word(self._optional, self._directories + 8 * index) if present else 0

    def imports(self) -> Iterator[str]:
        if address := self.directory(_IMPORTS):
            table = self._at(address)
            for row in range(_MOST_NAMES):
                if not (name := _word(table, row * _IMPORT_SIZE + _NAME_FIELD)):
                    return
                yield self._string(name)
            raise DamageError("the table of imports has no end")

    def own_name(self) -> str:
        exports = self.directory(_EXPORTS)
        name = _word(self._at(exports), _NAME_FIELD) if exports and self.flags & _IS_DLL else 0
        return self._string(name) if name else ""

    def _string(self, address: int) -> str:
        return self._at(address).read(0, 260).partition(b"\0")[0].decode(errors="backslashreplace")

    def _at(self, address: int) -> Window:
        for section in self.sections:
            if 0 <= (offset := address - section.address) < section.content.size:
                return section.content.part(offset, section.content.size - offset, "a table")
        raise DamageError("a table lies outside the file")


def _word(window: Window, at: int) -> int:
    return int.from_bytes(window.exactly(at, 4, "a table"), "little")


def _dlls_in(section: _Section) -> Iterator[str]:
    for chunk in section.content.overlapping_chunks():
        for end in islice(_DLL_END.finditer(chunk), _MOST_NAMES):
            if name := _NAME_BEFORE.search(chunk[max(0, end.start() - 100) : end.start()]):
                yield f"{name[0].decode().lower()}.dll"
