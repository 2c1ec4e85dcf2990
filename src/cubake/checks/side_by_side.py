"""Runs several checks at once, so that none gets another result than it would alone."""

from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait

from cubake.checks.results import CheckResult
from cubake.checks.runner import CheckRunner, PlannedCheck
from cubake.terminal import err, for_threads

# Under QEMU, a check that imports torch takes about a third of this.
_MEMORY_PER_CHECK = 3 << 30


def checks_at_once(cores: int, memory: int) -> int:
    return max(1, min(cores, memory // _MEMORY_PER_CHECK))


def run_side_by_side(
    checks: Sequence[PlannedCheck],
    run: Callable[[PlannedCheck], CheckResult],
    runner: CheckRunner,
    at_once: int,
) -> Generator[CheckResult, None, None]:
    """Gives the results in the order of `checks`.

    Containers share no network and no files. They do share the GPU, so a check that has it runs
    alone. They also share the cores and the memory, so a failure counts only if it was seen alone.
    """
    beside = [check for check in checks if not check.obstacle and not runner.has_gpu(check)]
    if at_once == 1 or len(beside) == 1:
        beside = []
    # The longest goes first, so that the short ones end within its time.
    beside.sort(key=lambda planned: -planned.check.timeout)
    started: dict[PlannedCheck, Future[CheckResult]] = {}
    with ThreadPoolExecutor(at_once) as pool:
        try:
            for check in beside:
                started[check] = pool.submit(for_threads(run), check)
            for check in checks:
                yield _result(check, started, run)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            while any(future.running() for future in started.values()):
                runner.kill_containers()
                wait([future for future in started.values() if future.running()], timeout=0.2)


def _result(
    check: PlannedCheck,
    started: Mapping[PlannedCheck, Future[CheckResult]],
    run: Callable[[PlannedCheck], CheckResult],
) -> CheckResult:
    if check in started:
        result = started[check].result()
        if result.status == "passed":
            return result
        err.print(f"{result.label} failed beside other checks, so it runs again alone.")
    if not check.obstacle:
        wait(started.values())
    return run(check)
