"""Reports GPU code that the board's GPU cannot load."""

from collections.abc import Iterator

from cubake.audit.analysis import AuditSubject
from cubake.audit.cuda.coverage import Coverage, GpuFit, coverages, fit_of, package_of
from cubake.audit.cuda.driver import CudaDriver
from cubake.audit.findings import Finding, Severity
from cubake.text import as_version

NAME = "gpu-code"


def check(subject: AuditSubject) -> Iterator[Finding]:
    for coverage in coverages(subject):
        if not coverage.loads_any:
            if coverage.count(GpuFit.NONE):
                yield _nothing_loads(subject, coverage)
            continue
        if coverage.count(GpuFit.NONE) and not coverage.is_nvidias:
            yield _some_do_not_load(subject, coverage)
        if coverage.count(GpuFit.JIT) and not (
            coverage.is_nvidias and coverage.count(GpuFit.NATIVE)
        ):
            yield _only_jit(subject, coverage)


def _nothing_loads(subject: AuditSubject, coverage: Coverage) -> Finding:
    spare = coverage.has_alternative
    build = package_of(subject, coverage) or coverage.targets(GpuFit.NONE)
    outcome = (
        "Other files of GPU code do fit, so this one may never be picked."
        if spare
        else "It will fail with 'no kernel image', or fall back to the CPU."
    )
    severity: Severity = "error"
    if spare:
        severity = "note" if package_of(subject, coverage) else "warning"
    return Finding(
        NAME,
        severity,
        coverage.entry.path,
        f"It holds GPU code for {coverage.targets(GpuFit.NONE)}. None of that loads on "
        f"{_gpu(subject, coverage)}. {outcome}",
        _fix(subject, coverage),
        cause=f"none {coverage.driver} {spare or build}",
    )


def _some_do_not_load(subject: AuditSubject, coverage: Coverage) -> Finding:
    path, targets = coverage.entry.path, coverage.targets(GpuFit.NONE)
    facts = (
        f"{coverage.count(GpuFit.NONE)} of its {coverage.total} fat binaries with kernels hold "
        f"code for {targets} only, which does not load on {_gpu(subject, coverage)}."
    )
    severity: Severity
    if _chooses_at_run_time(coverage) or _has_extras(subject, coverage):
        severity, outcome, fix = "note", "It picks its kernels by GPU at run time.", "None needed."
    else:
        severity = "error" if subject.is_compiled_by_recipe(path) else "warning"
        outcome, fix = "A call of one of those kernels will fail.", _fix(subject, coverage)
    return Finding(NAME, severity, path, f"{facts} {outcome}", fix, cause=f"some {targets}")


def _only_jit(subject: AuditSubject, coverage: Coverage) -> Finding:
    count, targets = coverage.count(GpuFit.JIT), coverage.targets(GpuFit.JIT)
    share = "its GPU code" if count == coverage.total else f"{count} of its fat binaries"
    return Finding(
        NAME,
        "note" if _is_beyond_the_user(subject, coverage) else "warning",
        coverage.entry.path,
        f"Only PTX serves {_gpu(subject, coverage)}, in {share} ({targets}). The driver will "
        "compile it at first use, which can take minutes.",
        _rebuild(coverage),
        cause="jit",
    )


def _chooses_at_run_time(coverage: Coverage) -> bool:
    """Some libraries add kernels for single GPUs to their general ones, which must all load."""
    marks = [entry.mark for group in coverage.fitting(GpuFit.NONE) for entry in group.entries]
    return coverage.knowledge.has(coverage.entry.name, "has-extra-kernels") and all(marks)


def _has_extras(subject: AuditSubject, coverage: Coverage) -> bool:
    """A published package whose general kernels load, beside some for particular other GPUs."""
    path, loading = coverage.entry.path, coverage.fitting(GpuFit.NATIVE, GpuFit.JIT)
    if not subject.packages.owner(path) or subject.is_compiled_by_recipe(path):
        return False
    return any(len({entry.sm // 10 for entry in group.entries}) > 1 for group in loading) and all(
        len(group.entries) == 1 or all(entry.mark for entry in group.entries)
        for group in coverage.fitting(GpuFit.NONE)
    )


def _is_beyond_the_user(subject: AuditSubject, coverage: Coverage) -> bool:
    """One or two kernels in a library that the user did not choose, and cannot build again."""
    path = coverage.entry.path
    if coverage.total > 2 or not subject.is_packaged(path) or subject.is_compiled_by_recipe(path):
        return False
    package = subject.packages.owner(path)
    return subject.packages.is_dependency(package) if package else coverage.is_nvidias


def _gpu(subject: AuditSubject, coverage: Coverage) -> str:
    driver = coverage.driver
    under = f" under the {driver.description}" if subject.board.compat.compute_capability else ""
    if driver.exact_cubins:
        under = f" and loads no other GPU's cubins under the {driver.description}"
    return f"{subject.board.name}, whose GPU is {driver.sm}{under}"


def _fix(subject: AuditSubject, coverage: Coverage) -> str:
    other = subject.board.compat.compute_capability
    if other and coverage.driver.kind != "compat":
        compat = CudaDriver("compat", (), as_version(other))
        if any(fit_of(group, compat) is not GpuFit.NONE for group in coverage.fitting(GpuFit.NONE)):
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
