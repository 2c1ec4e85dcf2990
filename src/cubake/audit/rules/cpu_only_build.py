"""Reports the CPU-only build of a GPU package in a target that has CUDA's libraries."""

from collections.abc import Iterator

from cubake.audit.analysis import AuditSubject
from cubake.audit.findings import Finding
from cubake.inventory.model import Distribution
from cubake.inventory.records import Binary, FileRecord
from cubake.spec.knowledge import Knowledge

NAME = "cpu-only-build"


def check(subject: AuditSubject) -> Iterator[Finding]:
    packages = subject.packages
    with_cuda = [
        pair for pair in subject.inventory.binaries if uses_cuda(subject.knowledge, pair[1])
    ]
    if not with_cuda or not packages.installed:
        return
    owners = {packages.owner_folder(entry.path) for entry, _ in with_cuda}
    native = [
        packages.installed[folder] for folder in subject.usage.by_package if folder not in owners
    ]
    is_unused = not any(_is_a_user(subject, *pair) for pair in subject.inventory.binaries)
    # Beside something else that uses the GPU, the CPU build may have been chosen.
    findings = [
        _finding(subject, package, is_certain=is_unused)
        for package in native
        if _has_a_cpu_build(subject, package)
    ]
    yield from findings
    with_modules = [
        package
        for package in native
        if subject.usage.modules(subject.usage.by_package[package.folder])
    ]
    may_open = (_may_open_cuda(subject, package) for package in packages.installed.values())
    if is_unused and with_modules and not findings and not any(may_open):
        yield Finding(
            NAME,
            "warning",
            ".",
            "CUDA's libraries are installed, but no program or Python package here has GPU "
            "code, links them or names them. It will all run on the CPU.",
            "Check that you installed the CUDA build of the package that should use the GPU.",
        )


def _finding(subject: AuditSubject, package: Distribution, *, is_certain: bool) -> Finding:
    return Finding(
        NAME,
        "error" if is_certain else "warning",
        package.folder,
        f"{package.name} {package.version} has no GPU code and uses none of CUDA's libraries, "
        "although they are installed. It will run on the CPU.",
        f"Install its CUDA build for {subject.board.cpu.arch}, or compile it with CUDA.",
    )


def _is_nvidias(subject: AuditSubject, name: str) -> bool:
    return subject.knowledge.has(name, "picks-gpu-code")


def uses_cuda(knowledge: Knowledge, binary: Binary) -> bool:
    links = any(knowledge.has(name, "picks-gpu-code") for name in (binary.soname, *binary.needed))
    return bool(binary.fat_binaries or binary.cuda.static_runtime or links)


def _is_a_user(subject: AuditSubject, entry: FileRecord, binary: Binary) -> bool:
    return uses_cuda(subject.knowledge, binary) and not _is_nvidias(
        subject, binary.soname or entry.name
    )


def _has_a_cpu_build(subject: AuditSubject, package: Distribution) -> bool:
    is_known = subject.knowledge.package_has(package.canonical_name, "has-gpu-build")
    return is_known or "cpu" in package.version.partition("+")[2]


def _may_open_cuda(subject: AuditSubject, package: Distribution) -> bool:
    """Whether it could reach the GPU at run time, by a library's name or by compiling."""
    usage, packages = subject.usage, subject.packages
    binaries = [usage.binaries[path][1] for path in usage.by_package.get(package.folder, ())]
    if any(_is_nvidias(subject, binary.soname) for binary in binaries):
        return False
    sources = [source.python for source in packages.sources_of(f"{package.folder}/METADATA")]
    names = [name for binary in binaries for name in binary.named_libraries]
    names += (name for source in sources if source for name in source.libraries)
    compiles = packages.has_cuda_sources(package) or any(
        binary.cuda.compiler for binary in binaries
    )
    return compiles or any(_is_nvidias(subject, name) for name in names)
