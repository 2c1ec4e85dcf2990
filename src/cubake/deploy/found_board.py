"""Turns what a probe found into a board, and audits what is to be deployed against it."""

from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from cubake.audit.findings import Finding, Report
from cubake.audit.run import audit
from cubake.audit.text import report_text
from cubake.deploy.payload import Payload
from cubake.errors import FailedError, MachineError
from cubake.spec.board import Board
from cubake.spec.catalog import Catalog, shipped_root
from cubake.spec.knowledge import Knowledge
from cubake.terminal import is_verbose, out, warn
from cubake.text import counted, listed, printable


def audit_for_host(
    payload: Payload, host: str, facts: dict[str, Any], knowledge: Knowledge
) -> None:
    """Prints the audit against the facts that the agent's `probe` gave, and fails on an error."""
    boards = payload.boards
    expected = next((board for board in boards if board.name == facts["board"]), boards[0])
    if (arch := facts["cpu"]["arch"]) != expected.cpu.arch:
        raise FailedError(
            printable(f"The host's CPU is {arch}, and {payload.name} is for {expected.cpu.arch}."),
            fix=f"Nothing was sent. Deploy it to {listed(board.name for board in boards)}, or "
            "build an image for this machine.",
        )
    if problem := facts["gpu_problem"]:
        warn(
            printable(f"The GPU of {host} cannot be queried ({problem}). ")
            + f"The audit assumes the GPU and driver of {expected.name}."
        )
    board = found_board(expected, host, facts)
    # A waiver was written with the image's own boards in mind.
    is_expected = board.compute_capability == expected.compute_capability
    inventory = payload.inventory
    waivers = payload.waivers if is_expected else ()
    report = audit(inventory, board, waivers=waivers, knowledge=knowledge)
    if report.verdict == "fail" and payload.lacks_files and is_expected:
        report = _less_accepted(report, audit(inventory, expected, knowledge=knowledge))
    out.print(report_text(report, verbose=is_verbose()))
    if report.verdict == "fail":
        raise FailedError(
            f"The audit for this machine found {counted(report.count('error'), 'error')}.",
            fix="Nothing was sent. Fix what it lists above, on the machine or in the image.",
        )


def found_board(expected: Board, host: str, facts: dict[str, Any]) -> Board:
    """What a probe cannot see, such as the rules for a compat driver, is as in `expected`."""
    fields = expected.model_dump()
    fields |= {part: fields[part] | facts[part] for part in ("cpu", "os")}
    if not fields["os"]["glibc"]:
        raise MachineError("The host has no glibc.", fix="cubake deploys to Linux with glibc.")
    # With no libstdc++ at all, every versioned symbol of it is lacking.
    fields["os"]["glibcxx"] = fields["os"]["glibcxx"] or "0.0"
    if gpu := facts["gpu"]:
        # A container runtime mounts more of the driver than the host's loader lists.
        libraries = tuple(dict.fromkeys([*expected.driver.libraries, *gpu["libraries"]]))
        found = {"cuda": gpu["cuda"], "version": gpu["driver"] or None, "libraries": libraries}
        fields |= {"driver": fields["driver"] | found}
        if gpu["compute_capability"] != expected.compute_capability:
            fields["compute_capability"] = gpu["compute_capability"]
            fields["compat"]["compute_capability"] = None
    fields["exact_cubins_before"] = _exact_cubins_before(fields["compute_capability"], expected)
    system = fields["os"]["name"] = printable(str(fields["os"]["name"]))
    fields["description"] = printable(f"{gpu['name'] if gpu else 'no GPU'}, {system}")
    try:
        return Board.model_validate(fields).model_copy(update={"name": host})
    except ValidationError as error:
        first = error.errors()[0]
        raise MachineError(
            printable(f"The probe gave {first['input']!r} for {'.'.join(map(str, first['loc']))}."),
            fix="Nothing was sent. Please report it.",
        ) from None


def _exact_cubins_before(compute_capability: str, expected: Board) -> str | None:
    """This is a fact of the GPU. The payload may be for another one, or older than the fact."""
    for board in (expected, *Catalog(shipped_root()).boards()):
        if board.compute_capability == compute_capability and board.exact_cubins_before:
            return board.exact_cubins_before
    return None


def _less_accepted(report: Report, for_own_board: Report) -> Report:
    """Makes a note of each error that the release's own board has too.

    The release passed that audit, so the error comes of a layer that its folder lacks.
    """

    def places(finding: Finding) -> set[tuple[str, str]]:
        paths = (finding.path, *finding.other_paths)
        return {(finding.rule, path) for path in paths if finding.severity == "error"}

    accepted = {place for finding in for_own_board.findings for place in places(finding)}
    remark = f"{for_own_board.board.name} has this error too, and the release was made for it."
    findings = (
        replace(finding, severity="note", waiver=remark)
        if places(finding) and places(finding) <= accepted
        else finding
        for finding in report.findings
    )
    return replace(report, findings=tuple(findings))
