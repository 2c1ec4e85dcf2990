"""Finds a project's workspace, and the settings that uv would take in its folder."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cubake.sources.python.projects.declared import (
    Declared,
    Table,
    exists,
    named_as_fault_of,
    read_declared,
    tables_in,
)
from cubake.spec.layer import PYPROJECT, read_pyproject


@dataclass(frozen=True)
class UvWorkspace:
    """A project that is in none is a workspace by itself."""

    root: Declared
    folders: tuple[Path, ...]

    @classmethod
    def of(cls, project: Declared) -> "UvWorkspace":
        for folder in (project.folder, *project.folder.parents):
            table = tables_in(folder)
            with named_as_fault_of(folder / PYPROJECT):
                listed = table.get("tool", {}).get("uv", {}).get("workspace")
                folders = (folder, *_members(folder, listed or {}))
            if listed is not None and project.folder in folders:
                return cls(read_declared(folder), folders)
            if table and folder != project.folder:
                break
        return cls(project, (project.folder,))

    @cached_property
    def members(self) -> dict[str, Path]:
        return {read_declared(folder).name: folder for folder in self.folders}

    @cached_property
    def settings(self) -> Table:
        """A uv.toml wins over the table beside it."""
        file = self.root.folder / "uv.toml"
        return {**self.root.for_uv, **(read_pyproject(file) if exists(file) else {})}


def _members(root: Path, listed: Table) -> list[Path]:
    def matched(key: str) -> set[Path]:
        patterns = (pattern for pattern in listed.get(key, ()) if Path(pattern).parts)
        return {path.resolve() for pattern in patterns for path in root.glob(pattern)}

    folders = sorted(matched("members") - matched("exclude"))
    return [folder for folder in folders if exists(folder / PYPROJECT)]
