"""Under a driver for CUDA 12, Orin loads no cubin of another GPU."""

import pytest

from cubake.deploy.found_board import found_board
from cubake.spec.board import Board

RULE = "gpu-code"


@pytest.mark.parametrize(
    ("targets", "on_jetpack_6"), [("sm_80", ["error"]), ("sm_86", ["error"]), ("sm_80 sm_87", [])]
)
def test_cubins_on_each_jetpack(make, grades, targets, on_jetpack_6):
    library = make.cuda_library(targets)
    assert grades(RULE, library, "orin") == on_jetpack_6
    assert grades(RULE, library, "orin-jp7.2") == []


def test_ptx_serves_in_place_of_the_cubin(findings):
    ptx = b".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry k() { ret; }\n"
    [finding] = findings(RULE, ptx, "orin")
    assert (finding.severity, "Only PTX serves" in finding.message) == ("warning", True)


@pytest.mark.parametrize(("cuda", "expected"), [("12.9", ["error"]), ("13.2", [])])
def test_a_compat_driver_counts_by_its_own_cuda(make, grades, image, compat, cuda, expected):
    files = {"app/libk.so": make.cuda_library("sm_80"), **compat(cuda)}
    assert grades(RULE, image(files, path="/compat"), "orin") == expected


def test_the_report_gives_the_reason(make, cubake):
    outcome = cubake("audit", make.cuda_library("sm_80"), "--board", "orin")
    assert "loads no other GPU's cubins under the CUDA 12.6 driver" in " ".join(outcome.out.split())


@pytest.mark.parametrize(
    ("built_for", "gpu", "cuda", "expected"),
    [
        ("orin", "8.7", "12.6", ["error"]),
        ("orin", "8.7", "13.2", []),
        ("orin", "8.9", "12.6", []),
        ("orin-jp7.2", "8.7", "12.6", ["error"]),
        ("thor", "8.7", "12.6", ["error"]),
    ],
)
@pytest.mark.parametrize("carried", ["all facts", "the facts of 0.1.0"])
def test_a_machine_that_deploy_finds(make, grades, board, built_for, gpu, cuda, expected, carried):
    left_out = set() if carried == "all facts" else {"exact_cubins_before"}
    expected_board = Board.model_validate(board(built_for).model_dump(exclude=left_out))
    probed = {"name": "GPU", "compute_capability": gpu, "cuda": cuda, "driver": "", "libraries": []}
    found = found_board(expected_board, "robot", {"cpu": {}, "os": {}, "gpu": probed})
    assert grades(RULE, make.cuda_library("sm_80"), found) == expected
