"""Reports the CPU-only build of a GPU package, and CUDA's libraries that nothing uses."""

from collections.abc import Iterator
from dataclasses import replace

from cubake.audit.analysis import AuditSubject
from cubake.audit.findings import Finding, Severity
from cubake.audit.loading.python_packages import may_require
from cubake.inventory.model import Distribution
from cubake.inventory.records import Binary, FileRecord
from cubake.spec.knowledge import Knowledge

NAME = "cpu-only-build"


def check(subject: AuditSubject) -> Iterator[Finding]:
    packages = subject.packages
    with_cuda = [
        pair for pair in subject.inventory.binaries if uses_cuda(subject.knowledge, pair[1])
    ]
    owners = {packages.owner_folder(entry.path) for entry, _ in with_cuda}
    native = [
        packages.installed[folder] for folder in subject.usage.by_package if folder not in owners
    ]
    is_unused = not any(_is_a_user(subject, *pair) for pair in with_cuda)
    findings = []
    for package in native:
        if _would_not_lock(subject, package):
            found = _finding(subject, package, "error", "and requires none")
            meant = f"If the CPU is meant, give --cpu-only {package.canonical_name}."
            findings.append(replace(found, fix=f"{found.fix} {meant}"))
        elif with_cuda and _has_a_cpu_build(subject, package):
            # Beside something else that uses the GPU, the CPU build may have been chosen.
            severity: Severity = "error" if is_unused else "warning"
            findings.append(_finding(subject, package, severity, "although they are installed"))
    yield from findings
    if with_cuda and is_unused and not findings:
        yield from _unused_libraries(subject, native)


def _unused_libraries(subject: AuditSubject, native: list[Distribution]) -> Iterator[Finding]:
    usage = subject.usage
    with_modules = [
        package
        for package in native
        if usage.modules(usage.by_package[package.folder]) and not _is_cudas(subject, package)
    ]
    may_open = (_may_open_cuda(subject, package) for package in subject.packages.installed.values())
    if not with_modules or any(may_open):
        return
    asking = [
        package
        for package in with_modules
        if any(subject.knowledge.package_has(name, "is-cuda") for name in may_require(package))
    ]
    for package in asking:
        yield _finding(subject, package, "warning", "although it asks for them")
    if not asking:
        yield Finding(
            NAME,
            "warning",
            ".",
            "CUDA's libraries are installed, but no program or Python package here has GPU "
            "code, links them or names them. It will all run on the CPU.",
            "Check that you installed the CUDA build of the package that should use the GPU.",
        )


def _finding(
    subject: AuditSubject, package: Distribution, severity: Severity, remark: str
) -> Finding:
    return Finding(
        NAME,
        severity,
        package.folder,
        f"{package.name} {package.version} has no GPU code and uses none of CUDA's libraries, "
        f"{remark}. It will run on the CPU.",
        f"Install its CUDA build for {subject.board.cpu.arch}, or compile it with CUDA.",
    )


def _would_not_lock(subject: AuditSubject, package: Distribution) -> bool:
    """Requirements get the verdict of a lock. A finished image may have chosen the CPU."""
    knowledge = subject.knowledge
    return (
        subject.inventory.is_resolved_set
        and package.canonical_name not in subject.cpu_only
        and knowledge.package_has(package.canonical_name, "has-gpu-build")
        and not any(
            knowledge.package_has(required.canonical_name, "is-cuda")
            for required in subject.packages.required_by(package)
        )
    )


def _is_cudas(subject: AuditSubject, package: Distribution | None) -> bool:
    return bool(package and subject.knowledge.package_has(package.canonical_name, "part-of-cuda"))


def _is_nvidias(subject: AuditSubject, name: str) -> bool:
    return subject.knowledge.has(name, "picks-gpu-code")


def uses_cuda(knowledge: Knowledge, binary: Binary) -> bool:
    links = any(knowledge.has(name, "picks-gpu-code") for name in (binary.soname, *binary.needed))
    return bool(binary.fat_binaries or binary.cuda.static_runtime or links)


def _is_a_user(subject: AuditSubject, entry: FileRecord, binary: Binary) -> bool:
    is_library = _is_nvidias(subject, binary.soname or entry.name)
    return not is_library and not _is_cudas(subject, subject.packages.owner(entry.path))


def _has_a_cpu_build(subject: AuditSubject, package: Distribution) -> bool:
    is_known = subject.knowledge.package_has(package.canonical_name, "has-gpu-build")
    return is_known or "cpu" in package.version.partition("+")[2]


def _may_open_cuda(subject: AuditSubject, package: Distribution) -> bool:
    """Whether it could reach the GPU at run time, by a library's name or by compiling."""
    usage, packages = subject.usage, subject.packages
    binaries = [usage.binaries[path][1] for path in usage.by_package.get(package.folder, ())]
    if _is_cudas(subject, package) or any(_is_nvidias(subject, each.soname) for each in binaries):
        return False
    sources = [source.python for source in packages.sources_of(f"{package.folder}/METADATA")]
    names = [name for binary in binaries for name in binary.named_libraries]
    names += (name for source in sources if source for name in source.libraries)
    compiles = packages.has_cuda_sources(package) or any(
        binary.cuda.compiler for binary in binaries
    )
    return compiles or any(_is_nvidias(subject, name) for name in names)
