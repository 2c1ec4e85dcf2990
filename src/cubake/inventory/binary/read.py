"""Recognises a binary by its first bytes, and reads its facts."""

import re

from cubake.files.archives import ar
from cubake.files.archives.content import DamageError, Window
from cubake.inventory.binary import elf as elf_format
from cubake.inventory.binary import fatbin, loose_gpu_code, pe
from cubake.inventory.binary.banners import read_banners
from cubake.inventory.binary.build_records import linked_modules
from cubake.inventory.binary.cpu_features import read_sve
from cubake.inventory.binary.cuda_marks import read_marks
from cubake.inventory.binary.elf import Elf
from cubake.inventory.binary.fatbin import GpuCode
from cubake.inventory.binary.symbols import read_symbols
from cubake.inventory.records import Binary, BinaryKind, CudaMarks

_HOST_CPUS = {
    "EM_X86_64": "x86_64",
    "EM_AARCH64": "aarch64",
    "EM_386": "i686",
    "EM_ARM": "armv7l",
    "EM_PPC64": "ppc64le",
    "EM_S390": "s390x",
    "EM_RISCV": "riscv64",
    "EM_LOONGARCH": "loongarch64",
}
_LOADED = {".dynamic", ".rodata", ".data"}
_PIE_FLAG = 0x08000000
_LONGEST_NOTE = 1 << 16
_BUILD_ID_OFFSET = 16
_MOST_NAMES = 1000
_EXECUTABLE = 1
_IMPORTS = "PyImport_Import"
_PRIVATE_NAME = re.compile(rb"\._[a-z][a-z_]{1,40}(?=\0)")
_PACKAGE_BEFORE = re.compile(rb"(?<![\w.])[a-z]\w*\.[a-z_]+\Z")
_LONGEST_PACKAGE = 60


def is_binary(head: bytes) -> bool:
    if head.startswith(ar.MAGIC):
        # A Debian package is the same kind of archive.
        return not head.startswith(b"debian-binary", len(ar.MAGIC))
    has_magic = head.startswith((elf_format.MAGIC, fatbin.MAGIC))
    return has_magic or pe.is_pe(head) or loose_gpu_code.is_ptx(head)


def read_binary(window: Window, head: bytes) -> Binary:
    try:
        if head.startswith(elf_format.MAGIC):
            return _read_elf(Elf(window))
        if head.startswith(ar.MAGIC):
            return _read_static_archive(window)
        if head.startswith(fatbin.MAGIC):
            return loose_gpu_code.read_fatbin(window)
        if pe.is_pe(head):
            return pe.read_pe(window)
        return loose_gpu_code.read_ptx(window, head)
    except DamageError as error:
        return Binary("other", for_windows=pe.is_pe(head), damage=str(error))


def _read_elf(elf: Elf) -> Binary:
    if elf.header.e_machine == "EM_CUDA":
        return loose_gpu_code.read_cubin(elf)
    machine = _HOST_CPUS.get(elf.header.e_machine, "")
    if not machine or _is_debug_file(elf) or elf.header.e_type == "ET_CORE":
        if isinstance(elf.header.e_machine, int):
            raise DamageError("the ELF header names no known processor")
        return Binary("other")
    loads = elf.segments_of("PT_LOAD")
    for load in loads:
        elf.segment_content(load)
    code = GpuCode()
    _add_gpu_code(elf, code)
    soname, needed = "".join(elf.tag_strings("DT_SONAME")[:1]), elf.tag_strings("DT_NEEDED")
    interpreter = _interpreter(elf)
    symbols = read_symbols(elf)
    named = elf.library_names() - {soname, *needed}
    stacks = elf.segments_of("PT_GNU_STACK")
    is_arm_code = machine == "aarch64" and elf.header.e_type != "ET_REL"
    return Binary(
        kind=_kind(elf, soname, interpreter),
        machine=machine,
        soname=soname,
        needed=needed,
        rpath=_folders(elf, "DT_RPATH"),
        runpath=_folders(elf, "DT_RUNPATH"),
        interpreter=interpreter,
        needs_versions=tuple(elf.needed_versions()),
        defines_versions=tuple(elf.defined_versions()),
        load_alignment=min((load.p_align for load in loads), default=0),
        build_id=_note(elf, ".note.gnu.build-id")[_BUILD_ID_OFFSET:].hex(),
        package_note=_json_in(_note(elf, ".note.package")),
        fat_binaries=code.groups,
        cuda=read_marks(elf, soname, needed, code),
        symbols=symbols,
        named_libraries=tuple(sorted(named)[:_MOST_NAMES]),
        sve=read_sve(elf, symbols) if is_arm_code else "",
        modules=linked_modules(elf),
        banners=read_banners([elf.section(".rodata")]),
        executable_stack=any(stack.p_flags & _EXECUTABLE for stack in stacks),
        named_modules=_named_modules(elf) if symbols and _IMPORTS in symbols.imports else (),
    )


def _named_modules(elf: Elf) -> tuple[str, ...]:
    strings, names = elf.section(".rodata"), set()
    for chunk in strings.overlapping_chunks() if strings else ():
        for name in _PRIVATE_NAME.finditer(chunk):
            start = max(name.start() - _LONGEST_PACKAGE, 0)
            package = _PACKAGE_BEFORE.search(chunk, start, name.start())
            if package:
                names.add(package[0] + name[0])
    return tuple(name.decode() for name in sorted(names)[:_MOST_NAMES])


def _kind(elf: Elf, soname: str, interpreter: str) -> BinaryKind:
    if elf.header.e_type == "ET_REL":
        return "object"
    if elf.header.e_type not in ("ET_EXEC", "ET_DYN") or not elf.segments_of("PT_LOAD"):
        raise DamageError("the ELF header describes nothing that can be loaded")
    fixed = elf.header.e_type == "ET_EXEC"
    is_program = fixed or elf.tag("DT_FLAGS_1") & _PIE_FLAG or (interpreter and not soname)
    return "program" if is_program else "library"


def _is_debug_file(elf: Elf) -> bool:
    """Split debug information keeps the headers of a program, and none of its content."""
    names = {section.name for section in elf.sections}
    hollow = {section.name for section in elf.sections if section.content is None}
    return elf.header.e_type != "ET_REL" and ".text" in hollow and names & _LOADED <= hollow


def _add_gpu_code(elf: Elf, code: GpuCode) -> None:
    # Once a file is linked, its relocatable GPU code is left over and never loaded.
    packed = (".nv_fatbin", "__nv_relfatbin") if elf.header.e_type == "ET_REL" else (".nv_fatbin",)
    for section in elf.sections:
        if section.content and section.name in packed:
            code.add_packed(section.content, section.name)
        elif section.content and section.name == ".cask_resource":
            code.add_scattered(section.content, section.name)


def _interpreter(elf: Elf) -> str:
    for segment in elf.segments_of("PT_INTERP"):
        path = elf.segment_content(segment).read(0, 4096).partition(b"\0")[0]
        return path.decode(errors="backslashreplace")
    return ""


def _folders(elf: Elf, tag: str) -> tuple[str, ...]:
    return tuple(folder for path in elf.tag_strings(tag) for folder in path.split(":"))


def _note(elf: Elf, name: str) -> bytes:
    section = elf.section(name)
    return section.read(0, _LONGEST_NOTE) if section else b""


def _json_in(note: bytes) -> str:
    # Past the header, whose sizes may look like a brace.
    found = re.search(rb"\{[^\0]*\}", note[12:])
    return found[0].decode(errors="backslashreplace") if found else ""


def _read_static_archive(window: Window) -> Binary:
    code, machine = GpuCode(), ""
    for _, member in ar.ar_members(window, "a member of the static archive"):
        if member.read(0, 4) == elf_format.MAGIC:
            elf = Elf(member)
            machine = machine or _HOST_CPUS.get(elf.header.e_machine, "")
            # Objects have thousands of sections, and a search is far quicker than a walk.
            if member.find(b"nv_fatbin\0") >= 0 or member.find(b"nv_relfatbin\0") >= 0:
                _add_gpu_code(elf, code)
    marks = CudaMarks(built_with=code.built_with)
    return Binary("archive", machine, fat_binaries=code.groups, cuda=marks)
