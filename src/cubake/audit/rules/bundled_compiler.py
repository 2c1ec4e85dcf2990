"""Reports a GPU compiler in the target that is older than the board's GPU."""

from collections.abc import Iterator

from cubake.audit.analysis import AuditSubject
from cubake.audit.cuda import cuda_releases
from cubake.audit.findings import Finding
from cubake.inventory.records import Binary, FileRecord
from cubake.text import VersionTuple, dotted

NAME = "bundled-compiler"
_TITLES = {"ptxas": "ptxas", "nvrtc": "NVRTC"}


def check(subject: AuditSubject) -> Iterator[Finding]:
    compilers = [pair for pair in subject.inventory.binaries if pair[1].cuda.compiler]
    too_old = {
        entry.path: _release(binary)
        for entry, binary in compilers
        if _is_too_old(subject, entry, binary)
    }
    served = {_toolset(subject, *pair) for pair in compilers if pair[0].path not in too_old}
    for entry, binary in compilers:
        # A package with two copies keeps the old one for old GPUs.
        if entry.path in too_old and _toolset(subject, entry, binary) not in served:
            driver, title = subject.driver_for(entry.path), _TITLES[binary.cuda.compiler]
            first = dotted(cuda_releases.FIRST_CUDA_FOR_GPU[driver.capability])
            yield Finding(
                NAME,
                "warning",
                entry.path,
                f"This {title} is from CUDA {dotted(too_old[entry.path])}, and {driver.sm}, the "
                f"GPU of {subject.board.name}, came with {first}. It cannot compile for it.",
                f"Replace it with the {title} of CUDA {first} or newer.",
            )


def _release(binary: Binary) -> VersionTuple:
    return binary.cuda.compiler_release[:2] or (cuda_releases.cuda_major(binary),)


def _is_too_old(subject: AuditSubject, entry: FileRecord, binary: Binary) -> bool:
    first = cuda_releases.FIRST_CUDA_FOR_GPU.get(subject.driver_for(entry.path).capability, ())
    release = _release(binary)
    return release != (0,) and release < first[: len(release)]


def _toolset(subject: AuditSubject, entry: FileRecord, binary: Binary) -> tuple[str, str]:
    return binary.cuda.compiler, subject.packages.owner_folder(entry.path) or entry.folder
