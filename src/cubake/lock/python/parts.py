"""Lists who asks for Python packages in an image, and holds what was chosen for them."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from packaging.utils import canonicalize_name

from cubake.lock.in_checkouts import LinesByRecipe
from cubake.lock.python.moves import Move
from cubake.lock.requirements import own_lines
from cubake.sources import (
    HeldBack,
    Node,
    OwnLock,
    Package,
    Platform,
    RequirementLine,
    RequirementSet,
    Solution,
    Solver,
    SyncedProject,
)
from cubake.spec.manifest import Input
from cubake.spec.stack import Stack


@dataclass(frozen=True)
class Part:
    """One source of a recipe, the `python` key of one image, or the project that it names."""

    layer: str
    request: RequirementSet
    lines: tuple[RequirementLine, ...]
    omit: frozenset[str] = frozenset()
    shared: bool = False
    installed: bool = True
    is_project: bool = False
    with_own_index: frozenset[str] = frozenset()
    """The packages that its request ties to an index."""


class Choice(NamedTuple):
    parts: list[Part]
    solution: Solution
    packages: list[Package]
    files: dict[str, Input]
    held: list[HeldBack]
    """Of the packages that are named anew or have changed, those that are not the newest."""
    explain: Callable[[Iterable[str]], list[HeldBack]]
    """Asks uv the same of any packages."""
    projects: list[SyncedProject]
    locks: list[OwnLock]
    moves: list[Move]
    """The packages that are not in the version of those locks."""
    fits_kernels: set[str | None]
    """The kernels for which the solution is known to hold."""

    def held_among(self, names: Collection[str]) -> list[HeldBack]:
        """Gives those of these packages that are not the newest, and why."""
        rows = {row.name: row for row in self.held if row.name in names}
        rows |= {row.name: row for row in self.explain(set(names) - rows.keys())}
        return [rows[name] for name in self.solution.versions if name in rows]


def parts_of(stack: Stack, in_checkouts: LinesByRecipe, *, loose: bool) -> Iterator[Part]:
    """Recipes come first, so that each finds its own packages in its layer.

    `Projects.among` adds the parts of the projects.
    """
    for layer in stack.recipes:
        is_loose = loose and layer.name in loose_recipes(stack)
        where = f"the recipe {layer.name}"
        for source in layer.recipe.sources:
            if source.pypi:
                texts = (is_loose and source.loose) or (source.pypi,)
                lines = tuple(RequirementLine(text, where) for text in texts)
                omit = frozenset(map(canonicalize_name, source.omit))
                yield Part(layer.name, RequirementSet(texts), lines, omit, source.shared)
        if lines := in_checkouts.get(layer.name, ()):
            yield Part(layer.name, RequirementSet(tuple(line.text for line in lines)), lines)
        if layer.recipe.pins and not is_loose:
            lines = tuple(RequirementLine(text, where) for text in layer.recipe.pins)
            yield Part(layer.name, RequirementSet(layer.recipe.pins), lines, installed=False)
    for name, written in stack.requirements.items():
        asked = written.without_projects
        if request := RequirementSet(asked.packages, asked.files):
            yield Part(name, request, tuple(own_lines(asked)))


def own_parts(stack: Stack, parts: Iterable[Part]) -> list[Part]:
    """The parts that an image.yaml or its project asks for, and no recipe."""
    return [part for part in parts if part.layer in stack.requirements]


def named_packages(stack: Stack, parts: Iterable[Part]) -> set[str]:
    lines = (line for part in own_parts(stack, parts) for line in part.lines)
    return {line.name for line in lines if not line.is_constraint}


def loose_recipes(stack: Stack) -> set[str]:
    """The recipes whose versions may give way to the software above them."""
    return {
        layer.name
        for layer in stack.recipes
        if not layer.chosen and any(source.loose for source in layer.recipe.sources)
    }


def needs_in(
    solution: Solution, parts: list[Part], solver: Solver, platform: Platform
) -> dict[Part, set[str]]:
    """Gives the packages that each part needs, or nothing if only uv can tell what a line means."""
    graph = solution.graph
    lines = {
        part: [line for line in part.lines if line.is_for_uv and not line.is_constraint]
        for part in parts
    }
    if not graph or not all(_is_plain(line) for part in parts for line in lines[part]):
        return {}
    overridden = {*solver.replaced, *(RequirementLine(text, "").name for text in solver.overrides)}

    def roots_of(line: RequirementLine) -> set[Node]:
        name, requirement = line.name, line.requirement
        assert requirement
        if name in overridden:  # An override has a marker and extras of its own.
            return {node for node in graph.direct if node.name == name}
        if requirement.marker and not requirement.marker.evaluate(platform.markers):
            return set()
        extras = [str(canonicalize_name(extra)) for extra in requirement.extras] or [""]
        return {Node(name, extra) for extra in extras} & graph.direct

    roots = {part: {node for line in lines[part] for node in roots_of(line)} for part in parts}
    if set().union(*roots.values()) != graph.direct:
        return {}
    hidden = {*solver.replaced, *solver.given}
    return {part: graph.needed_by(roots[part]) - hidden for part in parts}


def _is_plain(line: RequirementLine) -> bool:
    """uv and `packaging` compare a kernel's release in different ways."""
    return bool(line.requirement) and not line.wheel_file and "platform_release" not in line.text


def request_of(parts: list[Part]) -> RequirementSet:
    """uv settles first what it reads first, so the top layer's requirements go in front."""
    return sum((part.request for part in reversed(parts)), RequirementSet())
