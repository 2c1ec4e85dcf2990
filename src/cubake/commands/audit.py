"""Runs `audit` on whichever kind of target the user names, and prints the result."""

import re
from collections.abc import Sequence
from pathlib import Path

from cubake.audit.text import report_text, table_text
from cubake.errors import InputError
from cubake.results import AuditResult
from cubake.spec.addresses import PYPI
from cubake.targets.auditing import audit_for_boards, audit_package, audit_requirements
from cubake.terminal import is_verbose, out
from cubake.workspace import Workspace


def audit_target(
    workspace: Workspace,
    target: str | None,
    boards: Sequence[str],
    *,
    requirements: Sequence[Path],
    newest: bool,
    python: str | None,
    cpu_only: Sequence[str],
    library_path: Sequence[str],
) -> AuditResult:
    name = target or ""
    if (target is not None) == bool(requirements):
        raise InputError("Name one thing to audit.", fix="Give either a TARGET, or -r FILE.")
    if python and not re.fullmatch(r"3\.\d+", python):
        raise InputError(f"{python!r} is not a Python version.", fix="Write it as 3.12.")
    if (newest or (python and name)) and not name.startswith(PYPI):
        option = "--newest" if newest else "--python"
        raise InputError(f"{option} chooses among a package's wheels.", fix="Name pypi:NAME.")
    if library_path and (requirements or newest or python):
        raise InputError("--library-path is not for packages to download.", fix="Leave it out.")
    if cpu_only and not requirements:
        raise InputError("--cpu-only is for the packages of -r FILE.", fix="Leave it out.")
    if requirements:
        return audit_requirements(requirements, boards, workspace, python, cpu_only)
    if newest or python:
        return audit_package(name.removeprefix(PYPI), boards, workspace, python, newest=newest)
    return audit_for_boards(name, boards, workspace, library_path)


def audit_json(result: AuditResult) -> object:
    documents = [report.as_json() for report in result.reports]
    for document, newest in zip(documents, result.newest, strict=False):
        document["newest"] = newest.as_json()
    is_single = len(documents) == 1 and not result.is_survey
    return documents[0] if is_single else documents


def print_audit(result: AuditResult) -> None:
    searches = {search.board: search for search in result.newest}
    if result.is_survey:
        out.print(table_text(result.reports))
    else:
        for index, report in enumerate(result.reports):
            if index:
                out.print("")
            if search := searches.get(report.board.name):
                package = report.target.removeprefix(PYPI).partition("==")[0]
                out.print(f"{search.as_text(package)}\n")
            out.print(report_text(report, verbose=is_verbose()))
