"""Resolves what `build.python` needs: an interpreter and the build requirements, for each CPU."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from cubake.errors import InputError
from cubake.sources import Fetcher, Platform, conda
from cubake.spec.layer import StackComponent
from cubake.spec.manifest import Input
from cubake.spec.reading.model import ARCHES, Arch
from cubake.spec.stack import Stack
from cubake.spec.wheel import with_replacements
from cubake.terminal import warn

_HOW = "with `cubake wheel --with`, or in YAML under `requires`"
LockedByMachine = Mapping[str, tuple[Input, ...]]


def requirements_of(layer: StackComponent, declared: tuple[str, ...] = ()) -> list[str]:
    """`declared` are the project's own, which those of the recipe replace."""
    assert layer.python and layer.recipe.build.python
    own = (source.pypi for source in layer.python.recipe.sources if source.pypi)
    return [*with_replacements(declared, layer.recipe.build.python.requires), *own]


def spec_of(stack: Stack) -> list[object]:
    """Lists what makes the locked build requirements stale when it changes."""
    return [
        (layer.name, layer.python.options, conda_pins(layer.python), requirements_of(layer))
        for layer in stack.recipes
        if layer.python
    ]


def is_listed(package: str, python: StackComponent, option: str) -> bool:
    patterns = python.options[option]
    assert isinstance(patterns, tuple)
    return any(fnmatchcase(package, pattern) for pattern in patterns)


def resolve_build_python(
    layer: StackComponent,
    board_arch: Arch,
    fetcher: Fetcher,
    in_image: Iterable[Input],
    previous: LockedByMachine,
    declared: tuple[str, ...],
    of_base: Mapping[str, str],
) -> dict[str, tuple[Input, ...]]:
    """Returns the files for each CPU. Those for the board's CPU are also the ones to link.

    A package that is `in_image` is taken in that version, unless the requirements forbid it. So is
    one `of_base`, a foreign base's, for which the index's release of that number stands in.
    `declared` are the build requirements of a package's own source.
    """
    python, index = layer.python, fetcher.index
    assert python
    requirements = requirements_of(layer, declared)
    if remote := [text for text in requirements if Requirement(text).url]:
        raise InputError(
            f"The build requirement {remote[0]} is an address, which cannot be locked.",
            fix=f"Name a version of {Requirement(remote[0]).name} {_HOW}.",
        )
    named = {canonicalize_name(Requirement(text).name) for text in requirements}
    shipped = {file.name: file for file in in_image if file.kind == "wheel"}
    for name, version in of_base.items():
        release = nearest_release(version)
        shipped[name] = Input(kind="wheel", name=name, version=release, file="", size=0, sha256="")
    known = (*previous.get(board_arch, ()), *shipped.values())
    preferred = list({file.name: file for file in known if file.kind == "wheel"}.values())
    pins: list[str] = []
    locked = {}
    for arch in sorted(ARCHES, key=lambda arch: arch != board_arch):
        platform = Platform(arch, python.system.python, python.system.glibc)
        try:
            # What runs the build must be of the same version as what is linked.
            pins = pins or index.pins(requirements, platform, preferred)
            wheels = index.wheels(requirements, platform, pins)
        except InputError as error:
            raise InputError(
                f"The build of {layer.name} has no tools for {arch}. {error.what}",
                fix="Each build requirement needs a wheel for x86_64 and for aarch64. Replace the "
                f"requirement {_HOW}.",
            ) from None
        wheels = [
            wheel
            for wheel in wheels
            if wheel.name in named or not is_listed(wheel.name, python, "unused")
            if arch == board_arch or not is_listed(wheel.name, python, "link_only")
        ]
        kept = {f"{file.name}=={file.version}": file for file in previous.get(arch, ())}
        if absent := [pin for pin in conda_pins(python) if pin not in kept]:
            found = conda.resolve_all(absent, arch, fetcher.mirrors, fetcher.store)
            kept |= zip(absent, found, strict=True)
        locked[str(arch)] = (*(kept[pin] for pin in conda_pins(python)), *wheels)
    for file in (file for file in locked[board_arch] if file.name in named & set(shipped)):
        if file.version != shipped[file.name].version and not file.file.endswith("-any.whl"):
            warn(
                f"{layer.name} is built against {file.name} {file.version}, and the image has "
                f"{shipped[file.name].version}. To change that, name the version under `requires`."
            )
    return locked


def nearest_release(version: str) -> str:
    """NGC's torch, for one, is a build from between two releases, such as 2.10.0a0+b4e4ee8."""
    parsed = Version(version)
    return parsed.base_version if parsed.local else version


def conda_pins(python: StackComponent) -> list[str]:
    return [source.conda for source in python.recipe.sources if source.conda]
