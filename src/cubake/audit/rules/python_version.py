"""Reports extension modules and wheels that are only for another version of Python."""

from collections.abc import Iterator

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from cubake.audit.analysis import AuditSubject
from cubake.audit.findings import Finding, Severity
from cubake.audit.loading.python_packages import python_of_module
from cubake.inventory.model import Distribution
from cubake.inventory.records import FileRecord
from cubake.onboard.install.python import tags_fit
from cubake.text import listed

NAME = "python-version"


def check(subject: AuditSubject) -> Iterator[Finding]:
    builds: dict[tuple[str, str], list[FileRecord]] = {}
    for entry, binary in subject.inventory.binaries:
        # A Debian package may keep modules for a Python that it does not bring.
        is_private = (
            subject.inventory.debian_package_of(entry.path) and "-packages/" not in entry.path
        )
        if binary.is_python_module and not (
            is_private or subject.packages.is_test_data(entry.path)
        ):
            builds.setdefault((entry.folder, entry.name.partition(".")[0]), []).append(entry)
    reported = set()
    for modules in builds.values():
        if all(subject.is_for_other_python(module) for module in modules):
            reported.add(subject.packages.owner_folder(modules[0].path))
            yield _finding(subject, modules)
    # Our wheels are chosen for the base's Python. A stable-ABI or pure one shows that in no name.
    if _uses_boards_python(subject) and subject.inventory.manifests and subject.board.os.python:
        for folder, package in subject.packages.installed.items():
            if folder not in reported and (needed := _unmet(package, subject.board.os.python)):
                yield _for_the_board(subject, folder, f"This wheel is for {needed}", "that Python")


def _uses_boards_python(subject: AuditSubject) -> bool:
    return subject.role == "bundle" and not subject.pythons


def _unmet(package: Distribution, python: str) -> str:
    """Names what the package needs, if this version of Python is not it."""
    if not tags_fit(package.tags, python):
        return package.tags[0].rpartition("-")[0]
    try:
        allowed = SpecifierSet(package.field("requires-python"))
    except InvalidSpecifier:
        return ""
    # A board's file gives no patch level, so any will do.
    fits = any(f"{python}.{patch}" in allowed for patch in (0, 99))
    return "" if fits else f"Python {allowed}"


def _finding(subject: AuditSubject, modules: list[FileRecord]) -> Finding:
    path = modules[0].path
    built_for = f"Python {listed(sorted({python_of_module(module.name) for module in modules}))}"
    if _uses_boards_python(subject):
        return _for_the_board(subject, path, f"This module is for {built_for}", built_for)
    used = listed(sorted(subject.pythons_for(path)))
    return Finding(
        NAME,
        "error",
        path,
        f"This module is for {built_for}. Python {used} would import it, and will not find it.",
        f"Install the package again with Python {used}.",
    )


def _for_the_board(subject: AuditSubject, path: str, what: str, needed: str) -> Finding:
    """Our bundles run with the board's python3. For another folder, its user may choose."""
    board, used = subject.board, listed(sorted(subject.pythons_for(path)))
    severity: Severity = "warning"
    fix = f"Install {needed} on the board, or take the package for Python {used}."
    if subject.inventory.manifests:
        severity = "error"
        fix = (
            f"Ship an image, which brings its own Python. Or make {needed} the board's python3, "
            f"and state it as `os.python` in a board that extends {board.name}."
        )
    message = f"{what}. {board.os.name} on {board.name} has Python {used}, which cannot import it."
    return Finding(NAME, severity, path, message, fix)
