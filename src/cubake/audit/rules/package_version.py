"""Reports Python packages that were built for another release of a package beside them."""

from collections.abc import Iterator

from cubake.audit.analysis import AuditSubject
from cubake.audit.findings import Finding
from cubake.inventory.model import Distribution
from cubake.spec.knowledge import BinaryInterface, SameCuda
from cubake.text import VersionTuple, as_version, dotted

NAME = "package-version"
_DIGITS = {"major": 1, "minor": 2}


def check(subject: AuditSubject) -> Iterator[Finding]:
    for interface in subject.knowledge.interfaces:
        yield from _for_old_interface(subject, interface)
    for known in subject.knowledge.same_cuda:
        for package in subject.packages.installed.values():
            if package.canonical_name == known.package and not _has_reached(package, known.until):
                yield from _for_other_cuda(subject, package, known)


def _has_reached(package: Distribution, version: str | None) -> bool:
    return version is not None and as_version(package.version) >= as_version(version)


def _for_old_interface(subject: AuditSubject, known: BinaryInterface) -> Iterator[Finding]:
    for entry, binary in subject.inventory.binaries:
        if not known.is_needed_by(binary.named_modules):
            continue
        hosts = subject.packages.seen_from(entry.path, known.package)
        if not hosts or subject.packages.owner(entry.path) in hosts:
            continue
        if all(_has_reached(host, known.until) for host in hosts):
            yield Finding(
                NAME,
                # A module asks for the interface when it is imported. A library may do without.
                "error" if binary.is_python_module else "warning",
                entry.path,
                f"It was compiled for {known.title}, and {hosts[0].name} {hosts[0].version} "
                "refuses such code.",
                f"Take a newer release of it, or require `{known.package}<{known.until}`.",
            )


def _for_other_cuda(
    subject: AuditSubject, package: Distribution, known: SameCuda
) -> Iterator[Finding]:
    digits, ours = _DIGITS[known.compares], _stated_cuda(subject, package)
    hosts = subject.packages.seen_from(f"{package.folder}/METADATA", known.host)
    theirs = [_stated_cuda(subject, host) for host in hosts]
    if ours and theirs and all(cuda and cuda[:digits] != ours[:digits] for cuda in theirs):
        yield Finding(
            NAME,
            "error",
            package.folder,
            f"{package.name} {package.version} is built for CUDA {dotted(ours)}, and "
            f"{hosts[0].name} {hosts[0].version} for CUDA {dotted(theirs[0])}. Its import "
            "compares them, and fails.",
            f"Take a {package.name} that is newer, or built for CUDA {dotted(theirs[0])}.",
        )


def _stated_cuda(subject: AuditSubject, package: Distribution) -> VersionTuple:
    sources = subject.packages.sources_of(f"{package.folder}/METADATA")
    stated = (entry.python.cuda for entry in sources if entry.python and entry.name == "version.py")
    return next(filter(None, stated), ())
