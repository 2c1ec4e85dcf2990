"""Reports binaries that need a symbol version which their libraries lack."""

import re
from collections.abc import Iterator

from cubake.audit.analysis import AuditSubject
from cubake.audit.findings import Finding
from cubake.audit.loading.loader import NeededLibrary
from cubake.text import VersionTuple, as_version, dotted

NAME = "symbol-version"
# The newest CXXABI_ and GCC_ versions of the GCC release that brought each GLIBCXX_ version.
_WITH_GLIBCXX = {
    "3.4.25": ("1.3.11", "8.0.0"),
    "3.4.28": ("1.3.12", "10.0.0"),
    "3.4.29": ("1.3.13", "11.0"),
    "3.4.30": ("1.3.13", "12.0.0"),
    "3.4.31": ("1.3.14", "13.0.0"),
    "3.4.32": ("1.3.14", "13.0.0"),
    "3.4.33": ("1.3.15", "14.0.0"),
    "3.4.34": ("1.3.15", "15.0.0"),
}
_NUMBERED = re.compile(r"(.+)_(\d+(?:\.\d+)*)")


def check(subject: AuditSubject) -> Iterator[Finding]:
    needs = (need for process in subject.loader.processes for need in process.needs)
    distinct = {(need.user.entry.path, need.name, need.found.folder): need for need in needs}
    for need in distinct.values():
        wanted = [name for soname, name in need.user.binary.needs_versions if soname == need.name]
        if need.found.library:
            yield from _against_library(need, wanted, need.found.library.defines_versions)
        elif need.found.on_board:
            yield from _against_board(subject, need, wanted)


def _against_library(
    need: NeededLibrary, wanted: list[str], defined: tuple[str, ...]
) -> Iterator[Finding]:
    # With a library that has no versions at all, the loader only complains.
    lacking = [name for name in wanted if defined and name not in defined]
    if lacking and need.found.entry:
        newest = max(lacking, key=lambda name: _split(name)[::-1])
        kin = [name for name in defined if _split(name)[0] == _split(newest)[0]]
        has = f"goes up to {max(kin, key=_split)}" if kin else "does not have it"
        provider = need.found.entry.path
        yield Finding(
            NAME,
            "error",
            need.user.entry.path,
            f"It needs {newest}, and {provider} {has}.",
            f"Use a newer base or a newer {need.name}, or build it on an older system.",
            cause=provider,
        )


def _against_board(
    subject: AuditSubject, need: NeededLibrary, wanted: list[str]
) -> Iterator[Finding]:
    board = subject.board
    limits = {"GLIBC": board.os.glibc, "GLIBCXX": board.os.glibcxx}
    limits["CXXABI"], limits["GCC"] = _WITH_GLIBCXX.get(board.os.glibcxx or "", (None, None))
    for family, limit in limits.items():
        newest = max((number for kin, number in map(_split, wanted) if kin == family), default=())
        if limit and newest > as_version(limit):
            yield Finding(
                NAME,
                "error",
                need.user.entry.path,
                f"It needs {family}_{dotted(newest)}, and {board.os.name} on {board.name} goes up "
                f"to {family}_{limit}.",
                f"Build it on {board.os.name} or older, or run it in an image with a newer base.",
                cause=family,
            )


def _split(name: str) -> tuple[str, VersionTuple]:
    found = _NUMBERED.fullmatch(name)
    return (found[1], as_version(found[2])) if found else (name, ())
