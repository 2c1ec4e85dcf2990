import threading
from types import SimpleNamespace

import pytest

from cubake.checks.results import CheckResult
from cubake.checks.runner import PlannedCheck
from cubake.checks.side_by_side import checks_at_once, run_side_by_side
from cubake.onboard.checks.checking import CheckContainer
from cubake.spec.recipe import Check

RUNNER = SimpleNamespace(has_gpu=lambda planned: planned.check.gpu, kill_containers=lambda: None)


def planned(name, **more):
    return PlannedCheck("a", Check(name=name, run=("true",), **more), (), CheckContainer())


def test_a_gpu_check_and_one_that_failed_in_company_run_alone_and_the_order_holds():
    running, company, both = set(), [], threading.Barrier(2, timeout=30)

    def run(one):
        running.add(name := one.check.name)
        is_first_try = name != "gpu" and name not in dict(company)
        if is_first_try:
            both.wait()
        company.append((name, len(running)))
        if is_first_try:
            both.wait()
        running.remove(name)
        status = "failed" if is_first_try and name == "crowded" else "passed"
        return CheckResult.of("a", one.check, status, "")

    checks = [planned("gpu", gpu=True), planned("crowded"), planned("long", timeout=900)]
    results = [(one.name, one.status) for one in run_side_by_side(checks, run, RUNNER, 3)]
    assert results == [("gpu", "passed"), ("crowded", "passed"), ("long", "passed")]
    assert (dict(company[:2]), company[2:]) == (
        {"crowded": 2, "long": 2},
        [("gpu", 1), ("crowded", 1)],
    )


@pytest.mark.parametrize(("cores", "gigabytes", "count"), [(2, 64, 2), (16, 7, 2), (8, 1, 1)])
def test_cores_and_memory_both_limit_them(cores, gigabytes, count):
    assert checks_at_once(cores, gigabytes << 30) == count
