"""Pieces of different CUDA or cuDNN releases in one target."""

import re
from collections.abc import Iterator

from cubake.audit import cuda_releases
from cubake.audit.analysis import AuditSubject
from cubake.audit.findings import Finding, Severity
from cubake.audit.known_libraries import CUDNN, LIBCUDA, NVIDIA
from cubake.inventory.records import Binary, FileRecord
from cubake.text import VersionTuple, as_version, dotted, listed

NAME = "cuda-mix"
_CUDNN_PACKAGE = re.compile(r"cudnn.*-cu(?:da-)?(\d\d)")
_FULL_VERSION = re.compile(r"\.so\.(\d+\.\d+\.\d+)")
BinaryFiles = list[tuple[FileRecord, Binary]]


def check(subject: AuditSubject) -> Iterator[Finding]:
    libraries = [pair for pair in subject.inventory.binaries if pair[1].kind == "library"]
    cudnn: dict[str, BinaryFiles] = {}
    for entry, binary in libraries:
        if CUDNN.fullmatch(binary.soname):
            cudnn.setdefault(entry.folder, []).append((entry, binary))
    wrong_cudnn = list(_cudnn_for_older_cuda(subject, cudnn))
    yield from wrong_cudnn
    yield from _cudnn_parts(subject, cudnn)
    if not any(subject.concerns_us(finding.path) for finding in wrong_cudnn):
        yield from _two_majors(subject)
    # Our programs find our copy by their RUNPATH, and a foreign base's programs find its own.
    for inherited in (False, True):
        side = [
            one for one in libraries if subject.inventory.is_inherited(one[0].path) == inherited
        ]
        yield from _one_soname_twice(subject, side, "note" if inherited else "warning")


def _cudnn_for_older_cuda(
    subject: AuditSubject, cudnn: dict[str, BinaryFiles]
) -> Iterator[Finding]:
    for entry, binary in subject.inventory.binaries:
        placed = subject.inventory.manifest_of(entry.path)
        claimed = placed.manifest.opens if placed and binary.gpu_code else ()
        names = filter(CUDNN.fullmatch, (*binary.needed, *binary.cuda.mentions, *claimed))
        for name in names:
            found = subject.loader.find(name, subject.loader.as_loaded(entry.path)).entry
            theirs = _cuda_of_cudnn(subject, cudnn.get(found.folder, [])) if found else 0
            if found and 0 < theirs < (ours := cuda_releases.cuda_major(binary)):
                message = (
                    f"It is built for CUDA {ours}, and would load the cuDNN for CUDA {theirs} "
                    f"in {found.folder or '.'}."
                )
                fix = f"Replace that cuDNN with nvidia-cudnn-cu{ours} or libcudnn9-cuda-{ours}."
                yield Finding(NAME, "error", entry.path, message, fix)


def _cuda_of_cudnn(subject: AuditSubject, parts: BinaryFiles) -> int:
    """The soname is the same for every CUDA, and only some of the parts show theirs."""
    for _, binary in parts:
        mentioned = max(map(cuda_releases.major_in_soname, binary.cuda.mentions), default=0)
        if major := cuda_releases.cuda_major(binary) or mentioned:
            return major
    names = (name for entry, _ in parts for name, _ in _packages(subject, entry))
    return max((int(found[1]) for found in map(_CUDNN_PACKAGE.search, names) if found), default=0)


def _cudnn_parts(subject: AuditSubject, cudnn: dict[str, BinaryFiles]) -> Iterator[Finding]:
    sonames = sorted({binary.soname for parts in cudnn.values() for _, binary in parts})
    for parts in cudnn.values():
        first, first_binary = min(parts, key=lambda part: part[1].soname)
        user = subject.loader.as_loaded(first.path)
        major = as_version(first_binary.soname)[-1:]
        # A copy that the loader would not reach cannot mix with another folder's.
        reached = subject.loader.find(first_binary.soname, user).entry
        if reached and reached.path != first.path:
            continue
        beside = {binary.soname: entry for entry, binary in parts}
        versions: dict[VersionTuple, FileRecord] = {}
        for soname in (name for name in sonames if as_version(name)[-1:] == major):
            part = (reached and subject.loader.find(soname, user).entry) or beside.get(soname)
            if part and (version := _cudnn_version(subject, part)):
                versions.setdefault(version, part)
        if len(versions) > 1:
            seen = listed(
                f"{dotted(number)} ({versions[number].path})" for number in sorted(versions)
            )
            message = f"cuDNN would load parts of different versions, and refuse to start: {seen}."
            yield Finding(NAME, "error", first.path, message, "Keep one whole cuDNN, and no other.")


def _cudnn_version(subject: AuditSubject, part: FileRecord) -> VersionTuple:
    if part.binary and part.binary.cuda.cudnn:
        return part.binary.cuda.cudnn
    if in_name := _FULL_VERSION.search(part.name):
        return as_version(in_name[1])
    owners = [version for name, version in _packages(subject, part) if "cudnn" in name]
    return as_version(owners[0])[:3] if len(owners) == 1 else ()


def _packages(subject: AuditSubject, entry: FileRecord) -> list[tuple[str, str]]:
    python = subject.inventory.distributions_of(entry.path)
    debian = subject.inventory.debian_package_of(entry.path)
    return [
        *((package.canonical_name, package.version) for package in python),
        *([(debian.name, debian.version)] if debian else []),
    ]


def _two_majors(subject: AuditSubject) -> Iterator[Finding]:
    examples: dict[int, str] = {}
    for entry, binary in subject.inventory.binaries:
        if (major := cuda_releases.cuda_major(binary)) and subject.concerns_us(entry.path):
            examples.setdefault(major, entry.path)
    if len(examples) > 1:
        seen = listed(f"CUDA {major} ({path})" for major, path in sorted(examples.items()))
        yield Finding(
            NAME,
            "warning",
            examples[min(examples)],
            f"The target holds code for {seen}. A process that loads both may get the wrong one.",
            f"Take every package for CUDA {max(examples)}.",
        )


def _one_soname_twice(
    subject: AuditSubject, libraries: BinaryFiles, severity: Severity
) -> Iterator[Finding]:
    linked = {name for _, binary in subject.inventory.binaries for name in binary.needed}
    copies: dict[tuple[str, str], dict[object, str]] = {}
    for entry, binary in libraries:
        soname = binary.soname
        is_driver = LIBCUDA.fullmatch(soname) or subject.loader.driver_provides(soname)
        is_variant = {"stubs", "glibc-hwcaps"} & set(entry.folder.split("/"))
        if (soname in linked or NVIDIA.fullmatch(soname)) and not is_driver and not is_variant:
            content = entry.sha256 or (entry.size, binary.build_id)
            copies.setdefault((soname, binary.machine), {}).setdefault(content, entry.path)
    for (soname, _), by_content in copies.items():
        paths = list(by_content.values())
        # Debian's alternatives are meant to lie side by side.
        if len(paths) > 1 and not all(map(subject.inventory.debian_package_of, paths)):
            yield Finding(
                NAME,
                severity,
                paths[0],
                f"{len(paths)} different files have the soname {soname}: {listed(paths, 3)}. "
                "The first to be loaded serves the whole process.",
                "Keep one of them.",
                cause=" ".join(path.rpartition("/")[0] for path in paths),
            )
