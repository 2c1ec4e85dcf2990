"""Finds builds of one thing among which a program picks, such as one for each CUDA major."""

import re
from collections.abc import Iterable, Iterator

from cubake.audit.loading.python_packages import PythonPackages
from cubake.inventory.records import Binary, FileRecord

Alternatives = list[list[str]]
"""For each build, the paths of its files."""

_MARKER = re.compile(r"(?<![a-z])(?:cuda|cu|sm)[_-]?v?\d+(?:[._]\d+)*[af]?(?![a-z])", re.IGNORECASE)
_NUMBER = re.compile(r"\d+")
# A release in a name, as in codec_121 or addon_torch29, and not a hash or a width in bits.
_RELEASE = re.compile(r"(?<=[a-z_])(?!32|64)\d{2,3}(?:-[a-z]+)?$")
_PYTHON_TAG = re.compile(r"\.(?:cpython|pypy)-?\d[^/]*\.so$")


def find_alternatives(
    binaries: Iterable[tuple[FileRecord, Binary]], packages: PythonPackages
) -> Iterator[Alternatives]:
    marked: dict[str, dict[str, list[str]]] = {}
    numbered: dict[tuple[str, str], dict[str, Binary]] = {}
    for entry, binary in binaries:
        path = entry.path
        if markers := list(_MARKER.finditer(path)):
            # The marker may be in the name of a folder, and then the whole folder is one build.
            end = (path + "/").index("/", markers[-1].end())
            start = markers[-1].start()
            shape = path[:start] + _NUMBER.sub("#", path[markers[-1].end() : end])
            marked.setdefault(shape, {}).setdefault(path[:end], []).append(path)
        if _MARKER.search(entry.name):
            continue
        if binary.is_python_module and _has_flavour(entry.name):
            marked.setdefault(f"{entry.folder}/{entry.name.partition('.')[0]}", {})[path] = [path]
        else:
            numbered.setdefault((entry.folder, _NUMBER.sub("#", entry.name)), {})[path] = binary
    yield from (list(builds.values()) for builds in marked.values() if len(builds) > 1)
    for libraries in numbered.values():
        stems = {_PYTHON_TAG.sub("", path).partition(".so")[0] for path in libraries}
        are_releases = all(packages.owner(path) for path in libraries) and all(
            _RELEASE.search(stem.rpartition("/")[2]) for stem in stems
        )
        if len(stems) > 1 and (are_releases or _link_other_versions(libraries.values())):
            yield [[path] for path in libraries]


def _has_flavour(name: str) -> bool:
    """Whether a module's name has a part before Python's tag, as in MPI.openmpi.abi3.so."""
    return name.count(".") > 2


def are_for_gpus(builds: Alternatives) -> bool:
    """Whether there is one for each CUDA or GPU, and not one for each version of a library."""
    return len({tuple(_MARKER.findall(build[0])) for build in builds}) > 1


def _link_other_versions(libraries: Iterable[Binary]) -> bool:
    """Whether they link different versions of one library, as a plug-in for each FFmpeg does."""
    names = {name for library in libraries for name in library.needed}
    return len({_NUMBER.sub("#", name) for name in names}) < len(names)
