"""Finds what an image's own compiled wheels need, and do not declare."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from cubake.inventory.model import Inventory
from cubake.inventory.read import read_path
from cubake.sources import Fetcher
from cubake.spec.image_edits import Addition
from cubake.spec.manifest import Input
from cubake.text import as_version

_LARGEST = 100_000_000
"""A larger wheel is not downloaded for this. The build's audit names what that one lacks."""


def _compiled(wheels: Iterable[Input], fetcher: Fetcher) -> Iterator[tuple[Input, Inventory]]:
    store, knowledge = fetcher.store, fetcher.workspace.knowledge
    compiled = [
        wheel
        for wheel in wheels
        if wheel.kind == "wheel" and not wheel.file.endswith("-any.whl") and wheel.size <= _LARGEST
        if not knowledge.package_has(wheel.name, "is-cuda")
    ]
    fetcher.fetch(compiled)
    for wheel in compiled:
        yield wheel, read_path(store.blob(wheel.sha256), store, target=wheel.file)


def bounds_for(
    wheels: Collection[Input], files: Mapping[str, Input], fetcher: Fetcher
) -> Iterator[Addition]:
    """An old wheel may allow a release of another package that then refuses its modules."""
    for known in fetcher.workspace.knowledge.interfaces:
        host = files.get(known.package)
        if not host or as_version(host.version) < as_version(known.until):
            continue
        for wheel, inventory in _compiled((one for one in wheels if one != host), fetcher):
            modules = (binary for _, binary in inventory.binaries if binary.is_python_module)
            if any(known.is_needed_by(module.named_modules) for module in modules):
                reason = f"{wheel.name} {wheel.version} was compiled for {known.title}."
                yield Addition(("python", "packages"), f"{known.package}<{known.until}", reason)
                break


def apt_for(
    wheels: Iterable[Input], installed: Collection[str], fetcher: Fetcher
) -> Iterator[Addition]:
    knowledge = fetcher.workspace.knowledge
    users: dict[str, str] = {}
    for wheel, inventory in _compiled(wheels, fetcher):
        binaries = list(inventory.binaries)
        own = {name for entry, binary in binaries for name in (entry.name, binary.soname)}
        linked = {
            name
            for entry, binary in binaries
            if not knowledge.has(entry.name, "optional")
            for name in binary.needed
        }
        for package in filter(None, map(knowledge.debian_package_of, sorted(linked - own))):
            users.setdefault(package, wheel.name)
    for package, user in users.items():
        if package not in installed:
            yield Addition(("apt",), package, f"The wheel of {user} links these libraries.")
