"""Reports a GPU compiler in the target that is older than the board's GPU."""

from collections.abc import Iterator

from cubake.audit import cuda_releases
from cubake.audit.analysis import AuditSubject
from cubake.audit.findings import Finding
from cubake.text import dotted

NAME = "bundled-compiler"
_TITLES = {"ptxas": "ptxas", "nvrtc": "NVRTC"}


def check(subject: AuditSubject) -> Iterator[Finding]:
    for entry, binary in subject.inventory.binaries:
        if not binary.cuda.compiler:
            continue
        driver = subject.driver_for(entry.path)
        first = cuda_releases.FIRST_CUDA_FOR_GPU.get(driver.capability, ())
        release = binary.cuda.compiler_release[:2] or (cuda_releases.cuda_major(binary),)
        if release != (0,) and release < first[: len(release)]:
            title = _TITLES[binary.cuda.compiler]
            yield Finding(
                NAME,
                "warning",
                entry.path,
                f"This {title} is from CUDA {dotted(release)}, and {driver.sm}, the GPU of "
                f"{subject.board.name}, came with {dotted(first)}. It cannot compile for it.",
                f"Replace it with the {title} of CUDA {dotted(first)} or newer.",
            )
