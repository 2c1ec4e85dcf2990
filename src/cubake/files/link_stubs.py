"""Reduces a large shared library to the tables that a linker reads.

Linking against torch and CUDA's libraries then takes megabytes in a stage, instead of gigabytes.
"""

import shutil
import struct
import tempfile
from pathlib import Path
from typing import IO

from cubake.files.tree import File

_SMALLEST = 20_000_000
"""A smaller library stays whole, so that a build can still copy it into its wheel."""
_HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
_SECTION = struct.Struct("<IIQQQQIIQQ")
_ELF64_LITTLE_ENDIAN, _SHARED_OBJECT = b"\x7fELF\2\1", b"\3\0"
_NOBITS, _LOADED = 8, 2
# String tables, the dynamic section, its symbols, and the three tables of symbol versions.
_READ_BY_LINKER = {3, 6, 11, 0x6FFFFFFD, 0x6FFFFFFE, 0x6FFFFFFF}


def for_linking(file: File, scratch: Path) -> File:
    """Any file but a large shared library is returned as it is."""
    if file.size < _SMALLEST:
        return file
    with file.open() as content, tempfile.TemporaryFile(dir=scratch) as copy:
        head = content.read(_HEADER.size)
        if not head.startswith(_ELF64_LITTLE_ENDIAN) or head[16:18] != _SHARED_OBJECT:
            return file
        copy.write(head)
        shutil.copyfileobj(content, copy)
        return File.of(link_stub(copy), file.mode)


def link_stub(library: IO[bytes]) -> bytes:
    """Every section keeps its number, since symbols refer to it. No segment is left to load."""
    library.seek(0)
    *start, _, table, flags, size, _, _, entry_size, count, names = _HEADER.unpack(
        library.read(_HEADER.size)
    )
    library.seek(table)
    body, sections = bytearray(), bytearray()
    for number, section in enumerate(_SECTION.iter_unpack(library.read(count * _SECTION.size))):
        name, kind, mode, address, offset, length, link, info, alignment, unit = section
        if number == names or (kind in _READ_BY_LINKER and mode & _LOADED):
            library.seek(offset)
            offset = _HEADER.size + len(body)
            body += library.read(length) + bytes(-length % 8)
        elif number:
            kind, offset, link, info = _NOBITS, 0, 0, 0
        sections += _SECTION.pack(
            name, kind, mode, address, offset, length, link, info, alignment, unit
        )
    table = _HEADER.size + len(body)
    return _HEADER.pack(*start, 0, table, flags, size, 0, 0, entry_size, count, names) + (
        body + sections
    )
