"""Runs `doctor`, which on a board also asks whether a container can get the GPU."""

import platform

from cubake.command_results import DoctorResult, MachineNeed
from cubake.errors import MachineError
from cubake.host import setup
from cubake.onboard import machine
from cubake.spec.catalog import Catalog, shipped_root


def doctor() -> DoctorResult:
    # The shipped boards, so that a mistake in the project's files does not stop it.
    boards = [board.model_dump(mode="json") for board in Catalog(shipped_root()).boards()]
    fitting = [board for board in boards if board["cpu"]["arch"] == platform.machine()]
    with_docker = [board for board in fitting if board["docker_run"]]
    board = machine.board_here(with_docker, platform.machine())[0] if with_docker else None
    needs = setup.all_needs(board["docker_run"] if board else ())
    rows = (MachineNeed(need.name, need.met, need.optional, need.state) for need in needs)
    result = DoctorResult(tuple(rows))
    try:
        setup.doctor(needs)
    except MachineError as error:
        error.result = result
        raise
    return result
