"""Tells what a lock must record of a project, so that a change of the project makes it stale."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from cubake.sources.python.projects.declared import (
    BUILD_FILES,
    REQUIRING,
    Declared,
    exists,
    named_as_fault_of,
    tables_in,
)
from cubake.sources.python.projects.own_lock import own_lock_file
from cubake.sources.python.projects.synced import SyncedProject
from cubake.sources.python.requirement_lines import RequirementLine
from cubake.spec.layer import PYPROJECT, ProjectChoice
from cubake.spec.reading.yaml_reader import read_text
from cubake.store import fingerprint


def written_lines(choice: ProjectChoice) -> Iterator[RequirementLine]:
    """What a lock's `spec` hashes. Any other text here would make the locks of users stale."""
    table, file = tables_in(choice.folder), choice.folder / PYPROJECT
    with named_as_fault_of(file):
        project, for_uv = table.get("project", {}), table.get("tool", {}).get("uv", {})
        texts = list(map(str, project.get("dependencies", ())))
        texts += (f"--project-index {index.get('url', '')}" for index in for_uv.get("index", ()))
        settings = [project.get("requires-python"), for_uv]
    texts.append(f"--settings {json.dumps(settings, default=str)}")
    texts += (f"--extra {name}" for name in sorted(choice.extras))
    texts += (f"--group {name}" for name in sorted(choice.groups))
    texts += [] if choice.default_groups else ["--no-default-groups"]
    return (RequirementLine(text, str(file)) for text in texts)


def project_state(project: SyncedProject) -> str:
    """A hash of all else that can change what it requires. It depends on no path or line ending."""
    lock, root = own_lock_file(project), project.workspace.root.folder
    files = [*filter(exists, [root / "uv.toml"]), *([lock] if lock else [])]
    texts = [file.read_text(encoding="utf-8-sig", errors="replace") for file in files]
    return fingerprint(list(map(_state_of, project.read.values())), texts)


def _state_of(declared: Declared) -> object:
    table = tables_in(declared.folder)
    tool = table.get("tool", {})
    project = [table.get("project", {}).get(key) for key in (*REQUIRING, "requires-python")]
    poetry = {key: value for key, value in tool.get("poetry", {}).items() if key != "version"}
    tables = [project, table.get("dependency-groups"), tool.get("uv"), poetry]
    files = _read_by_back_end(declared.folder) if declared.dynamic else ()
    return json.dumps(tables, default=str), [read_text(file).splitlines() for file in files]


def _read_by_back_end(folder: Path) -> list[Path]:
    """The build's own files, and the lists that they name or that have the usual names."""
    own = list(filter(exists, (folder / name for name in BUILD_FILES)))
    named = re.findall(r"\w[\w./-]*\.(?:txt|in)\b", "\n".join(map(read_text, own)))
    usual = (*folder.glob("*requirements*.txt"), *folder.glob("requirements/*.txt"))
    return [*own, *filter(exists, sorted({*usual, *(folder / name for name in named)}))]
