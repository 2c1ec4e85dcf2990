"""Finds the Python that an image's PATH gives, and the packages that this Python would import."""

import csv
import importlib.metadata
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from cubake.files import tree as trees
from cubake.files.system import SystemFiles
from cubake.files.tree import FileTree
from cubake.sources.python.project import write_empty_wheel
from cubake.spec.variables import SYSTEM_PATH

_PTH_ENTRY = re.compile(r"""^([^\s#]+)$|addsitedir\(["']([^"']+)""", re.MULTILINE)


class InstalledPackage(importlib.metadata.Distribution):
    """A .dist-info or .egg-info in the image."""

    def __init__(self, files: SystemFiles, folder: str) -> None:
        self._files, self._folder = files, folder

    def read_text(self, filename: str) -> str | None:
        return self._files.text(posixpath.join(self._folder, filename)) or None

    def locate_file(self, path: Any) -> Any:
        raise NotImplementedError("The files are in an image's layers.")

    def content(self) -> FileTree:
        """Its files, from the site folder. Debian's packages have no RECORD."""
        site = self._files.real(posixpath.dirname(self._folder))
        in_site = trees.inside(site, self._files.tree)
        if record := self.read_text("RECORD"):
            listed = (row[0] for row in csv.reader(record.splitlines()) if row)
            return {path: in_site[path] for path in listed if path in in_site}
        tops = (self.read_text("top_level.txt") or self.name).split()
        return {path: entry for path, entry in in_site.items() if path.split("/")[0] in tops}

    def write_stand_in(self, folder: Path) -> Path:
        """Writes a wheel that lets uv take the package as given.

        It requires only what its extras add. The base has settled the rest, often against what the
        metadata says.
        """
        name, version = canonicalize_name(self.name), Version(self.version)
        lines = [f"Provides-Extra: {one}" for one in self.metadata.get_all("Provides-Extra", ())]
        for text in self.requires or ():
            with suppress(InvalidRequirement):
                if re.search(r"\bextra\b", str(Requirement(text).marker)):
                    lines.append(f"Requires-Dist: {text}")
        return write_empty_wheel(name, str(version), lines, folder)


@dataclass(frozen=True)
class InstalledPython:
    files: SystemFiles
    version: str
    site: str
    """The folder that pip installs into."""
    searched: tuple[str, ...]

    @classmethod
    def find(cls, files: SystemFiles, env: Mapping[str, str]) -> Self | None:
        folders = env.get("PATH", SYSTEM_PATH).split(":")
        program = next(filter(files.file, (f"{folder}/python3" for folder in folders)), None)
        if not program:
            return None
        top = files.real(f"{posixpath.dirname(program)}/..")
        venv = dict(re.findall(r"(?m)^(\S+) *= *(.*)", files.text(f"{top}/pyvenv.cfg")))
        # A virtual environment may hold a copy of the program, and not a link to it.
        real = files.real(f"{venv['home']}/python3" if "home" in venv else program)
        names = " ".join([files.real(program), real, *files.paths_in(f"{top}/lib")])
        found = re.search(r"python(3\.\d+)", names)
        if not found:
            return None
        version = found[1]
        sites = _sites(files, posixpath.dirname(posixpath.dirname(real)), version)
        if venv:
            sees_system = venv.get("include-system-site-packages", "").lower() == "true"
            sites = [f"{top}/lib/python{version}/site-packages", *(sites if sees_system else ())]
        first = filter(None, env.get("PYTHONPATH", "").split(":"))
        searched = dict.fromkeys(map(files.real, (*first, *_with_added(files, sites))))
        return cls(files, version, files.real(sites[0]), tuple(searched))

    @cached_property
    def packages(self) -> dict[str, InstalledPackage]:
        """Leaves out a package whose version no requirement could be compared with."""
        found: dict[str, InstalledPackage] = {}
        paths = (path for folder in self.searched for path in self.files.paths_in(folder))
        for path in (path for path in paths if path.endswith((".dist-info", ".egg-info"))):
            package = InstalledPackage(self.files, path)
            if any(map(package.read_text, ("METADATA", "PKG-INFO", ""))):
                with suppress(InvalidVersion, TypeError, KeyError):
                    Version(package.version)
                    found.setdefault(canonicalize_name(package.name or ""), package)
        return dict(sorted(item for item in found.items() if item[0]))


def _with_added(files: SystemFiles, sites: list[str]) -> Iterator[str]:
    """Gives each site folder, and then the folders that its .pth files name."""
    for site in sites:
        yield site
        for path in (path for path in files.paths_in(site) if path.endswith(".pth")):
            for listed, added in _PTH_ENTRY.findall(files.text(path)):
                yield posixpath.join(site, listed or added)


def _sites(files: SystemFiles, prefix: str, version: str) -> list[str]:
    library = f"{prefix}/lib/python{version}"
    if "dist-packages" in files.text(f"{library}/site.py"):  # Debian and Ubuntu patch that module.
        local = f"{prefix}/local/lib/python{version}/dist-packages"
        return [local, f"{prefix}/lib/python3/dist-packages"]
    return [f"{library}/site-packages", f"{prefix}/lib64/python{version}/site-packages"]
