"""Defines the facts that are kept about each file. Paths start at the target's root."""

from dataclasses import dataclass
from typing import Literal

from cubake.files.archives.members import MemberKind
from cubake.files.overlay import WHITEOUT
from cubake.text import VersionTuple

BinaryKind = Literal["program", "library", "object", "archive", "cubin", "fatbin", "ptx", "other"]


@dataclass(frozen=True, slots=True)
class GpuEntry:
    """One piece of GPU code, for one target."""

    kind: Literal["cubin", "ptx", "other"]
    """`other` is intermediate code, such as that for link-time optimisation."""
    sm: int
    mark: Literal["", "a", "f"] = ""
    isa: VersionTuple = ()
    """The PTX ISA version."""

    @property
    def name(self) -> str:
        prefix = {"cubin": "sm", "ptx": "compute", "other": "ir"}[self.kind]
        return f"{prefix}_{self.sm}{self.mark}"


@dataclass(frozen=True, slots=True)
class FatBinaries:
    """All the fat binaries of a file that hold the same targets. Loose code counts as one."""

    entries: tuple[GpuEntry, ...]
    count: int = 1
    has_kernels: bool = True
    """False for the stub that nvcc's link step adds."""
    section: str = ""


@dataclass(frozen=True, slots=True)
class CudaMarks:
    """What a binary shows of CUDA, apart from its GPU code."""

    static_runtime: bool = False
    built_with: VersionTuple = ()
    """The toolkit release that its first cubin names. A library may mix several."""
    mentions: tuple[str, ...] = ()
    """NVIDIA libraries named in its strings, which it may open at run time."""
    compiler: Literal["", "ptxas", "nvrtc"] = ""
    compiler_release: VersionTuple = ()
    driver_cuda: VersionTuple = ()
    """The CUDA version that a compat driver declares."""
    cudnn: VersionTuple = ()


@dataclass(frozen=True, slots=True)
class DynamicSymbols:
    imports: str = ""
    """The symbols that must be defined elsewhere, one on each line, as NAME or NAME@VERSION."""
    exports: str = ""
    """Hashes of the symbols that it defines, in base64: see `symbols`."""
    is_python_module: bool = False
    has_indirect_functions: bool = False

    @property
    def imported(self) -> list[str]:
        return self.imports.split("\n") if self.imports else []


@dataclass(frozen=True, slots=True)
class PythonSource:
    imports: str = ""
    """Unconditional imports, separated by spaces. `from a import b, c` is written `a:b,c`."""
    libraries: tuple[str, ...] = ()
    """Shared libraries that its strings name."""
    opens: tuple[str, ...] = ()
    """Those of them that it opens unconditionally."""
    cuda: VersionTuple = ()
    """The CUDA release that it states, as `cuda = "13.0"` or in a version such as 2.11.0+cu130."""


@dataclass(frozen=True, slots=True)
class LinkedModule:
    """A Rust crate or Go module that a binary's own build record names."""

    ecosystem: Literal["cargo", "golang"]
    name: str
    version: str


@dataclass(frozen=True, slots=True)
class Binary:
    """An ELF or PE file, a static archive or loose GPU code, known by its content."""

    kind: BinaryKind
    machine: str = ""
    """The CPU as `uname -m` names it; empty where the file is not for a host CPU."""
    soname: str = ""
    needed: tuple[str, ...] = ()
    rpath: tuple[str, ...] = ()
    runpath: tuple[str, ...] = ()
    interpreter: str = ""
    needs_versions: tuple[tuple[str, str], ...] = ()
    """Pairs of soname and symbol version."""
    defines_versions: tuple[str, ...] = ()
    load_alignment: int = 0
    build_id: str = ""
    package_note: str = ""
    """The JSON text of `.note.package`."""
    fat_binaries: tuple[FatBinaries, ...] = ()
    cuda: CudaMarks = CudaMarks()
    for_windows: bool = False
    named_dlls: tuple[str, ...] = ()
    """In lower case: the DLLs that its strings name, which it may open at run time."""
    damage: str = ""
    """Why the file could not be read. The other facts are then unknown."""
    symbols: DynamicSymbols | None = None
    named_libraries: tuple[str, ...] = ()
    """The shared libraries that its strings name, which it may open at run time."""
    sve: Literal["", "guarded", "unguarded"] = ""
    """Whether it has SVE code, and if so whether it shows a sign of asking the CPU first."""
    modules: tuple[LinkedModule, ...] = ()
    banners: tuple[str, ...] = ()
    """The strings by which the code in it may name itself: see `banners`."""
    executable_stack: bool = False
    named_modules: tuple[str, ...] = ()
    """The private Python modules that its strings name, such as a.b._c, which it may import."""

    @property
    def is_python_module(self) -> bool:
        return self.kind == "library" and bool(self.symbols and self.symbols.is_python_module)

    @property
    def gpu_code(self) -> tuple[FatBinaries, ...]:
        return tuple(group for group in self.fat_binaries if group.has_kernels)

    @property
    def gpu_targets(self) -> tuple[str, ...]:
        entries = {entry for group in self.gpu_code for entry in group.entries}
        ordered = sorted(entries, key=lambda entry: (entry.kind, entry.sm, entry.mark))
        return tuple(dict.fromkeys(entry.name for entry in ordered))


@dataclass(frozen=True, slots=True)
class FileRecord:
    path: str
    kind: MemberKind = "file"
    size: int = 0
    mode: int = 0
    sha256: str = ""
    """Empty for the files of a folder or lone binary that was read without hashes."""
    link: str = ""
    binary: Binary | None = None
    text: str | None = None
    """The content of licences and of metadata: see `texts`."""
    python: PythonSource | None = None
    sha512: str = ""
    """Only for a binary, script or archive, and only on request: see `sha512`."""

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def folder(self) -> str:
        return self.path.rpartition("/")[0]

    @property
    def is_whiteout(self) -> bool:
        return self.name.startswith(WHITEOUT)


@dataclass(frozen=True, slots=True)
class ScannedLayer:
    """One tar, wheel or folder, alone: whiteouts are still entries."""

    entries: tuple[FileRecord, ...]
    digest: str = ""
    """The sha256 of the plain tar or of the wheel; empty for a folder or lone binary."""

    @property
    def size(self) -> int:
        return sum(entry.size for entry in self.entries)
