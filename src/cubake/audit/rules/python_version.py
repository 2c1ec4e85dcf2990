"""Reports extension modules that are built only for another version of Python."""

from collections.abc import Iterator

from cubake.audit.analysis import AuditSubject
from cubake.audit.findings import Finding, Severity
from cubake.audit.interpreters import python_of_module
from cubake.inventory.records import FileRecord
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
    for modules in builds.values():
        if all(subject.is_for_other_python(module) for module in modules):
            yield _finding(subject, modules)


def _finding(subject: AuditSubject, modules: list[FileRecord]) -> Finding:
    path, board = modules[0].path, subject.board
    built_for = listed(sorted({python_of_module(module.name) for module in modules}))
    used = listed(sorted(subject.pythons_for(path)))
    severity: Severity = "error"
    whose = f"Python {used} would import it, and will not find it"
    fix = f"Install the package again with Python {used}."
    if subject.role == "bundle" and not subject.pythons:
        severity = "warning"
        whose = f"{board.os.name} on {board.name} has Python {used}, which will not find it"
        fix = f"Install Python {built_for} on the board, or take the package for Python {used}."
    return Finding(NAME, severity, path, f"This module is for Python {built_for}. {whose}.", fix)
