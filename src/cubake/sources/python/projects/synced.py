"""Lists what `uv sync` would ask for in a project, on one machine.

uv itself cannot be asked: it resolves a project for every platform and extra at once, needs all
of its indexes for that, and runs build back ends on this machine.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from cubake.errors import InputError, suggest
from cubake.sources.python.projects.declared import (
    Declared,
    Table,
    named_as_fault_of,
    read_declared,
)
from cubake.sources.python.projects.workspace import UvWorkspace
from cubake.sources.python.requirement_lines import RequirementLine
from cubake.spec.layer import ProjectChoice
from cubake.spec.reading.yaml_reader import read_text
from cubake.terminal import without_credentials
from cubake.text import listed, printable

Markers = Mapping[str, str]
AskBackEnd = Callable[[Path], str]
"""Gives the METADATA of the project in a folder."""


@dataclass(frozen=True)
class ProjectIndex:
    name: str
    url: str
    explicit: bool = False
    """Whether it is only for its `packages`."""
    packages: tuple[str, ...] = ()
    """The packages that `tool.uv.sources` takes from it."""
    is_flat: bool = False
    is_default: bool = False


@dataclass
class SyncedProject:
    choice: ProjectChoice
    declared: Declared
    workspace: UvWorkspace
    groups: tuple[str, ...]
    """Those that are asked for, and the default ones."""
    lines: list[RequirementLine] = field(default_factory=list)
    """Its requirements and constraints, and those of the folders that it requires. They have no
    markers, and one with a source other than an index reads NAME @ ADDRESS.
    """
    overrides: list[RequirementLine] = field(default_factory=list)
    indexes: list[ProjectIndex] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    read: dict[Path, Declared] = field(default_factory=dict)
    """Each folder that was read, as it is written."""


def read_synced(
    choice: ProjectChoice,
    markers: Markers,
    omitted_indexes: Collection[str] = (),
    ask_back_end: AskBackEnd | None = None,
) -> SyncedProject:
    """Without `ask_back_end`, what only a back end can tell is left out."""
    declared = read_declared(choice.folder.resolve(), choice.where)
    workspace = UvWorkspace.of(declared)
    with named_as_fault_of(declared.file):
        synced = SyncedProject(choice, declared, workspace, _groups(choice, declared, workspace))
        _Reader(synced, markers, omitted_indexes, ask_back_end).read()
    return synced


def groups_taken(choice: ProjectChoice) -> tuple[str, ...]:
    declared = read_declared(choice.folder.resolve(), choice.where)
    with named_as_fault_of(declared.file):
        return _groups(choice, declared, UvWorkspace.of(declared))


def _groups(choice: ProjectChoice, declared: Declared, workspace: UvWorkspace) -> tuple[str, ...]:
    known = {*declared.groups, *workspace.root.groups}
    _require_known("dependency group", choice.groups, known, declared, choice)
    default = declared.for_uv.get("default-groups", {"dev"} & set(declared.groups))
    default = declared.groups if default == "all" else list(map(canonicalize_name, default))
    _require_known("dependency group", default, known, declared, replace(choice, where=""))
    asked = {("group", name) for name in choice.groups} | {("extra", one) for one in choice.extras}
    displaced = set()
    for written in workspace.settings.get("conflicts", ()):
        own = (item for item in written if item.get("package", declared.name) == declared.name)
        items = {
            (kind, canonicalize_name(item[kind]))
            for item in own
            for kind in ("extra", "group")
            if kind in item
        }
        if len(both := sorted(items & asked)) > 1:
            raise InputError(
                f"{declared.file} says that {listed(f'the {kind} {name}' for kind, name in both)} "
                "exclude each other.",
                where=choice.where,
                fix="Choose one of them.",
            )
        displaced |= items if both else set()
    kept = (name for name in default if choice.default_groups and ("group", name) not in displaced)
    return tuple(dict.fromkeys([*choice.groups, *kept]))


def _require_known(
    kind: str,
    names: Collection[str],
    known: Collection[str],
    declared: Declared,
    choice: ProjectChoice,
) -> None:
    for name in (name for name in names if name not in known):
        raise InputError(
            printable(f"{declared.file} has no {kind} named '{name}'."),
            where=choice.where,
            fix=printable(suggest(name, known)),
        )


@dataclass
class _Reader:
    synced: SyncedProject
    markers: Markers
    omitted_indexes: Collection[str]
    ask_back_end: AskBackEnd | None
    _done: set[tuple[Path, str]] = field(default_factory=set)

    def read(self) -> None:
        synced, workspace = self.synced, self.synced.workspace
        root, choice = workspace.root, synced.choice
        synced.read[root.folder] = root
        for folder, table in _index_tables(synced.declared, workspace):
            self._add_index(table, folder)
        links = workspace.settings.get("find-links", ())
        kept = (link for link in links if link.rstrip("/") not in self.omitted_indexes)
        synced.links += (_address(link, root.folder) for link in kept)
        project = synced.declared = self._complete(synced.declared, choice.extras)
        if "optional-dependencies" not in project.dynamic:
            _require_known("extra", choice.extras, project.extras, project, choice)
        self._add_project(project, choice.extras)
        if not project.name:
            # A workspace whose root is no project stands for all its members.
            for name in filter(None, workspace.members):
                self._add(Requirement(name), str(root.file), project, {"workspace": True})
        for group in synced.groups:
            owner = project if group in project.groups else root
            self._add_all(owner.groups[group], owner, group=group)
        for line in self._of_settings("constraint-dependencies"):
            synced.lines.append(replace(line, is_constraint=True))
        synced.overrides += self._of_settings("override-dependencies")

    def _complete(self, declared: Declared, extras: Collection[str]) -> Declared:
        self.synced.read[declared.folder] = declared
        is_needed = "dependencies" in declared.dynamic or (declared.dynamic and extras)
        if is_needed and self.ask_back_end:
            return declared.with_metadata(self.ask_back_end(declared.folder))
        return declared

    def _add_project(self, project: Declared, extras: Collection[str]) -> None:
        if "dependencies" in project.dynamic:
            # Its requirements are not known yet, and any of these may be among them.
            for name in project.for_uv.get("sources", ()):
                self._source_of(canonicalize_name(name), project, "", "")
        for extra in ("", *sorted(extras)):
            if (project.folder, extra) not in self._done:
                self._done.add((project.folder, extra))
                texts = (*project.dependencies, *project.extras.get(extra, ()))
                self._add_all(texts, project, extra=extra)

    def _add_all(
        self, texts: Collection[str], owner: Declared, *, extra: str = "", group: str = ""
    ) -> None:
        for requirement, where in self._applying(texts, owner, extra):
            name = canonicalize_name(requirement.name)
            if name == owner.name:
                self._add_project(owner, set(map(canonicalize_name, requirement.extras)))
            else:
                self._add(requirement, where, owner, self._source_of(name, owner, extra, group))

    def _applying(
        self, texts: Collection[str], owner: Declared, extra: str = ""
    ) -> Iterator[tuple[Requirement, str]]:
        written = read_text(owner.file)
        for text in texts:
            try:
                requirement = Requirement(text)
            except InvalidRequirement:
                raise InputError(
                    printable(f"'{without_credentials(text)}' is not a requirement."),
                    where=_where(owner.file, written, text),
                    fix="Write it as name>=1.0.",
                ) from None
            marker, requirement.marker = requirement.marker, None
            if not marker or marker.evaluate({**self.markers, "extra": extra}):
                yield requirement, _where(owner.file, written, text, requirement.name)

    def _add(self, requirement: Requirement, where: str, owner: Declared, source: Table) -> None:
        requirement = self._from_source(requirement, where, owner, source)
        folder = _folder_of(requirement.url or "")
        is_installed = True
        if folder:
            extras = set(map(canonicalize_name, requirement.extras))
            is_own = folder == self.synced.declared.folder
            other = self.synced.declared if is_own else read_declared(folder, where)
            self._add_project(other if is_own else self._complete(other, extras), extras)
            is_installed = not is_own and source.get("package", other.for_uv.get("package", True))
        line = RequirementLine(str(requirement), where)
        if is_installed and line not in self.synced.lines:
            self.synced.lines.append(line)

    def _from_source(
        self, requirement: Requirement, where: str, owner: Declared, source: Table
    ) -> Requirement:
        name = canonicalize_name(requirement.name)
        if source.get("workspace"):
            members = self._workspace_of(owner).members
            if name not in members:
                raise InputError(
                    f"The workspace has no member named {name}.",
                    where=where,
                    fix="Add its folder to `tool.uv.workspace.members`.",
                )
            address = members[name].as_uri()
        elif "path" in source:
            address = Path(source["path"]).resolve().as_uri()
        elif "git" in source:
            ref = source.get("rev") or source.get("tag") or source.get("branch")
            address = "git+" + source["git"].removeprefix("git+") + (f"@{ref}" if ref else "")
        else:
            address = source.get("url", "")
        if not address:
            return requirement
        if "subdirectory" in source:
            address += f"#subdirectory={source['subdirectory']}"
        extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
        return Requirement(f"{name}{extras} @ {address}")

    def _workspace_of(self, project: Declared) -> UvWorkspace:
        own = self.synced.workspace
        return own if project.folder in own.folders else UvWorkspace.of(project)

    def _source_of(self, name: str, owner: Declared, extra: str, group: str) -> Table:
        """Gives the source that applies, and notes the package under its index, if it is one."""
        workspace = self._workspace_of(owner)
        if self.synced.workspace.settings.get("no-sources"):
            return {}
        for project in (owner, workspace.root):
            written = project.for_uv.get("sources", {})
            given = next((written[key] for key in written if canonicalize_name(key) == name), None)
            if given is None:
                continue
            for source in given if isinstance(given, list) else [given]:
                if self._applies(source, extra, group):
                    if "index" in source:
                        self._take_from(source["index"], name, project, workspace)
                    path = {"path": project.folder / source["path"]} if "path" in source else {}
                    return {**source, **path}
            break
        return {}

    def _applies(self, source: Table, extra: str, group: str) -> bool:
        if "marker" in source and not Marker(source["marker"]).evaluate(
            {**self.markers, "extra": extra}
        ):
            return False
        ties = (("extra", extra), ("group", group))
        return all(canonicalize_name(source.get(key, now)) == now for key, now in ties)

    def _take_from(self, name: str, package: str, owner: Declared, workspace: UvWorkspace) -> None:
        for folder, table in _index_tables(owner, workspace):
            if table.get("name") == name:
                self._add_index({**table, "explicit": True}, folder, package)
                return
        raise InputError(
            printable(f"The source of {package} is the index '{name}', which is not defined."),
            where=str(owner.file),
            fix="Add it to `tool.uv.index`.",
        )

    def _add_index(self, table: Table, folder: Path, *packages: str) -> None:
        if table["url"].rstrip("/") in self.omitted_indexes:
            return
        url = _address(table["url"], folder)
        new = ProjectIndex(
            table.get("name", ""),
            url,
            explicit=bool(table.get("explicit")),
            is_flat=table.get("format") == "flat",
            is_default=bool(table.get("default")),
        )
        by_address = {index.url: index for index in self.synced.indexes}
        old = by_address.get(url, new)
        by_address[url] = replace(old, packages=tuple(sorted({*old.packages, *packages})))
        self.synced.indexes = list(by_address.values())

    def _of_settings(self, key: str) -> Iterator[RequirementLine]:
        workspace = self.synced.workspace
        texts = [text for text in workspace.settings.get(key, ()) if isinstance(text, str)]
        for requirement, where in self._applying(texts, workspace.root):
            source = self._source_of(canonicalize_name(requirement.name), workspace.root, "", "")
            located = self._from_source(requirement, where, workspace.root, source)
            yield RequirementLine(str(located), where)


def _index_tables(project: Declared, workspace: UvWorkspace) -> Iterator[tuple[Path, Table]]:
    """Each with the folder in which its path starts. A member's own serve only its sources."""
    settings, root = workspace.settings, workspace.root.folder
    if project.folder != root:
        own = project.for_uv.get("index", ())
        yield from ((project.folder, {**table, "explicit": True}) for table in own)
    yield from ((root, table) for table in settings.get("index", ()))
    yield from ((root, {"url": url}) for url in settings.get("extra-index-url", ()))
    if "index-url" in settings:
        yield root, {"url": settings["index-url"], "default": True}


def _address(written: str, folder: Path) -> str:
    return written if "://" in written else (folder / written).resolve().as_uri()


def _folder_of(address: str) -> Path | None:
    parts = urlsplit(address)
    path = Path(url2pathname(parts.path))
    return path.resolve() if parts.scheme == "file" and not path.is_file() else None


def _where(file: Path, written: str, text: str, name: str = "") -> str:
    """Poetry's tables have the name alone, as a key, and poetry-core rewords a requirement."""
    key = re.escape(name)
    patterns = (f"""["']{re.escape(text)}["']""", rf"^{key}\s*=", rf"""["']{key} ?[<>=~!(\[]""")
    found = (re.search(pattern, written, re.MULTILINE | re.IGNORECASE) for pattern in patterns)
    start = next((match.start() for match in found if match), 0)
    number = written.count("\n", 0, start) + 1
    return f"{file}:{number}"
