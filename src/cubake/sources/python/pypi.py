"""Resolves Python packages with uv, and finds the addresses of their files."""

import os
import re
import sys
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version
from uv import find_uv_bin

from cubake import process
from cubake.errors import InputError, MachineError, concealed
from cubake.sources.python.requirement_lines import ProjectIndex
from cubake.spec.addresses import file_name, is_private, unset_variables
from cubake.spec.manifest import Input
from cubake.spec.mirrors import Mirrors
from cubake.spec.reading.model import Arch
from cubake.terminal import without_credentials
from cubake.text import as_version, listed

_NETWORK_FAULT = re.compile(r"Failed to (fetch|download)|[Rr]equest failed|HTTP status|timed? ?out")
_LOGGED = ("DEBUG ", "INFO ", "WARN ")


@dataclass(frozen=True)
class Platform:
    arch: Arch
    python: str
    glibc: str | None
    """The glibc version, or None for Windows."""

    @property
    def flags(self) -> list[str]:
        return ["--python-platform", self._name, "--python-version", self.python, "--no-build"]

    @property
    def _name(self) -> str:
        if not self.glibc:
            return f"{self.arch}-pc-windows-msvc"
        # uv knows manylinux 2_17, 2_28, and 2_31 to 2_40.
        minor = min(int(self.glibc.split(".")[1]), 40)
        return f"{self.arch}-manylinux_2_{minor if minor >= 31 else 28 if minor >= 28 else 17}"


@dataclass(frozen=True)
class Resolution:
    """What a requirements file comes to on one platform."""

    downloads: list[Input]
    local: list[Path]
    """The wheels that are files on this machine."""
    not_wheels: list[str]
    """The names of packages that come from a folder, a repository or a source archive."""


@dataclass(frozen=True)
class Indexes:
    """The indexes and addresses that an image names itself. An address may hold a login."""

    default: str = ""
    extra: tuple[str, ...] = ()
    links: tuple[str, ...] = ()
    """Pages and folders of files, as for --find-links."""
    of_project: tuple[ProjectIndex, ...] = ()
    private: Mapping[str, str] = field(default_factory=dict)
    """The addresses that no lock holds: a wheel's by file name, and a source's by sha256."""
    unset: tuple[str, ...] = ()
    """The variables that the requirements name, and that have no value."""

    def of_package(self, name: str) -> list[str]:
        return [index.url for index in self.of_project if name in index.packages]

    def private_address(self, locked: Input) -> str:
        return self.private.get(locked.sha256) or self.private.get(locked.file, "")


class UnresolvableError(InputError):
    def __init__(self, explanation: str) -> None:
        lines = explanation.splitlines()
        shown = lines if len(lines) < 25 else [*lines[:4], "  ...", *lines[-16:]]
        super().__init__(
            "\n".join(["These Python packages cannot be resolved:", *shown]),
            fix="Correct the names or versions in the recipes.",
        )
        self.explanation = concealed(explanation)

    @property
    def without_wheels(self) -> list[str]:
        """The packages that have an sdist, and no wheel that fits."""
        return re.findall(r"Wheels are required for `([\w.-]+)`", self.explanation)


class PackageIndex:
    def __init__(self, mirrors: Mirrors, own: Indexes | None = None) -> None:
        uv_has_one = os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL")
        self.own = own or Indexes()
        usual = mirrors.pypi or uv_has_one or os.environ.get("PIP_INDEX_URL", "")
        self.url = self.own.default or usual
        self._usual = usual
        self._mirrors = mirrors
        self._addresses: dict[str, str] = {}

    def versions(
        self, requirements: Iterable[str], platform: Platform, preferred: Iterable[Input] = ()
    ) -> list[str]:
        """Returns a pin for each package. A preferred version is kept if it still fits."""
        before = "".join(f"{wheel.name}=={wheel.version}\n" for wheel in preferred)
        flags = [*platform.flags, "--no-annotate"]
        return self._compile(requirements, flags, "pins.txt", {"pins.txt": before}).split()

    def wheels(
        self,
        requirements: Iterable[str],
        platform: Platform,
        pins: Sequence[str] = (),
        *,
        dependencies: bool = True,
    ) -> list[Input]:
        flags = [*platform.flags, "--constraint", "pins.txt"]
        flags += [] if dependencies else ["--no-deps"]
        return [
            self._input("wheel", package, max(package["wheels"], key=_specificity))
            for package in self._packages(requirements, flags, pins)
        ]

    def resolve_files(
        self, files: Sequence[Path], platform: Platform, project: Path, *, dependencies: bool = True
    ) -> Resolution:
        """uv reads the files, so their includes, constraints, markers and index lines all work."""
        flags = [*(str(file.absolute()) for file in files), *platform.flags]
        flags += [] if dependencies else ["--no-deps"]
        resolution = Resolution([], [], [])
        with TemporaryDirectory() as folder:
            # As in a build, uv's settings and the paths in the files are the project's.
            lock = self._uv([], flags, Path(folder, "pylock.toml"), project)
            for package in tomllib.loads(lock).get("packages", []):
                if not (wheel := best_wheel(package)):
                    resolution.not_wheels.append(package["name"])
                elif path := local_path(wheel):
                    resolution.local.append(Path(folder, path).resolve())
                else:
                    resolution.downloads.append(self._input("wheel", package, wheel))
        return resolution

    def newest_version(self, requirement: str, oldest_python: str) -> str | None:
        """Looks at the releases for all platforms, and at those that have only an sdist."""
        # With --no-deps uv reads no metadata, so it builds no sdist.
        flags = ["--no-deps", "--universal", "--python-version", oldest_python]
        try:
            packages = self._packages([requirement], flags)
        except InputError:
            return None
        return max((str(package["version"]) for package in packages), key=Version, default=None)

    def sdist(self, requirement: str, *, for_any_python: bool = False) -> Input:
        flags = ["--no-deps", "--no-binary", ":all:"]
        # uv ignores upper bounds on Python, so a version that high fits every release.
        flags += ["--python-version", "3.99"] if for_any_python else []
        [package] = self._packages([requirement], flags)
        return self._input("sdist", package, package["sdist"])

    def locked_wheel(
        self, package: Mapping[str, Any], wheel: Mapping[str, Any], written: str
    ) -> Input:
        """The lock keeps an address only if the requirement, as `written`, gives a plain one."""
        locked = self._input("wheel", package, wheel)
        if "archive" not in package:
            return locked
        if not (is_private(written) or is_private(wheel["url"])):
            return locked.model_copy(update={"url": wheel["url"]})
        if not self.own.private_address(locked):
            raise InputError(
                f"{without_credentials(written)} is asked for by an address with a variable, a "
                "login or a query, which no lock holds, and no file of the image gives it.",
                fix="Add that requirement to one of the files under `python.requirements`.",
            )
        return locked

    def address(self, locked: Input) -> str:
        # A wheel that was just resolved has the address that uv took.
        is_resolved = locked.kind == "wheel" and locked.file in self._addresses
        if not is_resolved and (private := self.own.private_address(locked)):
            self._require_variables(locked, unset_variables([private]))
            return private
        if locked.kind == "url":
            raise InputError(
                f"No lock holds the address of {locked.file}, since it may contain a secret.",
                fix="Run `cubake fetch IMAGE` in the project whose recipe gives it.",
            )
        # Two indexes may have other files for one version, so each is also asked by itself.
        others = (*self.own.extra, *(one.url for one in self.own.of_project if not one.explicit))
        alone = (self.url, *others, self._usual) if others or self.own.default else ()
        first = map(self._alone, self.own.of_package(locked.name))
        for index in (*first, self, *map(self._alone, alone)):
            if locked.file not in self._addresses:
                with suppress(UnresolvableError):
                    index._look_up(locked)
                self._addresses |= index._addresses
        if locked.file not in self._addresses:
            self._require_variables(locked, self.own.unset)
            raise MachineError(
                f"The package index no longer has {locked.file}.",
                fix="Name an index that has it in mirrors.yaml, or run `cubake lock --update`.",
            )
        return self.with_login(self._addresses[locked.file])

    def offers(self, wheel: Input) -> bool:
        """Whether the index has a file with that wheel's sha256."""
        flags = ["--no-deps", *_platform_of(wheel.file).flags]
        try:
            [package] = self._packages([f"{wheel.name}=={wheel.version}"], flags)
        except UnresolvableError:
            return False
        return wheel.sha256 in (file.get("hashes", {}).get("sha256") for file in package["wheels"])

    def _require_variables(self, locked: Input, unset: Sequence[str]) -> None:
        if unset:
            raise InputError(
                f"{locked.file} cannot be found without {listed(unset)}, which no lock holds.",
                fix="Set that in the environment, as when the lock was written.",
            )

    def _alone(self, url: str) -> "PackageIndex":
        return PackageIndex(self._mirrors, Indexes(url))

    def _look_up(self, locked: Input) -> None:
        pin = f"{locked.name}=={locked.version}"
        if locked.kind == "sdist":
            self.sdist(pin)
        else:
            [package] = self._packages([pin], ["--no-deps", *_platform_of(locked.file).flags])
            self._addresses |= {_file_name(wheel): _url(wheel) for wheel in package["wheels"]}

    def with_login(self, url: str) -> str:
        """uv leaves the index's login out of the addresses that it reports."""
        file, own = urlsplit(url), self.own
        of_project = (index.url for index in own.of_project)
        for index in map(urlsplit, (self.url, *own.extra, *own.links, *of_project)):
            if index.username and (index.scheme, index.netloc.rpartition("@")[2]) == file[:2]:
                return file._replace(netloc=index.netloc).geturl()
        return url

    def _input(self, kind: str, package: Mapping[str, Any], file: Mapping[str, Any]) -> Input:
        name = _file_name(file)
        if "sha256" not in file.get("hashes", {}):
            raise MachineError(
                f"The package index gives no sha256 for {name}.",
                fix="Lock against an index that publishes hashes.",
            )
        self._addresses[name] = _url(file)
        return Input(
            kind=kind,
            name=package["name"],
            version=package.get("version") or str(parse_wheel_filename(name)[1]),
            file=name,
            size=file.get("size", 0),
            sha256=file["hashes"]["sha256"],
        )

    def _packages(
        self, requirements: Iterable[str], flags: list[str], pins: Sequence[str] = ()
    ) -> list[dict[str, Any]]:
        lock = self._compile(requirements, flags, "pylock.toml", {"pins.txt": "\n".join(pins)})
        return list(tomllib.loads(lock).get("packages", []))

    def _compile(
        self, requirements: Iterable[str], flags: list[str], output: str, files: Mapping[str, str]
    ) -> str:
        with TemporaryDirectory() as folder:
            for name, text in files.items():
                Path(folder, name).write_text(text)
            return self._uv(requirements, ["-", *flags], Path(folder, output), Path(folder))

    def _uv(self, requirements: Iterable[str], flags: list[str], output: Path, cwd: Path) -> str:
        self.compile(requirements, flags, output, cwd)
        return output.read_text(encoding="utf-8")

    def compile(
        self, requirements: Iterable[str], flags: list[str], output: Path, cwd: Path
    ) -> str:
        """Runs `uv pip compile`, and gives its resolver's log."""
        command = [find_uv_bin(), "pip", "compile", "--output-file", str(output), "--quiet"]
        command += ["--no-header", "--no-python-downloads", "--python", sys.executable, *flags]
        # An index may hold a login, so it travels in the environment.
        env = {"UV_DEFAULT_INDEX": self.url, "UV_INDEX": " ".join(self.own.extra), "NO_COLOR": "1"}
        env = {name: value for name, value in env.items() if value}
        env["UV_NO_WRAP"] = "1"  # Its sentences are searched, and COLUMNS would break them up.
        with TemporaryDirectory() as folder:
            if self.own.links:
                links = Path(folder, "links.txt")
                links.write_text("".join(f"--find-links {link}\n" for link in self.own.links))
                command.append(str(links))
            env["RUST_LOG"] = "uv_resolver::resolver=debug"
            result = process.run(command, env=env, cwd=cwd, stdin="\n".join(requirements))
        if result.code == 0:
            return result.stderr
        said = (line for line in result.stderr.splitlines() if not line.startswith(_LOGGED))
        complaint = without_credentials("\n".join(said).strip())
        if "No solution found" in complaint or not _NETWORK_FAULT.search(complaint):
            raise UnresolvableError(complaint)
        raise MachineError(
            f"The package index could not be read:\n{complaint}",
            fix="Check the network, or name another index as `pypi` in mirrors.yaml.",
        )


def best_wheel(package: Mapping[str, Any]) -> Mapping[str, Any] | None:
    """Takes a package as pylock.toml has it."""
    candidates = [package["archive"]] if "archive" in package else package.get("wheels", [])
    wheels = [file for file in candidates if _file_name(file).endswith(".whl")]
    return max(wheels, key=_specificity, default=None)


def local_path(file: Mapping[str, Any]) -> Path | None:
    if "path" in file or file["url"].startswith("file:"):
        return Path(file.get("path") or url2pathname(urlsplit(file["url"]).path))
    return None


def _url(file: Mapping[str, Any]) -> str:
    return str(file.get("url") or Path(file["path"]).absolute().as_uri())


def _file_name(file: Mapping[str, Any]) -> str:
    return file_name(_url(file))


def _specificity(wheel: Mapping[str, Any]) -> tuple[object, ...]:
    """Orders a package's fitting wheels as an installer would: the most specific wins."""
    name = _file_name(wheel)
    _, _, build, tags = parse_wheel_filename(name)
    python = _highest("cp3", (tag.interpreter for tag in tags))
    glibc = _highest("manylinux_2_", (tag.platform for tag in tags))
    exact_abi = any(tag.abi.startswith("cp") for tag in tags)
    return any(tag.platform != "any" for tag in tags), exact_abi, python, glibc, build, name


def _platform_of(wheel: str) -> Platform:
    """A platform that the wheel fits, so that uv lists it."""
    try:
        *_, tags = parse_wheel_filename(wheel)
    except InvalidWheelFilename:
        raise InputError(
            f"The lock names {wheel}, which is not a wheel's file name.",
            fix="Run `cubake lock --update`, or restore the lock.",
        ) from None
    platforms = [tag.platform for tag in tags]
    minor = _highest("cp3", (tag.abi for tag in tags)) or 14
    is_arm = any(platform.endswith(("aarch64", "arm64")) for platform in platforms)
    is_windows = any(platform.startswith("win_") for platform in platforms)
    return Platform("aarch64" if is_arm else "x86_64", f"3.{minor}", None if is_windows else "2.40")


def _highest(prefix: str, tag_parts: Iterable[str]) -> int:
    """Return the highest number that follows `prefix` in any of the parts, or 0."""
    versions = (as_version(part[len(prefix) :]) for part in tag_parts if part.startswith(prefix))
    return max((version[0] for version in versions if version), default=0)
