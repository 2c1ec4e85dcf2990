"""Works out which of a file's fat binaries a GPU can load."""

from dataclasses import dataclass, field, replace
from enum import IntEnum

from cubake.audit.analysis import AuditSubject
from cubake.audit.cuda import cuda_releases
from cubake.audit.cuda.driver import CudaDriver
from cubake.inventory.records import Binary, FatBinaries, FileRecord, GpuEntry
from cubake.spec.knowledge import Knowledge
from cubake.text import VersionTuple, listed

_LOOSE = ("cubin", "fatbin", "ptx")


class GpuFit(IntEnum):
    """From worst to best. The driver takes the best entry of each fat binary."""

    NONE = 0
    PTX_TOO_NEW = 1
    JIT = 2
    NATIVE = 3


def is_for_gpu(entry: GpuEntry, capability: VersionTuple) -> bool:
    built_for = divmod(entry.sm, 10)
    if entry.mark == "a":
        return built_for == capability
    crosses_generations = entry.kind == "ptx" and not entry.mark
    return built_for <= capability and (crosses_generations or built_for[0] == capability[0])


def fit_of_entry(entry: GpuEntry, driver: CudaDriver) -> GpuFit:
    if entry.kind == "other" or not is_for_gpu(entry, driver.capability):
        return GpuFit.NONE
    if entry.kind == "cubin":
        is_own = divmod(entry.sm, 10) == driver.capability
        return GpuFit.NATIVE if is_own or not driver.exact_cubins else GpuFit.NONE
    too_new = driver.cuda and entry.isa > cuda_releases.newest_ptx(driver.cuda)
    return GpuFit.PTX_TOO_NEW if too_new else GpuFit.JIT


def fit_of(group: FatBinaries, driver: CudaDriver) -> GpuFit:
    return max(fit_of_entry(entry, driver) for entry in group.entries)


@dataclass(frozen=True)
class Coverage:
    entry: FileRecord
    binary: Binary
    driver: CudaDriver
    groups: dict[FatBinaries, GpuFit]
    knowledge: Knowledge = field(repr=False)
    has_alternative: bool = False
    """For loose GPU code: another such file of its package loads, and may be the one picked."""

    def count(self, *fits: GpuFit) -> int:
        return sum(group.count for group in self.fitting(*fits))

    def fitting(self, *fits: GpuFit) -> list[FatBinaries]:
        return [group for group, fit in self.groups.items() if fit in fits]

    def targets(self, *fits: GpuFit) -> str:
        return listed(Binary("other", fat_binaries=tuple(self.fitting(*fits))).gpu_targets)

    @property
    def total(self) -> int:
        return self.count(*GpuFit)

    @property
    def loads_any(self) -> bool:
        return self.count(GpuFit.JIT, GpuFit.NATIVE) > 0

    @property
    def is_nvidias(self) -> bool:
        """NVIDIA's libraries hold modules for other GPUs only, and choose among them."""
        return self.knowledge.has(self.binary.soname or self.entry.name, "picks-gpu-code")


def coverages(subject: AuditSubject) -> list[Coverage]:
    found = []
    for entry, binary in subject.inventory.binaries:
        judged = [group for group in binary.gpu_code if _has_final_code(group)]
        if judged:
            driver = subject.driver_for(entry.path)
            groups = {group: fit_of(group, driver) for group in judged}
            found.append(Coverage(entry, binary, driver, groups, subject.knowledge))
    loose = {
        coverage.entry.path: package_of(subject, coverage)
        for coverage in found
        if coverage.binary.kind in _LOOSE
    }
    served = {loose.get(coverage.entry.path) for coverage in found if coverage.loads_any} - {None}
    return [
        replace(coverage, has_alternative=loose.get(coverage.entry.path) in served)
        for coverage in found
    ]


def _has_final_code(group: FatBinaries) -> bool:
    return any(entry.kind != "other" for entry in group.entries)


def package_of(subject: AuditSubject, coverage: Coverage) -> str:
    owners = subject.inventory.distributions_of(coverage.entry.path)
    return owners[0].folder if owners else ""
