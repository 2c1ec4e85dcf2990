"""Resolves a set of requirements for a board, and finds the packages that need a build."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from packaging.utils import canonicalize_name

from cubake.audit.rules import (
    cpu_feature,
    cpu_only_build,
    gpu_code,
    page_size,
    ptx_version,
    symbol_version,
    undefined_symbol,
)
from cubake.audit.run import audit
from cubake.inventory.model import Inventory
from cubake.lock import LoneSet
from cubake.sources import Indexes, Platform
from cubake.spec.board import Board
from cubake.spec.knowledge import Knowledge
from cubake.spec.manifest import Input
from cubake.terminal import warn
from cubake.text import printable
from cubake.wheel.index.record import IndexedWheel, WheelSelection

_CURED_BY_A_BUILD = {
    rule.NAME
    for rule in (
        cpu_feature,
        cpu_only_build,
        gpu_code,
        page_size,
        ptx_version,
        symbol_version,
        undefined_symbol,
    )
}


@dataclass(frozen=True)
class NeededWheel:
    source: Input
    reason: str


@dataclass(frozen=True)
class SetNeeds:
    board: Board
    platform: Platform
    indexes: Indexes
    needed: Sequence[NeededWheel]
    """Each comes after those that it requires."""
    fitting: tuple[Input, ...]
    """The wheels that the indexes have."""
    bound_to: dict[str, str]
    """The set's version of each package that binds extensions to it."""

    def is_met_by(self, wheel: IndexedWheel, source: Input) -> bool:
        bound = wheel.bound_to.items()
        return (
            (wheel.board, wheel.source_sha256) == (self.board.name, source.sha256)
            and wheel.name == source.name
            and self.platform.takes(wheel.file)
            and all(self.bound_to.get(name, version) == version for name, version in bound)
        )

    def selection(self, *wheels: IndexedWheel) -> WheelSelection:
        return WheelSelection(
            board=self.board.name,
            python=self.platform.python,
            bound_to=self.bound_to,
            wheels={wheel.name: wheel.file for wheel in wheels},
        )


def binding_packages(knowledge: Knowledge) -> set[str]:
    """An extension gets their libraries at run time, and so works with only one version."""
    return {known.package for known in knowledge.own_libraries}


def needs_of(chosen: LoneSet, board: Board, knowledge: Knowledge) -> SetNeeds:
    files, index = chosen.choice.files, chosen.fetcher.index
    needed = {
        name: NeededWheel(file, f"it has no wheel for {board.name}")
        for name, file in files.items()
        if file.kind != "wheel"
    }
    unfit = dict(_unfit(chosen.inventory(), board, knowledge))
    reasons = dict.fromkeys(_asked_from_source(chosen), "--no-binary names it") | unfit
    packages = {package.name: package for package in chosen.choice.packages}
    for name in sorted(reasons.keys() & files.keys() - needed.keys()):
        version = files[name].version
        not_built = f"{name} {version} is not built, although {reasons[name]}"
        # An sdist of that name from another place may be somebody else's code.
        if packages[name].by_address:
            warn(f"{not_built}: it is named by a wheel's address. Name its source or its version.")
            continue
        sdist = index.sdist_of(name, version)
        if not sdist:
            warn(f"{not_built}: it has no sdist.")
            continue
        if urlsplit(index.address(sdist)).netloc != urlsplit(packages[name].wheels[0].url).netloc:
            warn(f"{not_built}: its sdist lies elsewhere than its wheel. Name its source.")
            continue
        needed[name] = NeededWheel(chosen.fetcher.sized(sdist), reasons[name])
    order = _dependencies_first(sorted(files), chosen.choice.solution.dependents)
    binding = sorted(binding_packages(knowledge) & files.keys())
    return SetNeeds(
        board,
        chosen.platform,
        index.own,
        [needed[name] for name in order if name in needed],
        tuple(file for name, file in files.items() if name not in needed),
        {name: files[name].version for name in binding},
    )


def _asked_from_source(chosen: LoneSet) -> set[str]:
    values = (line.value_of("--no-binary") for line in chosen.lines if line.asks_for_source)
    names = {canonicalize_name(name) for value in values for name in value.split(",")}
    return set(chosen.choice.files) if ":all:" in names else set(names)


def _unfit(wheels: Inventory, board: Board, knowledge: Knowledge) -> Iterator[tuple[str, str]]:
    """Gives each package whose wheel would install and then not serve, and why."""
    with_gpu_code = {
        package.canonical_name
        for entry, binary in wheels.binaries
        if binary.gpu_code
        for package in wheels.distributions_of(entry.path)
    }
    for package in wheels.distributions:
        known = knowledge.builds_of(package.canonical_name, package.version)
        if any(entry.gpu for entry in known) and package.canonical_name not in with_gpu_code:
            yield package.canonical_name, "its wheel has no compiled kernels"
    for finding in audit(wheels, board, knowledge=knowledge).findings:
        if finding.severity == "error" and finding.rule in _CURED_BY_A_BUILD:
            for title in finding.packages:
                name = printable(canonicalize_name(title.partition(" ")[0]))
                yield name, f"its wheel fails the audit for {board.name} ({finding.rule})"


def _dependencies_first(names: list[str], dependents: Mapping[str, list[str]]) -> list[str]:
    """Unlike graphlib, this also orders packages that require each other."""
    seen: set[str] = set()

    def after_its_dependencies(name: str) -> Iterator[str]:
        if name not in seen:
            seen.add(name)
            for other in (other for other in names if name in dependents.get(other, ())):
                yield from after_its_dependencies(other)
            yield name

    return [found for name in names for found in after_its_dependencies(name)]
