"""Collects what an image needs from package indexes. A lock is stale when this changes."""

from dataclasses import dataclass

from packaging.version import Version

from cubake.sources.debian import PackageSet
from cubake.sources.pypi import Platform
from cubake.spec.model import ARCHES, DEBIAN_ARCH, Arch
from cubake.spec.source import Source
from cubake.spec.stack import Stack, StackComponent

BOARD = "board"
_PYTHON_ON_WINDOWS = "3.12"


@dataclass(frozen=True)
class RequirementGroup:
    """A set of recipes whose wheels are resolved together, for one machine."""

    machine: str
    """The machine that the files are for: `board`, or a builder's architecture."""
    platform: Platform
    sources: dict[str, tuple[Source, ...]]
    """The sources by recipe, from the bottom layer up. A dependency that several recipes share goes
    into the first one that asks for it.
    """
    pins: tuple[str, ...]


def groups_of(stack: Stack) -> list[RequirementGroup]:
    on_board = _board_platform(stack)
    groups = [_requirement_group(BOARD, on_board, stack.layers)]
    for toolchain in stack.toolchains.values():
        groups.append(_requirement_group(BOARD, on_board, (toolchain,)))
        system = toolchain.system
        for arch in ARCHES:
            groups.append(
                _requirement_group(arch, Platform(arch, system.python, system.glibc), (toolchain,))
            )
    return groups


def _board_platform(stack: Stack) -> Platform:
    board = stack.board
    if not board.os.glibc:
        return Platform(board.cpu.arch, _PYTHON_ON_WINDOWS, None)
    # Wheels must also load on the board's own OS, because a bundle uses the layers without a base.
    glibc = min(stack.base.system.glibc, board.os.glibc, key=Version)
    return Platform(board.cpu.arch, stack.base.system.python, glibc)


def _requirement_group(
    machine: str, platform: Platform, components: tuple[StackComponent, ...]
) -> RequirementGroup:
    sources = {
        component.name: tuple(
            source
            for source in component.recipe.sources
            if not (source.debian or source.path)
            and (source.runs_on == "board") == (machine == BOARD)
        )
        for component in components
    }
    pins = tuple(pin for component in components for pin in component.recipe.pins)
    return RequirementGroup(
        machine,
        platform,
        {name: recipe_sources for name, recipe_sources in sources.items() if recipe_sources},
        pins,
    )


def base_set(stack: Stack) -> PackageSet:
    system = stack.base.debian
    return PackageSet(system.suite, stack.board.debian_arch, tuple(sorted(set(system.packages))))


def builder_set(stack: Stack, layer: StackComponent, builder: Arch) -> PackageSet:
    system = stack.toolchain_of(layer).debian
    packages = {*system.packages, *layer.recipe.build.packages}
    return PackageSet(system.suite, DEBIAN_ARCH[builder], tuple(sorted(packages)))


def source_set(stack: Stack, package: str) -> PackageSet:
    return PackageSet(stack.base.debian.suite, stack.board.debian_arch, (package,), system=False)


def debian_sets_of(stack: Stack) -> list[PackageSet]:
    sets = [base_set(stack)] if stack.base.recipe.debian else []
    for component in (*stack.layers, *stack.toolchains.values()):
        sets += [
            source_set(stack, source.debian) for source in component.recipe.sources if source.debian
        ]
        if component.recipe.build.toolchain:
            sets += [builder_set(stack, component, arch) for arch in ARCHES]
    return list(dict.fromkeys(sets))
