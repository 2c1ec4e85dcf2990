"""Reports PTX that suits the GPU but is too new for the driver."""

from collections.abc import Iterator

from cubake.audit.analysis import AuditSubject
from cubake.audit.cuda import cuda_releases
from cubake.audit.cuda.coverage import Coverage, GpuFit, coverages
from cubake.audit.findings import Finding
from cubake.text import dotted

NAME = "ptx-version"


def check(subject: AuditSubject) -> Iterator[Finding]:
    for coverage in coverages(subject):
        if coverage.count(GpuFit.PTX_TOO_NEW) and not (coverage.is_nvidias and coverage.loads_any):
            yield _finding(subject, coverage)


def _finding(subject: AuditSubject, coverage: Coverage) -> Finding:
    path, driver = coverage.entry.path, coverage.driver
    isa = max(
        entry.isa for group in coverage.fitting(GpuFit.PTX_TOO_NEW) for entry in group.entries
    )
    may_go_unused = coverage.loads_any or coverage.has_alternative
    count = coverage.count(GpuFit.PTX_TOO_NEW)
    share = f", in {count} of its {coverage.total} fat binaries" if coverage.loads_any else ""
    compat = ", or put a newer compat driver first on LD_LIBRARY_PATH"
    return Finding(
        NAME,
        "warning" if may_go_unused and not subject.is_compiled_by_recipe(path) else "error",
        path,
        f"Only PTX of ISA {dotted(isa)} serves {driver.sm}{share}. The {driver.description} on "
        f"{subject.board.name} knows PTX up to {dotted(cuda_releases.newest_ptx(driver.cuda))}, "
        "and will refuse it with error 222.",
        f"Compile with `-arch={driver.sm}`, or with the nvcc of CUDA {dotted(driver.cuda)}"
        f"{'' if subject.board.compat.use == 'forbidden' else compat}.",
        cause=f"{isa} {driver}",
    )
