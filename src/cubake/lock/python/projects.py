"""Gives the solver what an image's Python projects ask for, with their settings and own locks.

uv never sees a project's folder, where it would run build back ends. It gets the requirements as
lines, and small stand-ins for the tables that only a pyproject.toml can hold.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import tomli_w

from cubake.lock.python.parts import Part
from cubake.lock.requirements import board_platform, synced_projects
from cubake.sources import (
    AskBackEnd,
    OwnLock,
    ProjectIndex,
    RequirementLine,
    RequirementSet,
    Solver,
    SyncedProject,
    read_own_lock,
)
from cubake.spec.layer import PYPROJECT
from cubake.spec.stack import Stack

_SETTINGS = (
    "allow-insecure-host",
    "dependency-metadata",
    "exclude-dependencies",
    "exclude-newer",
    "exclude-newer-package",
    "index-strategy",
    "native-tls",
    "no-index",
    "prerelease",
    "prerelease-package",
    "resolution",
    "system-certs",
)
"""Those that uv is given as they are. Others say where to write, how to build or what to run."""


class Projects:
    def __init__(
        self,
        stack: Stack,
        indexes: Iterable[ProjectIndex],
        scratch: Path,
        ask_back_end: AskBackEnd,
    ) -> None:
        """`indexes` are those of the projects, with their mirrors and logins."""
        self._stack = stack
        self._indexes = list(indexes)
        self._scratch = scratch
        self.synced: list[SyncedProject] = []
        self.locks: list[OwnLock] = []
        self.parts: list[Part] = []
        self.overrides: list[RequirementLine] = []
        python = stack.image.python
        # The image's own word counts for more than the project's.
        self._overridden = {RequirementLine(text, "").name for text in python.overrides}
        decided = {*self._overridden, *python.replace, *python.omit}
        for layer, project in synced_projects(stack, ask_back_end):
            lock = read_own_lock(project, board_platform(stack).markers)
            pinned = lock.pinned if lock else lambda line: line
            self.synced.append(project)
            self.locks += [lock] if lock else []
            self.parts.append(self._part(layer, project, list(map(pinned, project.lines))))
            self.overrides += (pinned(one) for one in project.overrides if one.name not in decided)

    @property
    def locked(self) -> dict[str, str]:
        return {name: version for lock in self.locks for name, version in lock.versions.items()}

    def with_back_ends(self) -> Iterator[tuple[str, Path]]:
        """The layer and folder of each project whose tools only its back end can tell."""
        for project in self.synced:
            folder = project.declared.folder
            if "dependencies" in project.read[folder].dynamic:
                own = (layer for layer in self._stack.own if layer.where == project.choice.where)
                yield from ((layer.name, folder) for layer in own if layer.is_users_code)

    def among(self, parts: Iterable[Part]) -> list[Part]:
        """Puts each project after the other requirements of its layer."""
        order = [layer.name for layer in self._stack.layers]
        recipes = {layer.name for layer in self._stack.recipes}
        return sorted(
            [*parts, *self.parts],
            key=lambda part: -1 if part.layer in recipes else order.index(part.layer),
        )

    def configured(self, solver: Solver) -> Solver:
        if not self.synced:
            return solver
        settings: dict[str, Any] = {}
        for key, value in self._settings():
            settings[key] = settings.get(key, []) + value if isinstance(value, list) else value
        overrides = (*solver.overrides, *(line.text for line in self.overrides))
        folder = self._written({"tool": {"uv": settings}}).parent
        return replace(solver, settings=folder, overrides=overrides)

    def _settings(self) -> Iterator[tuple[str, object]]:
        pages = [index.url for index in self._indexes if index.is_flat and not index.explicit]
        # uv unties an overridden package from its index. Its page there is then an index of one.
        overridden = {line.name for line in self.overrides} | self._overridden
        pages += (
            index.url if index.is_flat else f"{index.url.rstrip('/')}/{name}/"
            for index in self._indexes
            for name in index.packages
            if name in overridden
        )
        yield "index", [{"url": url, "format": "flat"} for url in pages]
        for project in self.synced:
            written = project.workspace.settings
            yield from ((key, written[key]) for key in _SETTINGS if key in written)
            scoped = [one for one in written.get("override-dependencies", ()) if one != str(one)]
            yield "override-dependencies", scoped
            # A package that requires the project gets the project, and no release of it.
            yield "exclude-dependencies", [project.declared.name] if project.declared.name else []

    def _part(self, layer: str, project: SyncedProject, lines: list[RequirementLine]) -> Part:
        constraints = tuple(line.text for line in lines if line.is_constraint)
        required = [line for line in lines if not line.is_constraint]
        request = RequirementSet(tuple(line.text for line in required), constraints=constraints)
        own = {name for index in project.indexes for name in index.packages}
        sourced = [line for line in required if line.name in own]
        if sourced:
            request = replace(request, files=(self._with_sources(sourced),))
        return Part(layer, request, tuple(lines), with_own_index=frozenset(own), is_project=True)

    def _with_sources(self, lines: list[RequirementLine]) -> Path:
        """Only a project can tie a package to one index."""
        names = {line.name for line in lines}
        indexes = []
        sources: dict[str, object] = {}
        for number, index in enumerate(self._indexes):
            name, form = f"index-{number}", "flat" if index.is_flat else "simple"
            indexes.append({"name": name, "url": index.url, "format": form, "explicit": True})
            sources |= {package: {"index": name} for package in names & set(index.packages)}
        project = {
            "name": "the-project",
            "version": "0",
            "dependencies": [one.text for one in lines],
        }
        return self._written(
            {"project": project, "tool": {"uv": {"index": indexes, "sources": sources}}}
        )

    def _written(self, tables: dict[str, Any]) -> Path:
        path = Path(mkdtemp(dir=self._scratch), PYPROJECT)
        path.write_text(tomli_w.dumps(tables), encoding="utf-8")
        return path
