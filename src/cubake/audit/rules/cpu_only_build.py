"""Reports the CPU-only build of a GPU package in a target that has CUDA's libraries."""

from collections.abc import Iterator

from cubake.audit.analysis import AuditSubject
from cubake.audit.findings import Finding
from cubake.inventory.python import Distribution
from cubake.inventory.records import Binary

NAME = "cpu-only-build"


def check(subject: AuditSubject) -> Iterator[Finding]:
    inventory, packages, knowledge = subject.inventory, subject.packages, subject.knowledge
    with_cuda = [pair for pair in inventory.binaries if _uses_cuda(subject, pair[1])]
    if not with_cuda:
        return
    owners = {packages.owner_folder(entry.path) for entry, _ in with_cuda}
    is_only_nvidias = all(
        knowledge.has(binary.soname or entry.name, "picks-gpu-code") for entry, binary in with_cuda
    )
    for folder, package in packages.installed.items():
        if folder not in owners and _has_a_gpu_build(subject, package):
            yield Finding(
                NAME,
                # Beside something else that uses the GPU, the CPU build may have been chosen.
                "error" if is_only_nvidias else "warning",
                folder,
                f"{package.name} {package.version} has no GPU code and uses none of CUDA's "
                "libraries, although they are installed. It will run on the CPU.",
                f"Install its CUDA build for {subject.board.cpu.arch}, or compile it with CUDA.",
            )


def _uses_cuda(subject: AuditSubject, binary: Binary) -> bool:
    names = (binary.soname, *binary.needed)
    links = any(subject.knowledge.has(name, "picks-gpu-code") for name in names)
    return bool(binary.fat_binaries or binary.cuda.static_runtime or links)


def _has_a_gpu_build(subject: AuditSubject, package: Distribution) -> bool:
    has_binaries = package.folder in subject.usage.by_package
    is_known = subject.knowledge.package_has(package.canonical_name, "has-gpu-build")
    return has_binaries and (is_known or "cpu" in package.version.partition("+")[2])
