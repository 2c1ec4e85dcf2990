"""Resolves the packages that a new wheel needs beside it, to be imported."""

from collections.abc import Sequence

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from cubake.files.unpacking import Unpacker
from cubake.lock.cross_python import is_listed
from cubake.sources.fetch import Fetcher
from cubake.sources.python.platform import Platform
from cubake.spec.board import Board
from cubake.spec.manifest import Input
from cubake.wheel.inspection import MadeWheel


def resolve_runtime(
    wheel: MadeWheel,
    more: Sequence[str],
    built_with: Sequence[Input],
    board: Board,
    fetcher: Fetcher,
) -> tuple[Input, ...]:
    """Takes its requirements and `more`, in the versions that it was built with where they fit."""
    assert wheel.layer.python
    tools = [file for file in built_with if file.kind == "wheel"]
    named = [*wheel.requirements, *more]
    # A wheel may link a build requirement, and not say that it needs it at run time.
    libraries = {name for _, binary in wheel.inventory.binaries for name in binary.needed}
    linked = [file.name for file in tools if _has_any(file, libraries, fetcher)]
    requirements = [*named, *linked]
    if not requirements:
        return ()
    platform = Platform(board.cpu.arch, wheel.python, board.os.glibc)
    pins = fetcher.index.pins(requirements, platform, tools)
    wanted = {canonicalize_name(Requirement(text).name) for text in named}
    own = {package.canonical_name for package in wheel.inventory.distributions}
    return tuple(
        file
        for file in fetcher.index.wheels(requirements, platform, pins)
        if file.name in wanted or not is_listed(file.name, wheel.layer.python, "unused")
        if file.name not in own
    )


def _has_any(package: Input, libraries: set[str], fetcher: Fetcher) -> bool:
    if package.file.endswith("-any.whl"):
        return False
    fetcher.fetch([package])
    with Unpacker(fetcher.store.folder("scratch")) as unpacker:
        paths = unpacker.read(fetcher.store.blob(package.sha256), package.file)
        return any(path.rpartition("/")[2] in libraries for path in paths)
