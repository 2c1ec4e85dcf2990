"""Reads GPU code that is a file of its own: a cubin, PTX or a fat binary."""

import re
import struct
from typing import Literal

from cubake.files.archives.content import DamageError, Window
from cubake.inventory.binary.elf import Elf
from cubake.inventory.binary.fatbin import GpuCode, toolkit_release
from cubake.inventory.records import Binary, CudaMarks, FatBinaries, GpuEntry

_GAP = rb"(?:\s|//[^\n]*+|/\*(?s:.*?)\*/)*+"
_PTX_START = re.compile(
    _GAP + rb"\.version\s+(\d{1,3})\.(\d{1,3})" + _GAP + rb"\.target\s+sm_(\d{2,4})([af]?)"
)
_MARKS: dict[bytes, Literal["", "a", "f"]] = {b"": "", b"a": "a", b"f": "f"}
_FIRST_CUBIN_ABI = 0x33
_ATTRIBUTE = struct.Struct("<BBH")
_SIZED_ATTRIBUTE, _EXACT_TARGET_ATTRIBUTE = 4, 9


def is_ptx(head: bytes) -> bool:
    return _PTX_START.match(head) is not None


def read_ptx(window: Window, head: bytes) -> Binary:
    found = _PTX_START.match(head)
    assert found
    unclosed = sum(chunk.count(b"{") - chunk.count(b"}") for chunk in window.chunks())
    # Comments may hold lone braces, so the count alone proves nothing.
    tail = window.read(max(window.size - 64, 0), 64).rstrip(b"\0 \t\r\n")
    if unclosed > 0 and not tail.endswith(b"}"):
        raise DamageError("the PTX is cut off")
    entry = GpuEntry("ptx", int(found[3]), _MARKS[found[4]], (int(found[1]), int(found[2])))
    marks = CudaMarks(built_with=toolkit_release(head))
    return Binary("ptx", fat_binaries=(FatBinaries((entry,)),), cuda=marks)


def read_fatbin(window: Window) -> Binary:
    code = GpuCode()
    code.add_packed(window)
    return Binary("fatbin", fat_binaries=code.groups, cuda=CudaMarks(built_with=code.built_with))


def read_cubin(elf: Elf) -> Binary:
    """A cubin does not say whether it is a family's; it then loads where a plain one does."""
    flags = elf.header.e_flags
    if elf.abi == _FIRST_CUBIN_ABI:
        sm, exact = flags & 0xFF, bool(flags & 0x800)
    else:
        sm, exact = flags >> 8 & 0xFF, bool(flags & 0x8) or _declares_exact_target(elf)
    for segment in elf.segments:
        elf.segment_content(segment)
    tools = elf.section(".note.nv.tkinfo")
    return Binary(
        "cubin",
        fat_binaries=(FatBinaries((GpuEntry("cubin", sm, "a" if exact else ""),)),),
        cuda=CudaMarks(built_with=toolkit_release(tools.read(0, 4096)) if tools else ()),
    )


def _declares_exact_target(elf: Elf) -> bool:
    section = elf.section(".nv.compat")
    data, at = section.read(0, 4096) if section else b"", 0
    while at + _ATTRIBUTE.size <= len(data):
        form, attribute, value = _ATTRIBUTE.unpack_from(data, at)
        if attribute == _EXACT_TARGET_ATTRIBUTE:
            return bool(value & 0xFF)
        at += _ATTRIBUTE.size + (value if form == _SIZED_ATTRIBUTE else 0)
    return False
