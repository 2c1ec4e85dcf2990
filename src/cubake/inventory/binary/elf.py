"""Reads the tables of an ELF file.

pyelftools supplies the layouts. The walks are ours: its `ELFFile` trusts every count in a file, so
one corrupt word can keep it busy for hours.
"""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from cubake.files.archives.content import DamageError, Window

MAGIC = b"\x7fELF"
_LONGEST_STRING = 1 << 16
_LONGEST_TABLE = 4096
_MOST_SECTIONS = 1 << 20
_MOST_SYMBOLS = 1 << 16
_EXTENDED_INDEX = 0xFFFF
_NAMES_THE_FILE, _WEAK_VERSION = 1, 2
_LIBRARY_SUFFIX = re.compile(rb"\.so(?:\.\d{1,4}){0,4}(?=\0)")
_STEM = re.compile(rb"[\w.+-]+")
_LONGEST_STEM = 100


@dataclass(frozen=True)
class Section:
    name: str
    content: Window | None
    """None where the section takes no room in the file."""


class Elf:
    def __init__(self, window: Window) -> None:
        self.window = window
        ident = window.exactly(0, 16, "the ELF header")
        if ident[4] not in (1, 2) or ident[5] not in (1, 2):
            raise DamageError("the ELF header names no word size or byte order")
        self.bits, self.little_endian, self.abi = 32 * ident[4], ident[5] == 1, ident[7]
        self._layouts = _layouts(self.bits, self.little_endian)
        self.header = self._parse("Elf_Ehdr", 0, "the ELF header")

    @functools.cached_property
    def segments(self) -> list[Any]:
        header = self.header
        return self._table("Elf_Phdr", header.e_phoff, header.e_phnum, header.e_phentsize)

    @functools.cached_property
    def sections(self) -> list[Section]:
        header = self.header
        if not header.e_shoff:
            return []
        first = self._parse("Elf_Shdr", header.e_shoff, "the section table")
        count = header.e_shnum or first.sh_size
        names_at = first.sh_link if header.e_shstrndx == _EXTENDED_INDEX else header.e_shstrndx
        if not names_at < count <= _MOST_SECTIONS:
            raise DamageError("the section table has an impossible size")
        rows = self._table("Elf_Shdr", header.e_shoff, count, header.e_shentsize)
        names = self.window.part(rows[names_at].sh_offset, rows[names_at].sh_size, "a string table")
        return [self._section(_string(names, row.sh_name), row) for row in rows[1:]]

    def section(self, name: str) -> Window | None:
        return next((section.content for section in self.sections if section.name == name), None)

    def segment_content(self, segment: Any) -> Window:
        return self.window.part(segment.p_offset, segment.p_filesz, "a segment")

    def segments_of(self, kind: str) -> list[Any]:
        return [segment for segment in self.segments if segment.p_type == kind]

    def tag(self, name: str) -> int:
        return next((value for tag, value in self._dynamic if tag == name), 0)

    def tag_strings(self, name: str) -> tuple[str, ...]:
        return tuple(self._name(value) for tag, value in self._dynamic if tag == name)

    def needed_versions(self) -> Iterator[tuple[str, str]]:
        """Each soname and symbol version without which the loader refuses the file."""
        for at, need in self._version_table("DT_VERNEED", "Elf_Verneed", "vn_next"):
            for _, version in self._chain(at + need.vn_aux, need.vn_cnt, "Elf_Vernaux", "vna_next"):
                if not version.vna_flags & _WEAK_VERSION:
                    yield self._name(need.vn_file), self._name(version.vna_name)

    def defined_versions(self) -> Iterator[str]:
        for at, definition in self._version_table("DT_VERDEF", "Elf_Verdef", "vd_next"):
            first = self._parse("Elf_Verdaux", at + definition.vd_aux, "a version table")
            yield self._name(first.vda_name)

    def version_names(self) -> dict[int, str]:
        """The symbol versions that it needs or defines, by the index that symbols refer to."""
        names = {}
        for at, need in self._version_table("DT_VERNEED", "Elf_Verneed", "vn_next"):
            for _, version in self._chain(at + need.vn_aux, need.vn_cnt, "Elf_Vernaux", "vna_next"):
                names[version.vna_other] = self._name(version.vna_name)
        for at, definition in self._version_table("DT_VERDEF", "Elf_Verdef", "vd_next"):
            if not definition.vd_flags & _NAMES_THE_FILE:
                first = self._parse("Elf_Verdaux", at + definition.vd_aux, "a version table")
                names[definition.vd_ndx] = self._name(first.vda_name)
        return names

    def library_names(self) -> set[str]:
        """The file names of shared libraries among its string constants."""
        strings, names = self.section(".rodata"), set()
        for index, chunk in enumerate(strings.overlapping_chunks() if strings else ()):
            for suffix in islice(_LIBRARY_SUFFIX.finditer(chunk), _LONGEST_TABLE):
                start = max(suffix.start() - _LONGEST_STEM, 0)
                # At the start of a chunk the name may be cut off, and the previous chunk has it.
                if (start or not index) and (
                    stem := _STEM.match(chunk[start : suffix.start()][::-1])
                ):
                    names.add((stem[0][::-1] + suffix[0]).decode())
        return names

    def exported_words(self) -> Iterator[tuple[str, int]]:
        """The name and value of each exported four-byte variable."""
        table = self.section(".dynsym")
        size = self._layouts.Elf_Sym.sizeof()
        for index in range(min(table.size // size, _MOST_SYMBOLS) if table else 0):
            assert table
            row = table.start - self.window.start + index * size
            symbol = self._parse("Elf_Sym", row, "the symbol table")
            is_word = symbol.st_size == 4 and symbol.st_info.type == "STT_OBJECT"
            if is_word and (at := self._offset_of(symbol.st_value)) is not None:
                word = self.window.read(at, 4)
                yield self._name(symbol.st_name), int.from_bytes(word, "little")

    @functools.cached_property
    def _dynamic(self) -> list[tuple[str, int]]:
        tags = []
        size = self.bits // 4
        for segment in self.segments_of("PT_DYNAMIC")[:1]:
            for index in range(min(segment.p_filesz // size, _LONGEST_TABLE)):
                row = self._parse("Elf_Dyn", segment.p_offset + index * size, "the dynamic table")
                if row.d_tag == "DT_NULL":
                    break
                tags.append((row.d_tag, row.d_val))
        return tags

    @functools.cached_property
    def _names(self) -> Window:
        return self.window.part(self._located("DT_STRTAB"), self.tag("DT_STRSZ"), "a string table")

    def _name(self, offset: int) -> str:
        return _string(self._names, offset)

    def _offset_of(self, address: int) -> int | None:
        for load in self.segments_of("PT_LOAD"):
            if load.p_vaddr <= address < load.p_vaddr + load.p_filesz:
                return int(address - load.p_vaddr + load.p_offset)
        return None

    def _located(self, tag: str) -> int:
        if (offset := self._offset_of(self.tag(tag))) is None:
            raise DamageError(f"{tag} points outside the file")
        return offset

    def _version_table(self, tag: str, layout: str, step: str) -> Iterator[tuple[int, Any]]:
        if self.tag(tag):
            yield from self._chain(self._located(tag), self.tag(f"{tag}NUM"), layout, step)

    def _chain(self, at: int, count: int, layout: str, step: str) -> Iterator[tuple[int, Any]]:
        if count > _LONGEST_TABLE:
            raise DamageError("a version table has an impossible size")
        for _ in range(count):
            row = self._parse(layout, at, "a version table")
            yield at, row
            if not row[step]:
                return
            at += row[step]

    def _section(self, name: str, row: Any) -> Section:
        # A cubin's own section types include some that take no room.
        if row.sh_type in ("SHT_NOBITS", "SHT_NULL") or not row.sh_size:
            return Section(name, None)
        if self.header.e_machine == "EM_CUDA" and row.sh_offset + row.sh_size > self.window.size:
            return Section(name, None)
        return Section(name, self.window.part(row.sh_offset, row.sh_size, f"the section {name}"))

    def _table(self, layout: str, offset: int, count: int, stride: int) -> list[Any]:
        what = "the section table" if layout == "Elf_Shdr" else "the segment table"
        if count and stride != getattr(self._layouts, layout).sizeof():
            raise DamageError(f"{what} has rows of the wrong size")
        self.window.part(offset, count * stride, what)
        return [self._parse(layout, offset + index * stride, what) for index in range(count)]

    def _parse(self, layout: str, offset: int, what: str) -> Any:
        try:
            return getattr(self._layouts, layout).parse(self.window.read(offset, 64))
        except _construct_error():
            raise DamageError(f"{what} is cut off or corrupt") from None


def _construct_error() -> type[Exception]:
    from elftools.construct import ConstructError

    return ConstructError


@functools.cache
def _layouts(bits: int, little_endian: bool) -> Any:
    from elftools.elf.structs import ELFStructs  # Slow to import, and an app may have no binary.

    layouts = ELFStructs(little_endian=little_endian, elfclass=bits)
    layouts.create_basic_structs()
    layouts.create_advanced_structs()
    return layouts


def _string(table: Window, offset: int) -> str:
    for size in (256, _LONGEST_STRING):
        text, end, _ = table.read(offset, size).partition(b"\0")
        if end:
            return text.decode(errors="backslashreplace")
    if not 0 <= offset < table.size - _LONGEST_STRING:
        raise DamageError("a name lies outside its string table")
    return text.decode(errors="backslashreplace")
