"""Locks a foreign base by its digest and its facts, and says what it need not be given again."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from cubake.errors import InputError
from cubake.files.unpacking import Unpacker
from cubake.lock.lockfile import ImageLock
from cubake.lock.requirements import BOARD
from cubake.sources import BaseFiles, Fetcher, local_input, oci
from cubake.spec.bases import BaseFacts
from cubake.spec.knowledge import Knowledge
from cubake.spec.manifest import Input
from cubake.spec.reading.yaml_reader import child_at
from cubake.spec.stack import Stack
from cubake.terminal import err
from cubake.text import counted, printable

_OLDEST_GLIBC = "2.28"
"""What NVIDIA's libraries need. A board may know that its driver needs more."""
Inputs = Mapping[str, Mapping[str, tuple[Input, ...]]]


def locked_image(stack: Stack, inputs: Inputs) -> Input | None:
    """Finds the stack's base among a lock's inputs."""
    foreign = stack.base.recipe.image
    images = inputs.get(stack.base.name, {}).get(BOARD, ())
    return next((one for one in images if foreign and one.file == foreign.reference), None)


def lock_base(stack: Stack, image: Input | None, fetcher: Fetcher) -> ImageLock:
    """Gives the lock's entries for the base. `image` is its digest, if that is to be kept."""
    base, workspace = stack.base, fetcher.workspace
    assert base.recipe.image
    reference = base.recipe.image.reference
    try:
        if not (image or base.replacement):
            image = oci.resolve(reference, fetcher.mirrors, stack.board.platform)
        inputs = {base.name: {BOARD: (image,)}} if image else {}
        with opened_base(stack, inputs, fetcher) as files:
            facts = files.facts(reference, workspace.knowledge)
        _require_glibc(facts.glibc or base.system.glibc, stack)
    except InputError as error:
        written = workspace.catalog.table("image", stack.image.name)
        error.where = error.where or child_at(written, "base").where
        raise
    if not base.replacement:
        err.print(printable(f"{reference} has {_summary(facts)}"))
    return ImageLock(spec="", inputs=inputs, base=facts)


@contextmanager
def opened_base(stack: Stack, inputs: Inputs, fetcher: Fetcher) -> Iterator[BaseFiles]:
    """Pulls the base, unless the store has it."""
    archive, platform, store = stack.base.replacement, stack.board.platform, fetcher.store
    if archive:
        content = oci.from_archive(archive, local_input(archive).sha256, platform, store)
    else:
        image = locked_image(stack, inputs)
        assert image
        content = oci.pulled(image, platform, store, fetcher.mirrors, offline=fetcher.offline)
    with Unpacker(store.folder("scratch")) as unpacker:
        yield BaseFiles(content, store, unpacker)


def packages_of_base(stack: Stack, knowledge: Knowledge) -> dict[str, str]:
    """The versions of the base's Python packages, less those that the image brings all the same."""
    facts = stack.base.facts
    if not facts or facts.python != stack.python:
        return {}
    sources = (source for layer in stack.recipes for source in layer.recipe.sources)
    python = stack.image.python
    own = {*stack.built_packages, *_names(python.overrides), *python.replace}
    own |= {layer.recipe.main_package for layer in stack.recipes}
    asked = _names(source.pypi for source in sources if source.pypi)
    if any(knowledge.package_has(name, "is-cuda") for name in asked):
        # A compiled layer links these, and finds them only in the image's own folder.
        own |= {name for name in facts.packages if knowledge.package_has(name, "is-cuda")}
    return {name: version for name, version in facts.packages.items() if name not in own}


def given_wheels(stack: Stack, inputs: Inputs, fetcher: Fetcher, folder: Path) -> dict[str, Path]:
    """Writes a wheel for each of those packages, which the resolver takes as given."""
    names = packages_of_base(stack, fetcher.workspace.knowledge)
    if not (names and (stack.requirements or stack.recipes)):
        return {}
    folder.mkdir()
    with opened_base(stack, inputs, fetcher) as base:
        assert base.python
        return {name: base.python.packages[name].write_stand_in(folder) for name in names}


def _names(requirements: Iterable[str]) -> set[str]:
    return {canonicalize_name(Requirement(text).name) for text in requirements}


def _require_glibc(found: str, stack: Stack) -> None:
    board = stack.board
    needed = board.driver.glibc or _OLDEST_GLIBC
    if not found or Version(found) < Version(needed):
        raise InputError(
            f"The base has {f'glibc {found}' if found else 'no glibc'}, and NVIDIA's libraries "
            f"for {board.name} need glibc {needed} or newer.",
            fix=f"Take an image that is based on a newer system, such as {board.os.name}.",
        )


def _summary(facts: BaseFacts) -> str:
    packages = counted(len(facts.packages), "package")
    python = f"Python {facts.python} with {packages}" if facts.python else "no Python"
    cuda = f"CUDA {facts.cuda}" if facts.cuda else "no CUDA"
    return ", ".join(filter(None, (facts.os, facts.glibc and f"glibc {facts.glibc}", python, cuda)))
