"""Reads a project's own lock, and refuses one that is damaged or does not match the project."""

import sys
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version
from uv import find_uv_bin

from cubake import process
from cubake.errors import InputError
from cubake.sources.python.projects.declared import Table, exists, named_as_fault_of
from cubake.sources.python.projects.synced import Markers, SyncedProject
from cubake.sources.python.requirement_lines import RequirementLine
from cubake.terminal import without_credentials
from cubake.text import printable

_REFS = ("rev", "tag", "branch")
_WRITTEN_BY = {
    "uv.lock": "`uv lock`",
    "poetry.lock": "`poetry lock`",
    "pylock.toml": "the tool that wrote it",
}


class Commit(NamedTuple):
    ref: str
    """What was asked for. Empty for the default branch."""
    sha: str


@dataclass(frozen=True)
class OwnLock:
    file: Path
    versions: dict[str, str] = field(default_factory=dict)
    """Of the packages that come from an index, for the board."""
    commits: dict[str, Commit] = field(default_factory=dict)
    names: set[str] = field(default_factory=set)
    """All of its packages, for any machine and from any source."""

    @property
    def is_exact(self) -> bool:
        """Whether `versions` has just the packages of the chosen extras and groups."""
        return self.file.name == "uv.lock"

    def pinned(self, line: RequirementLine) -> RequirementLine:
        """Gives a requirement from git the locked commit."""
        if line.name not in self.commits or _ref_of(line) is None:
            return line
        head, _, address = line.text.partition("git+")
        parts = urlsplit(address)
        path = f"{parts.path.partition('@')[0]}@{self.commits[line.name].sha}"
        return replace(line, text=f"{head}git+{parts._replace(path=path).geturl()}")


def own_lock_file(project: SyncedProject) -> Path | None:
    return next(
        filter(exists, (project.workspace.root.folder / name for name in _WRITTEN_BY)), None
    )


def read_own_lock(project: SyncedProject, markers: Markers) -> OwnLock | None:
    file = own_lock_file(project)
    if not file:
        return None
    lock = OwnLock(file)
    with named_as_fault_of(file, _fix(file)):
        table = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        reader = {"uv.lock": _of_uv, "poetry.lock": _of_poetry, "pylock.toml": _of_pylock}
        found = reader[file.name](lock, table, project, markers)
        # Where markers leave a package several versions, the highest that is allowed counts.
        for name, version in sorted(found, key=lambda pair: _rank(project, *pair)):
            lock.versions[name] = version
    for problem in _mismatches(lock, project):
        raise _outdated(file, problem)
    return lock


def _of_uv(
    lock: OwnLock, table: Table, project: SyncedProject, markers: Markers
) -> Iterator[tuple[str, str]]:
    for package in table["package"]:
        lock.names.add(package["name"])
        if "git" in package["source"]:
            address = urlsplit(package["source"]["git"])
            refs = [value for key, value in parse_qsl(address.query) if key in _REFS]
            lock.commits[package["name"]] = Commit("".join(refs), address.fragment)
    command = [find_uv_bin(), "export", "--frozen", "--offline", "--no-config", "--color=never"]
    command += ["--python", sys.executable, "--no-hashes", "--no-header", "--no-annotate"]
    command += ["--no-emit-local", "--no-default-groups"]
    command += [f"--extra={name}" for name in project.choice.extras]
    command += [f"--group={name}" for name in project.groups]
    result = process.run(command, cwd=project.declared.folder)
    if result.code:
        raise ValueError(result.complaint.replace("error: ", ""))
    for requirement in map(Requirement, result.stdout.splitlines()):
        if not requirement.marker or requirement.marker.evaluate(markers):
            yield from ((requirement.name, pin.version) for pin in requirement.specifier)


def _of_poetry(
    lock: OwnLock, table: Table, project: SyncedProject, markers: Markers
) -> Iterator[tuple[str, str]]:
    if "content-hash" not in table.get("metadata", ()):
        raise ValueError("its end is missing")
    for package in table.get("package", ()):
        name, source = canonicalize_name(package["name"]), package.get("source", {})
        lock.names.add(name)
        written = package.get("markers", {})
        texts = written.values() if isinstance(written, dict) else [written]
        applies = [
            Marker(text).evaluate({**markers, "extra": extra})
            for text in texts
            for extra in ("", *project.choice.extras)
        ]
        # A group that has no marker is not among the markers.
        has_plain_group = isinstance(written, dict) and set(package.get("groups", ())) - {*written}
        if source.get("type") == "git":
            ref = source["reference"].replace("HEAD", "")
            lock.commits[name] = Commit(ref, source["resolved_reference"])
        elif source.get("type", "legacy") == "legacy" and (
            not written or has_plain_group or any(applies)
        ):
            yield name, package["version"]


def _of_pylock(
    lock: OwnLock, table: Table, project: SyncedProject, markers: Markers
) -> Iterator[tuple[str, str]]:
    if not table["lock-version"].startswith("1."):
        raise ValueError(f"its version is {table['lock-version']}, and cubake reads version 1")
    groups = {*project.groups, *table.get("default-groups", ())}
    chosen: dict[str, str | set[str]] = {"extras": set(project.choice.extras), **markers}
    chosen["dependency_groups"] = groups
    for package in table["packages"]:
        name, marker = canonicalize_name(package["name"]), package.get("marker")
        lock.names.add(name)
        if "vcs" in package:
            vcs = package["vcs"]
            lock.commits[name] = Commit(vcs.get("requested-revision", ""), vcs["commit-id"])
        elif not {"directory", "archive"} & set(package) and (
            not marker or Marker(marker).evaluate(chosen, "lock_file")
        ):
            yield name, package["version"]


def _rank(project: SyncedProject, name: str, version: str) -> tuple[bool, Version]:
    return not any(_excluding(project.lines, name, version)), Version(version)


def _excluding(
    lines: Iterable[RequirementLine], name: str, version: str
) -> Iterator[RequirementLine]:
    for line in lines:
        requirement = line.requirement if line.name == name else None
        if requirement and not requirement.specifier.contains(version, prereleases=True):
            yield line


def _mismatches(lock: OwnLock, project: SyncedProject) -> Iterator[str]:
    overridden = {line.name for line in project.overrides}
    lines = [*project.overrides, *(line for line in project.lines if line.name not in overridden)]
    excluded = project.workspace.settings.get("exclude-dependencies", ())
    # The other formats need not hold every extra and group.
    always = {canonicalize_name(Requirement(text).name) for text in project.declared.dependencies}
    for line in lines:
        asks = f"{line.where} asks for {without_credentials(line.text)}"
        version, commit = lock.versions.get(line.name), lock.commits.get(line.name)
        is_required = line in project.lines and not line.is_constraint and line.name not in excluded
        if version and any(_excluding([line], line.name, version)):
            yield f"{asks}, and it has {version}"
        elif commit and _ref_of(line) not in (None, *commit):
            yield f"{asks}, and it has {commit.ref or 'the default branch'}"
        elif is_required and line.name not in lock.names and (lock.is_exact or line.name in always):
            yield f"{asks}, which it lacks"


def _ref_of(line: RequirementLine) -> str | None:
    """None if it is not from git."""
    _, is_git, address = line.text.partition("git+")
    return urlsplit(address).path.partition("@")[2] if is_git else None


def _outdated(file: Path, problem: str) -> InputError:
    return InputError(
        printable(f"This lock does not match its project: {problem}."),
        where=str(file),
        fix=_fix(file),
    )


def _fix(file: Path) -> str:
    return f"Renew it with {_WRITTEN_BY[file.name]}, or remove it to take the newest versions."
