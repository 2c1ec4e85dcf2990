"""Compares files with the hashes that requirements list, which uv does not do while it resolves."""

import hashlib
from collections.abc import Iterable, Mapping

from cubake.errors import InputError
from cubake.sources.fetch import Fetcher
from cubake.sources.python.requirement_lines import RequirementLine
from cubake.spec.manifest import Input

_ALGORITHMS = ("sha256", "sha384", "sha512", "sha224", "sha1", "md5")


def require_listed_hashes(
    lines: Iterable[RequirementLine], files: Mapping[str, Input], fetcher: Fetcher
) -> None:
    """As with pip, one of a line's hashes must match. So must the one in its address."""
    by_file = {file.file: file for file in files.values()}
    for line in lines:
        file = by_file.get(line.direct.file) if line.direct else files.get(line.name)
        if not file or not _is_about(line, file):
            continue
        for listed in filter(None, [line.hashes, line.address_hashes]):
            known = [name for name in _ALGORITHMS if name in dict(listed)]
            if not known:
                raise InputError(
                    f"{listed[0][0]} is not a hash that cubake can compare.",
                    where=line.where,
                    fix=f"List the file's sha256, which is {file.sha256}.",
                )
            if not any((name, _digest(file, name, fetcher)) in listed for name in known):
                raise InputError(
                    f"{file.file} has the {known[0]} {_digest(file, known[0], fetcher)}, which "
                    "this line does not list.",
                    where=line.where,
                    fix="Check where the file comes from. If the hashes were made for another "
                    "machine, make them again for all platforms.",
                )


def _is_about(line: RequirementLine, file: Input) -> bool:
    """Another line for the same package may be meant for another machine."""
    if line.direct:
        return True
    if line.wheel_file:
        return line.wheel_file == file.file
    parsed = line.requirement
    return bool(parsed and parsed.specifier.contains(file.version, prereleases=True))


def _digest(file: Input, algorithm: str, fetcher: Fetcher) -> str:
    if algorithm == "sha256":
        return file.sha256
    fetcher.fetch([file])
    with fetcher.store.blob(file.sha256).open("rb") as content:
        return hashlib.file_digest(content, algorithm).hexdigest()
