"""Reports libraries of different CUDA releases, or versions, that would load together."""

from collections.abc import Iterator

from cubake.audit.analysis import AuditSubject
from cubake.audit.cuda import cuda_releases
from cubake.audit.cuda.driver import LIBCUDA
from cubake.audit.cuda.suites import InstalledSuite
from cubake.audit.findings import Finding, Severity
from cubake.inventory.records import Binary, FileRecord
from cubake.spec.manifest import INTERPRETER
from cubake.text import VersionTuple, as_version, dotted, listed

NAME = "cuda-mix"
BinaryFiles = list[tuple[FileRecord, Binary]]


def check(subject: AuditSubject) -> Iterator[Finding]:
    libraries = [pair for pair in subject.inventory.binaries if pair[1].kind == "library"]
    too_old = [finding for suite in subject.suites for finding in _for_older_cuda(subject, suite)]
    yield from too_old
    for suite in subject.suites:
        yield from _parts_differ(subject, suite)
    if not any(subject.concerns_us(finding.path) for finding in too_old):
        yield from _two_majors(subject)
    libraries = [pair for pair in libraries if not _is_pythons_own(subject, pair[0])]
    # Our programs find our copy by their RUNPATH, and a foreign base's programs find its own.
    for inherited in (False, True):
        side = [
            pair for pair in libraries if subject.inventory.is_inherited(pair[0].path) == inherited
        ]
        yield from _one_soname_twice(subject, side, "note" if inherited else "warning")


def _is_pythons_own(subject: AuditSubject, library: FileRecord) -> bool:
    """The Python of `python.version` always loads its own copy, which no other program finds."""
    placed = subject.inventory.manifest_of(library.path)
    return bool(placed and placed.manifest.recipe == INTERPRETER)


def _for_older_cuda(subject: AuditSubject, suite: InstalledSuite) -> Iterator[Finding]:
    title = suite.known.title
    for entry, binary in subject.inventory.binaries:
        placed = subject.inventory.manifest_of(entry.path)
        claimed = placed.manifest.opens if placed and binary.gpu_code else ()
        for name in filter(suite.includes, (*binary.needed, *binary.cuda.mentions, *claimed)):
            found = subject.loader.find(name, subject.loader.as_loaded(entry.path)).entry
            theirs = suite.cuda_major(found.folder) if found else 0
            if found and 0 < theirs < (ours := cuda_releases.cuda_major(binary)):
                message = (
                    f"It is built for CUDA {ours}, and would load the {title} for CUDA {theirs} "
                    f"in {found.folder or '.'}."
                )
                package = suite.known.install.replace("CUDA_MAJOR", str(ours))
                fix = f"Replace that {title} with {package}."
                yield Finding(NAME, "error", entry.path, message, fix)


def _parts_differ(subject: AuditSubject, suite: InstalledSuite) -> Iterator[Finding]:
    title = suite.known.title
    sonames = sorted({binary.soname for parts in suite.parts.values() for _, binary in parts})
    for parts in suite.parts.values():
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
            if part and (version := suite.version(part)):
                versions.setdefault(version, part)
        if len(versions) > 1:
            seen = listed(
                f"{dotted(number)} ({versions[number].path})" for number in sorted(versions)
            )
            yield Finding(
                NAME,
                "error",
                first.path,
                f"{title} would load parts of different versions, and refuse to start: {seen}.",
                f"Keep one whole {title}, and no other.",
            )


def _two_majors(subject: AuditSubject) -> Iterator[Finding]:
    examples: dict[int, str] = {}
    for entry, binary in subject.inventory.binaries:
        major = cuda_releases.cuda_major(binary)
        if subject.is_packaged(entry.path) and not _shares_cuda(binary):
            continue
        if major and subject.concerns_us(entry.path) and entry.path in subject.usage.certain:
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


def _shares_cuda(binary: Binary) -> bool:
    """A runtime that is linked in, or copied into a wheel under another name, meets no other."""
    return any(cuda_releases.major_in_soname(name) for name in binary.needed if "-" not in name)


def _one_soname_twice(
    subject: AuditSubject, libraries: BinaryFiles, severity: Severity
) -> Iterator[Finding]:
    linked = {name for _, binary in subject.inventory.binaries for name in binary.needed}
    copies: dict[tuple[str, str], dict[object, str]] = {}
    for entry, binary in libraries:
        soname = binary.soname
        is_driver = LIBCUDA.fullmatch(soname) or subject.loader.driver_provides(soname)
        is_variant = {"stubs", "glibc-hwcaps"} & set(entry.folder.split("/"))
        is_nvidias = subject.knowledge.has(soname, "picks-gpu-code")
        if (soname in linked or is_nvidias) and not is_driver and not is_variant:
            content = entry.sha256 or (entry.size, binary.build_id)
            copies.setdefault((soname, binary.machine), {}).setdefault(content, entry.path)
    for (soname, _), by_content in copies.items():
        paths = list(by_content.values())
        # Debian's alternatives are meant to lie side by side.
        if len(paths) > 1 and not all(map(subject.inventory.debian_package_of, paths)):
            # Nobody who installs a wheel can take its own copy of a library out of it.
            chosen = [path for path in paths if not subject.packages.owner(path)]
            chosen = [path for path in chosen if path in subject.usage.certain]
            yield Finding(
                NAME,
                severity if len(chosen) > 1 else "note",
                paths[0],
                f"{len(paths)} different files have the soname {soname}: {listed(paths, 3)}. "
                "The first to be loaded serves the whole process.",
                "Keep one of them.",
                cause=" ".join(path.rpartition("/")[0] for path in paths),
            )
