"""Finds the Debian packages behind the libraries that an image's own wheels link."""

from collections.abc import Collection, Iterable, Iterator

from cubake.inventory.read import read_path
from cubake.sources import Fetcher
from cubake.spec.image_edits import Addition
from cubake.spec.manifest import Input

_LARGEST = 100_000_000
"""A larger wheel is not downloaded for this. The build's audit names what that one lacks."""


def apt_for(
    wheels: Iterable[Input], installed: Collection[str], fetcher: Fetcher
) -> Iterator[Addition]:
    store, knowledge = fetcher.store, fetcher.workspace.knowledge
    compiled = [
        wheel
        for wheel in wheels
        if wheel.kind == "wheel" and not wheel.file.endswith("-any.whl") and wheel.size <= _LARGEST
        if not knowledge.package_has(wheel.name, "is-cuda")
    ]
    fetcher.fetch(compiled)
    users: dict[str, str] = {}
    for wheel in compiled:
        binaries = list(read_path(store.blob(wheel.sha256), store, target=wheel.file).binaries)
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
