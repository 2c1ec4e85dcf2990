"""Holds facts about CUDA's releases, and tells which release a binary was built for."""

import re
from collections.abc import Iterable

from cubake.inventory.records import Binary
from cubake.text import VersionTuple

_CUDA_OF_DRIVER_BRANCH = {
    450: (11, 0),
    470: (11, 4),
    510: (11, 6),
    515: (11, 7),
    520: (11, 8),
    525: (12, 0),
    530: (12, 1),
    535: (12, 2),
    545: (12, 3),
    550: (12, 4),
    555: (12, 5),
    560: (12, 6),
    565: (12, 7),
    570: (12, 8),
    575: (12, 9),
    580: (13, 0),
    590: (13, 1),
    595: (13, 2),
}
FIRST_CUDA_FOR_GPU: dict[VersionTuple, VersionTuple] = {
    (8, 0): (11, 0),
    (8, 6): (11, 1),
    (8, 7): (11, 4),
    (8, 9): (11, 8),
    (9, 0): (11, 8),
    (10, 0): (12, 8),
    (10, 1): (12, 8),
    (10, 3): (12, 9),
    (11, 0): (13, 0),
    (12, 0): (12, 8),
    (12, 1): (12, 9),
}
_ISA_BEHIND_CUDA = 4
# The libraries whose soname carries CUDA's own major version.
_NUMBERED_AS_CUDA = re.compile(
    r"(?:lib)?(?:cudart|cublas|cublasLt|nvrtc)(?:(?:-[0-9a-f]{8})?\.so\.|64_)(\d\d)"
)


def cuda_of_driver(branch: int) -> VersionTuple:
    """Empty for a branch that is newer than the table."""
    if branch > max(_CUDA_OF_DRIVER_BRANCH):
        return ()
    return max((cuda for old, cuda in _CUDA_OF_DRIVER_BRANCH.items() if old <= branch), default=())


def newest_ptx(cuda: VersionTuple) -> VersionTuple:
    """The PTX ISA of a release: 9.2 for 13.2. CUDA 12.6 brought none, so 12.8 has 8.7."""
    major, minor = cuda[:2]
    return (major - _ISA_BEHIND_CUDA, minor - 1 if major == 12 and minor >= 6 else minor)


def major_in_soname(soname: str) -> int:
    found = _NUMBERED_AS_CUDA.match(soname)
    return int(found[1]) if found else 0


def majors_named(names: Iterable[str]) -> set[int]:
    """The CUDA majors among the names of libraries. 0 stands for a name that suits any."""
    majors = set(map(major_in_soname, names := list(names))) - {0}
    return majors | ({0} if "libcudart.so" in names else set())


def runtime_major(binary: Binary) -> int:
    """Of the CUDA runtime that it is, links or has inside; 0 if it has none or does not say."""
    for name in (binary.soname, *binary.needed):
        if name.startswith(("libcudart", "cudart")) and (major := major_in_soname(name)):
            return major
    if not binary.cuda.static_runtime:
        return 0
    isas = [entry.isa[0] for group in binary.fat_binaries for entry in group.entries if entry.isa]
    return max([*binary.cuda.built_with[:1], *(isa + _ISA_BEHIND_CUDA for isa in isas)], default=0)


def cuda_major(binary: Binary) -> int:
    """The CUDA that it was built for; 0 if it does not say."""
    linked = (major_in_soname(name) for name in (binary.soname, *binary.needed))
    return runtime_major(binary) or max(linked)
