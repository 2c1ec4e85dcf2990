"""Turns what the solver finds into locked files, and finds a locked file's address again."""

import netrc
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import gettempdir
from urllib.parse import quote, urlsplit

from packaging.utils import parse_wheel_filename

from cubake.errors import CubakeError, InputError, MachineError
from cubake.sources.python.link_pages import LinkPages
from cubake.sources.python.platform import Platform
from cubake.sources.python.projects.synced import ProjectIndex
from cubake.sources.python.solver import RequirementSet, Solver
from cubake.sources.python.uv_output import Package, PackageFile, UnresolvableError
from cubake.spec.addresses import is_private, unset_variables
from cubake.spec.layer import PYPROJECT
from cubake.spec.manifest import Input
from cubake.spec.mirrors import Mirrors
from cubake.terminal import without_credentials
from cubake.text import listed

_PLACE_VARIABLES = ("UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS")
_FILE_VARIABLES = (
    "UV_CONFIG_FILE",
    "UV_CONSTRAINT",
    "UV_EXCLUDE",
    "UV_OVERRIDE",
    "UV_PROJECT",
    "UV_WORKING_DIR",
)


@dataclass(frozen=True)
class Indexes:
    """The indexes and addresses that an image names itself. An address may hold a login."""

    default: str = ""
    extra: tuple[str, ...] = ()
    links: tuple[str, ...] = ()
    """Pages and folders of files, as for --find-links."""
    of_project: tuple[ProjectIndex, ...] = ()
    private: Mapping[str, str] = field(default_factory=dict)
    """The addresses that no lock holds: a wheel's by file name, and a source's by sha256.

    An archive's is by NAME FILE where its line names the package, since many are main.tar.gz.
    """
    unset: tuple[str, ...] = ()
    """The variables that the requirements name, and that have no value."""
    trusted_hosts: tuple[str, ...] = ()
    are_pips: bool = False
    """Whether all of `extra` were written for pip, which takes a package from any index."""
    are_given: bool = False
    """Whether they are a set's, and so count in place of those of the stack that is built."""

    def of_package(self, name: str) -> list[str]:
        return [index.url for index in self.of_project if name in index.packages]

    def private_address(self, locked: Input) -> str:
        keys = (locked.sha256, f"{locked.name} {locked.file}", locked.file)
        return next(filter(None, map(self.private.get, keys)), "")


def _settings_files() -> list[Path]:
    """Where uv looks for settings when it runs in a temporary folder."""
    users = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    systems = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")
    files = [Path(folder, "uv/uv.toml") for folder in (users, *systems, "/etc")]
    temporary = Path(gettempdir()).resolve()
    for folder in temporary, *temporary.parents:
        files += [folder / "uv.toml", folder / PYPROJECT]
    return files


class PackageIndex:
    def __init__(self, mirrors: Mirrors, own: Indexes | None = None) -> None:
        uv_has_one = os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL")
        self.own = own or Indexes()
        self._usual = mirrors.pypi or uv_has_one or os.environ.get("PIP_INDEX_URL", "")
        self.solver = Solver(
            self.own.default or self._usual,
            LinkPages(self.with_login, self.own.trusted_hosts),
            self.own.extra,
            self.own.links,
            trusted_hosts=self.own.trusted_hosts,
            falls_through=self.own.are_pips,
        )
        self._addresses: dict[str, str] = {}

    @property
    def settings(self) -> list[str]:
        """The indexes and variables that have a say in what uv chooses, without any login."""
        variables = (
            f"{name}={value}"
            for name, value in sorted(os.environ.items())
            if name.startswith("UV_") and not name.endswith(("_USERNAME", "_PASSWORD", "_TOKEN"))
        )
        settings = (self.solver.index, *self.own.extra, *self.own.links, *variables)
        return list(map(without_credentials, settings))

    @property
    def reads_users_files(self) -> bool:
        """Whether files or folders have a say too, of which `settings` has at most the names."""
        places = [self.solver.index, *self.own.extra, *self.own.links]
        for variable in _PLACE_VARIABLES:
            places += re.split(r"[\s,]+", os.environ.get(variable, ""))
        return (
            any(place and not re.search("https?://", place) for place in places)
            or any(map(os.environ.get, _FILE_VARIABLES))
            or any(map(os.path.exists, _settings_files()))
        )

    def pins(
        self, requirements: Iterable[str], platform: Platform, preferred: Iterable[Input]
    ) -> list[str]:
        """The version of a preferred wheel is kept if it still fits."""
        versions = {wheel.name: wheel.version for wheel in preferred}
        solution = self.solver.solve(RequirementSet(tuple(requirements)), platform, versions)
        for written in solution.addresses.values():
            raise InputError(
                f"{without_credentials(written)} is an address, which cannot be locked here.",
                fix="Name a version that the package index has.",
            )
        return solution.pins

    def wheels(
        self, requirements: Iterable[str], platform: Platform, pins: Iterable[str]
    ) -> list[Input]:
        request = RequirementSet(tuple(requirements)).within(pins)
        return [self.wheel_of(package) for package in self.solver.packages(request, platform)]

    def newest_version(self, requirement: str, oldest_python: str) -> str | None:
        with suppress(UnresolvableError):
            return next(iter(self.solver.newest([requirement], oldest_python).values()), None)
        return None

    def sdist(self, requirement: str) -> Input:
        package = self.solver.source_release(requirement)
        assert package.sdist
        return self._input("sdist", package, package.sdist)

    def sdist_of(self, name: str, version: str) -> Input | None:
        """uv lists no sdist beside the wheels that it chooses, so it is asked again."""
        with suppress(UnresolvableError):
            return self.sdist(f"{name}=={version}")
        return None

    def wheel_of(self, package: Package) -> Input:
        return self._input("wheel", package, package.wheels[0])

    def locked_wheel(self, package: Package, written: str) -> Input:
        """The lock keeps an address only if the requirement, as `written`, gives a plain one."""
        locked, url = self.wheel_of(package), package.wheels[0].url
        if not package.by_address:
            return locked
        if not (is_private(written) or is_private(url)):
            return locked.model_copy(update={"url": url})
        if not self.own.private_address(locked):
            raise InputError(
                f"{without_credentials(written)} is asked for by an address with a variable, a "
                "login or a query, which no lock holds, and no file of the image gives it.",
                fix="Add that requirement to one of the files under `python.requirements`.",
            )
        return locked

    def locate(self, files: Iterable[Input]) -> None:
        """Asks for many wheels at once, where `address` would start uv for each."""
        by_platform: dict[Platform, dict[str, str]] = {}
        for file in files:
            is_special = self.own.of_package(file.name) or self.own.private_address(file)
            if file.kind == "wheel" and not (
                file.url or is_special or file.file in self._addresses
            ):
                pins = by_platform.setdefault(Platform.of_wheel(file.file), {})
                pins[file.name] = f"{file.name}=={file.version}"
        for platform, pins in by_platform.items():
            request = RequirementSet(tuple(pins.values()))
            with suppress(CubakeError):  # `address` then tells which file is the cause.
                for package in self.solver.packages(request, platform, dependencies=False):
                    self._addresses |= {file.name: file.url for file in package.wheels}

    def address(self, locked: Input) -> str:
        # A wheel that was just resolved has the address that uv took.
        is_resolved = locked.kind == "wheel" and locked.file in self._addresses
        if not is_resolved and (private := self.own.private_address(locked)):
            self.require_variables(locked, unset_variables([private]))
            return private
        if locked.kind == "url":
            raise InputError(
                f"No lock holds the address of {locked.file}, since it may contain a secret.",
                fix="Run `cubake fetch IMAGE` in the project whose recipe gives it.",
            )
        # Two indexes may have other files for one version, so each is also asked by itself.
        flat = [index.url for index in self.own.of_project if index.is_flat and not index.explicit]
        others = (*self.own.extra, *flat)
        alone = (self.solver.index, *others, self._usual) if others or self.own.default else ()
        first = map(self._alone, self.own.of_package(locked.name))
        for solver in (*first, self.solver, *map(self._alone, alone)):
            if locked.file not in self._addresses:
                self._addresses |= {file.name: file.url for file in _files_like(locked, solver)}
        if locked.file not in self._addresses:
            self.require_variables(locked, self.own.unset)
            raise MachineError(
                f"The package index no longer has {locked.file}.",
                fix="Name an index that has it in mirrors.yaml, or run `cubake lock --update`.",
            )
        return self._addresses[locked.file]

    def offers(self, wheel: Input) -> bool:
        """Whether the index has a file with that wheel's sha256."""
        return any(file.sha256 == wheel.sha256 for file in _files_like(wheel, self.solver))

    def direct_requirement(self, package: Package) -> str:
        """Asks for the package's very wheel, by its address."""
        wheel = package.wheels[0]
        if wheel.path:
            return f"{package.name} @ {wheel.path.as_uri()}"
        # Without the hash, uv would download the whole file to learn it.
        return f"{package.name} @ {self.with_login(wheel.url)}#sha256={wheel.sha256}"

    def require_variables(self, locked: Input, unset: Sequence[str]) -> None:
        if unset:
            raise InputError(
                f"{locked.file} cannot be found without {listed(unset)}, which no lock holds.",
                fix="Set the variable as it was when the lock was written.",
            )

    def _alone(self, index: str) -> Solver:
        if any(own.is_flat and own.url == index for own in self.own.of_project):
            return replace(self.solver, extra_indexes=(), links=(index,))
        return replace(self.solver, index=index, extra_indexes=(), links=())

    def with_login(self, url: str) -> str:
        """Adds the login that uv used for that host, and left out of the address that it gave."""
        file, own = urlsplit(url), self.own
        if file.username or file.scheme not in ("http", "https"):
            return url
        known = [self.solver.index, *own.extra, *own.links, *own.private.values()]
        known += (index.url for index in own.of_project)
        for variable in _PLACE_VARIABLES:
            # An entry of UV_INDEX may start with NAME=.
            known += re.findall(r"https?://[^\s,]+", os.environ.get(variable, ""))
        for index in map(urlsplit, known):
            if index.username and (index.scheme, index.netloc.rpartition("@")[2]) == file[:2]:
                return file._replace(netloc=index.netloc).geturl()
        with suppress(OSError, netrc.NetrcParseError):  # pip and uv go on without it too.
            path = os.environ.get("NETRC") or Path.home() / ".netrc"
            if entry := netrc.netrc(path).authenticators(file.hostname or ""):
                login = f"{quote(entry[0], '')}:{quote(entry[2], '')}"
                return file._replace(netloc=f"{login}@{file.netloc}").geturl()
        return url

    def _input(self, kind: str, package: Package, file: PackageFile) -> Input:
        if not file.sha256:
            raise MachineError(
                f"The package index gives no sha256 for {file.name}.",
                fix="Lock against an index that publishes hashes.",
            )
        self._addresses[file.name] = file.url
        return Input(
            kind=kind,
            name=package.name,
            version=package.version or str(parse_wheel_filename(file.name)[1]),
            file=file.name,
            size=file.size,
            sha256=file.sha256,
        )


def _files_like(locked: Input, solver: Solver) -> Sequence[PackageFile]:
    """The sdist of a locked file's release, or the wheels that fit where it does."""
    pin = f"{locked.name}=={locked.version}"
    if locked.kind == "sdist":
        with suppress(UnresolvableError):
            sdist = solver.source_release(pin).sdist
            return [sdist] if sdist else []
        return []
    package = solver.release(pin, Platform.of_wheel(locked.file))
    return package.wheels if package else []
