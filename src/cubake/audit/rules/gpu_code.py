"""GPU code that the board's GPU cannot load."""

from collections.abc import Iterator

from cubake.audit import known_libraries
from cubake.audit.coverage import Coverage, Fit, coverages, fit_of, package_of
from cubake.audit.driver import Driver
from cubake.audit.findings import Finding, Severity
from cubake.audit.subject import Subject
from cubake.words import as_version

NAME = "gpu-code"


def check(subject: Subject) -> Iterator[Finding]:
    for coverage in coverages(subject):
        if not coverage.loads_any:
            if coverage.count(Fit.NONE):
                yield _nothing_loads(subject, coverage)
            continue
        if coverage.count(Fit.NONE) and not coverage.is_nvidias:
            yield _some_do_not_load(subject, coverage)
        if coverage.count(Fit.JIT) and not (coverage.is_nvidias and coverage.count(Fit.NATIVE)):
            yield _only_jit(subject, coverage)


def _nothing_loads(subject: Subject, coverage: Coverage) -> Finding:
    spare = coverage.has_alternative
    build = package_of(subject, coverage) or coverage.targets(Fit.NONE)
    outcome = (
        "Other files of GPU code do fit, so this one may never be picked."
        if spare
        else "It will fail with 'no kernel image', or fall back to the CPU."
    )
    return Finding(
        NAME,
        "warning" if spare else "error",
        coverage.entry.path,
        f"It holds GPU code for {coverage.targets(Fit.NONE)}. None of that loads on "
        f"{_gpu(subject, coverage)}. {outcome}",
        _fix(subject, coverage),
        cause=f"none {coverage.driver} {spare or build}",
    )


def _some_do_not_load(subject: Subject, coverage: Coverage) -> Finding:
    path, targets = coverage.entry.path, coverage.targets(Fit.NONE)
    facts = (
        f"{coverage.count(Fit.NONE)} of its {coverage.total} fat binaries with kernels hold code "
        f"for {targets} only, which does not load on {_gpu(subject, coverage)}."
    )
    severity: Severity
    if _chooses_at_run_time(coverage):
        severity, outcome, fix = "note", "It picks its kernels by GPU at run time.", "None needed."
    else:
        severity = "error" if subject.is_compiled_by_recipe(path) else "warning"
        outcome, fix = "A call of one of those kernels will fail.", _fix(subject, coverage)
    return Finding(NAME, severity, path, f"{facts} {outcome}", fix, cause=f"some {targets}")


def _only_jit(subject: Subject, coverage: Coverage) -> Finding:
    count, targets = coverage.count(Fit.JIT), coverage.targets(Fit.JIT)
    share = "its GPU code" if count == coverage.total else f"{count} of its fat binaries"
    return Finding(
        NAME,
        "warning",
        coverage.entry.path,
        f"Only PTX serves {_gpu(subject, coverage)}, in {share} ({targets}). The driver will "
        "compile it at first use, which can take minutes.",
        _rebuild(coverage),
        cause="jit",
    )


def _chooses_at_run_time(coverage: Coverage) -> bool:
    """onnxruntime adds kernels for single GPUs to its general ones. Those must all load."""
    marks = [entry.mark for group in coverage.fitting(Fit.NONE) for entry in group.entries]
    return bool(known_libraries.ONNXRUNTIME_PROVIDER.fullmatch(coverage.entry.name)) and all(marks)


def _gpu(subject: Subject, coverage: Coverage) -> str:
    driver = coverage.driver
    under = f" under the {driver.description}" if subject.board.compat.compute_capability else ""
    return f"{subject.board.name}, whose GPU is {driver.sm}{under}"


def _fix(subject: Subject, coverage: Coverage) -> str:
    other = subject.board.compat.compute_capability
    if other and coverage.driver.kind != "compat":
        compat = Driver("compat", (), as_version(other))
        if any(fit_of(group, compat) is not Fit.NONE for group in coverage.fitting(Fit.NONE)):
            return (
                f"Ship a compat driver, first on LD_LIBRARY_PATH: the GPU is {compat.sm} under it."
            )
    return _rebuild(coverage)


def _rebuild(coverage: Coverage) -> str:
    sm = coverage.driver.sm
    return (
        f"Take a release that is built for {sm}, or compile with `-arch={sm}` "
        f"(CMake: `-DCMAKE_CUDA_ARCHITECTURES={sm.removeprefix('sm_')}`)."
    )
