"""Resolves and builds the packages that come from a git repository, a folder or an sdist's address.

uv would run their code on this machine. So it is given, for each, a wheel that holds only the
metadata. A line first names a wheel that does not exist, and the source is fetched once uv misses
that. So uv alone decides, by markers and extras, which sources are needed.
"""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from io import BytesIO
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname
from zipfile import ZipFile

from packaging.utils import canonicalize_name
from packaging.version import Version

from cubake.errors import CubakeError, InputError
from cubake.lock.python.by_layer import LockedFiles
from cubake.lock.python.pure_wheels import PureWheels, tools_key
from cubake.sources import (
    FOLDER,
    IN_PROJECT,
    DirectRequirement,
    Metadata,
    RequirementLine,
    facts_of,
    kind_of,
    lock_download,
    lock_path,
    lock_repository,
    require_variables,
    write_empty_wheel,
)
from cubake.spec.addresses import is_private, path_as_written
from cubake.spec.layer import PYPROJECT
from cubake.spec.manifest import Input
from cubake.stage.pure_wheel import METADATA_SCRIPT, BuildTools
from cubake.text import printable

_OPENS_ABSENT_FILE = re.compile(r"FileNotFoundError: .*'[^']+\.(txt|md|rst|in)'")
_LACKS_FILE = (
    "Its build reads a file that the source lacks, or that an ignore file leaves out. An sdist "
    "may be incomplete: take the file from the project's repository."
)


@dataclass
class _Wanted:
    line: RequirementLine
    requirement: DirectRequirement
    folder: Path
    """Where its stand-in goes."""
    by: "_Wanted | None"
    """The package whose metadata asks for it, unless the user does."""
    source: Input | None = None
    metadata: Metadata | None = None
    wheel: Path | None = None


@dataclass
class DirectSources:
    pure: PureWheels
    old: LockedFiles
    _wanted: dict[tuple[str, str], _Wanted] = field(default_factory=dict)
    _lock: threading.RLock = field(default_factory=threading.RLock)

    def rewrite(self, line: RequirementLine, by: _Wanted | None = None) -> str:
        requirement, wanted = line.direct, self._wanted_by(line, by)
        if not (requirement and wanted):
            return line.text
        name = requirement.name or (wanted.source.name if wanted.source else wanted.folder.name)
        wheel = wanted.wheel or wanted.folder / f"{name.replace('-', '_')}-0-py3-none-any.whl"
        marker = f" ; {requirement.marker}" if requirement.marker else ""
        return f"{name}{requirement.extras} @ {wheel.as_uri()}{marker}"

    def provide(self, log: str) -> bool:
        names = re.findall(r"not found at: .*/(stand-in-\d+)/", log)
        with self._lock:
            return self._provide([one for one in self._wanted.values() if one.folder.name in names])

    def metadata_of(self, folder: Path) -> str:
        """Asks the project's back end, in a stage, unless its files state all."""
        wanted = self._wanted_by(RequirementLine(folder.as_uri(), str(folder)))
        assert wanted
        self._provide([wanted])
        assert wanted.metadata
        head = [f"Name: {wanted.metadata.name}", f"Version: {wanted.metadata.version}"]
        return "\n".join([*head, *wanted.metadata.lines, ""])

    def source_in(self, folder: Path) -> Input:
        """For a folder whose metadata was read."""
        wanted = self._wanted_by(RequirementLine(folder.as_uri(), str(folder)))
        assert wanted and wanted.source
        return wanted.source

    def source_of(self, wheel: Path | None) -> Input | None:
        return next((one.source for one in self._wanted.values() if one.wheel == wheel), None)

    def build(self, source: Input) -> BuildTools:
        """Builds its pure wheel, so that a lock holds nothing that cannot be built."""
        wanted = next(one for one in self._wanted.values() if one.source == source)
        fix = f"If {source.name} has compiled code, add it to `python.build`."
        with _at(wanted.line, fix):
            return self.pure.tools_for(source, self.old.get(tools_key(source.name), {}))

    def _wanted_by(self, line: RequirementLine, by: _Wanted | None = None) -> _Wanted | None:
        """All lines that name one source get the same record."""
        if not (requirement := line.direct):
            return None
        if requirement.is_local:
            requirement = replace(requirement, address=str(self._find(requirement, line)))
        with self._lock:
            folder = self.pure.folder / f"stand-in-{len(self._wanted)}"
            key = requirement.address, requirement.subdir
            return self._wanted.setdefault(key, _Wanted(line, requirement, folder, by))

    def _provide(self, needed: list[_Wanted]) -> bool:
        new = [wanted for wanted in needed if not wanted.wheel]
        for wanted in new:
            with _at(wanted.line):
                self._read(wanted)
        # The stand-ins that require the new ones must name their real files.
        for wanted in list(self._wanted.values()) if new else ():
            self._write_stand_in(wanted)
        return bool(new)

    def _read(self, wanted: _Wanted) -> None:
        requirement, store = wanted.requirement, self.pure.fetcher.store
        source = self._fetch(wanted).model_copy(update={"subdir": requirement.subdir})
        facts = facts_of(source, store)
        metadata = facts.metadata if facts.is_complete else self._ask_back_end(source, wanted)
        try:
            canonicalize_name(metadata.name, validate=True)
            version = str(Version(metadata.version))
        except ValueError:
            raise InputError(
                printable(f"'{metadata.name} {metadata.version}' is no valid name and version."),
                fix="Correct that package's metadata.",
            ) from None
        if requirement.name not in ("", metadata.name):
            raise InputError(
                printable(f"That source gives {metadata.name}, and not {requirement.name}."),
                fix="Correct the name or the address.",
            )
        wanted.source = source.model_copy(update={"name": metadata.name, "version": version})
        wanted.metadata = metadata
        wanted.folder.mkdir()
        wanted.wheel = write_empty_wheel(metadata.name, version, [], wanted.folder)

    def _ask_back_end(self, source: Input, wanted: _Wanted) -> Metadata:
        name = wanted.requirement.name or source.name
        compiled = self.pure.stack.image.python.build
        also = tuple(text for wheel in compiled if wheel.name == name for text in wheel.requires)
        place = "in `python.build`"
        if self.pure.use == "read":
            known = self.pure.fetcher.workspace.knowledge.builds_of(name, "")
            also = tuple(text for entry in known for text in entry.requires)
            place = "in an entry of `builds` in the project's knowledge/"
        fix = (
            "Its metadata is read with no compiler and no network. If its build needs further "
            f"packages, write the line as NAME @ ADDRESS, and list them under `requires` {place}. "
            "Or build it with `cubake wheel`, and name the wheel's file."
        )
        with _at(wanted.line, fix):
            old = self.old.get(tools_key(name), {})
            tools = self.pure.tools_for(source, old, also=also, script=METADATA_SCRIPT)
        with ZipFile(BytesIO(self.pure.from_stage(source, tools, METADATA_SCRIPT)[1])) as wheel:
            return Metadata.parse(wheel.read("METADATA"))

    def _write_stand_in(self, wanted: _Wanted) -> None:
        if wanted.source and wanted.metadata:
            lines = (RequirementLine(text, wanted.line.where) for text in wanted.metadata.requires)
            requires = tuple(self.rewrite(line, by=wanted) for line in lines)
            lines_of_metadata = replace(wanted.metadata, requires=requires).lines
            source = wanted.source
            write_empty_wheel(source.name, source.version, lines_of_metadata, wanted.folder)

    def _fetch(self, wanted: _Wanted) -> Input:
        """Keeps the commit or the file that the old lock has for the same address."""
        line, requirement, fetcher = wanted.line, wanted.requirement, self.pure.fetcher
        _require_allowed(wanted)
        require_variables(line)
        if requirement.is_local:
            path = Path(requirement.address)
            if not _is_source(path / requirement.subdir if path.is_dir() else path):
                raise InputError(
                    f"There is no sdist here, and no folder with a {PYPROJECT} or a setup.py.",
                    fix="Correct the path.",
                )
            written = path_as_written(path, fetcher.workspace.project.resolve(), [line.text])
            return lock_path(path, IN_PROJECT + written, fetcher)
        if not (requirement.is_git or requirement.file):
            raise InputError(
                "This is not the address of a wheel, an sdist or a git repository.",
                fix="Start a repository's address with git+. For another kind, name a checkout.",
            )
        url = "" if is_private(requirement.written) else requirement.address
        url = requirement.locked_repository if requirement.is_git else url
        files = (file for layer in self.old.values() for files in layer.values() for file in files)
        for file in files:
            if (
                url
                and kind_of(file).is_direct
                and (file.url, file.subdir) == (url, requirement.subdir)
            ):
                fetcher.fetch([file])
                return file
        if requirement.is_git:
            return lock_repository(requirement, fetcher)
        return lock_download(requirement, fetcher).model_copy(update={"url": url})

    def _find(self, requirement: DirectRequirement, line: RequirementLine) -> Path:
        """pip starts a path where it is run: in the project, or in a folder above the file."""
        project = self.pure.fetcher.workspace.project.resolve()
        written = requirement.address.replace("${PROJECT_ROOT}", str(project))
        if written.startswith("file:"):
            written = url2pathname(urlsplit(written).path)
        above = Path(line.where.rpartition(":")[0]).parents
        starts = [project, *above[:1], *(up for up in above if up.is_relative_to(project))]
        paths = [Path(os.path.normpath(start / written)) for start in starts]
        return next((path for path in paths if _is_source(path)), paths[0])


def _is_source(path: Path) -> bool:
    return path.is_file() or any((path / name).is_file() for name in (PYPROJECT, "setup.py"))


def _require_allowed(wanted: _Wanted) -> None:
    """Somebody else's package must not reach this machine's files or variables."""
    parent = wanted.by.source if wanted.by else None
    is_local = wanted.requirement.is_local or wanted.requirement.address.startswith("git+file:")
    if parent and parent.kind != FOLDER and (is_local or "$" in wanted.line.text):
        raise InputError(
            printable(
                f"{parent.name} asks for {wanted.requirement.name} by a path on this machine, or "
                "by an address with a variable."
            ),
            fix="Name a version of that package under `python.overrides`.",
        )


@contextmanager
def _at(line: RequirementLine, fix: str = "") -> Iterator[None]:
    """Makes an error name the line that asks for the source."""
    try:
        yield
    except CubakeError as error:
        error.where = line.where or error.where
        if fix and error.exit_code == 1:
            error.fix = _LACKS_FILE if _OPENS_ABSENT_FILE.search(error.what) else fix
        raise
