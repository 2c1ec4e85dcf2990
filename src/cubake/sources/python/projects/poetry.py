"""Turns Poetry's tables into those that uv reads. Poetry's own back end does the reading."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from poetry.core.packages.dependency import Dependency

_OWN_TABLES = {"dependencies", "dev-dependencies", "group", "source", "name", "package-mode"}


def uses_poetry(table: Mapping[str, Any]) -> bool:
    return bool(_OWN_TABLES & set(table.get("tool", {}).get("poetry", ())))


def as_uv_tables(folder: Path, written: Mapping[str, Any]) -> dict[str, Any]:
    from poetry.core.factory import Factory
    from poetry.core.version.helpers import format_python_constraint

    package, tool = Factory().create_poetry(folder).package, written["tool"]
    names = package.dependency_group_names(include_optional=True) - {"main"}
    groups = {name: package.dependency_group(name).dependencies for name in sorted(names)}
    # Poetry names the usual index by leaving out the address.
    indexes = [source for source in tool["poetry"].get("source", ()) if "url" in source]
    known = {source["name"] for source in indexes}
    own = {
        "sources": {
            dependency.name: {"index": dependency.source_name}
            for dependency in package.all_requires
            if dependency.source_name in known
        },
        "index": [
            {"name": source["name"], "url": source["url"], "explicit": not _is_searched(source)}
            for source in indexes
        ],
        # To `uv sync`, only the standard table has a default group.
        "default-groups": [name for name in written.get("dependency-groups", ()) if name == "dev"],
    }
    python = package.python_constraint
    project = {
        "name": package.name,
        "requires-python": written.get("project", {}).get("requires-python")
        or ("" if python.is_any() else format_python_constraint(python)),
        "dependencies": _texts(one for one in package.requires if not one.is_optional()),
        "optional-dependencies": {name: _texts(some) for name, some in package.extras.items()},
    }
    return {
        "project": project,
        "dependency-groups": {name: _texts(some) for name, some in groups.items()},
        "tool": {"uv": own | tool.get("uv", {})},
    }


def _is_searched(source: Mapping[str, Any]) -> bool:
    """uv would search a supplemental index first, and so take every package that it has."""
    is_later = source.get("secondary") or source.get("priority") in ("supplemental", "secondary")
    return not is_later and source.get("priority") != "explicit"


def _texts(dependencies: Iterable["Dependency"]) -> list[str]:
    return [dependency.to_pep_508() for dependency in dependencies]
