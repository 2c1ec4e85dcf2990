"""Finds the parts of a library suite, such as cuDNN, and works out their versions."""

import re
from dataclasses import dataclass

from cubake.audit.cuda import cuda_releases
from cubake.inventory.model import Inventory
from cubake.inventory.records import Binary, FileRecord
from cubake.spec.knowledge import LibrarySuite, matches
from cubake.text import VersionTuple, as_version

_FULL_VERSION = re.compile(r"\.so\.(\d+\.\d+\.\d+)")


@dataclass(frozen=True)
class InstalledSuite:
    known: LibrarySuite
    inventory: Inventory
    parts: dict[str, list[tuple[FileRecord, Binary]]]
    """By folder."""

    @classmethod
    def find(cls, known: LibrarySuite, inventory: Inventory) -> "InstalledSuite":
        suite = cls(known, inventory, {})
        for entry, binary in inventory.binaries:
            if binary.kind == "library" and suite.includes(binary.soname):
                suite.parts.setdefault(entry.folder, []).append((entry, binary))
        return suite

    def includes(self, soname: str) -> bool:
        return matches(soname, self.known.names)

    def cuda_major(self, folder: str) -> int:
        """The soname is the same for every CUDA, and only some of the parts show theirs."""
        parts = self.parts.get(folder, [])
        for _, binary in parts:
            mentioned = max(map(cuda_releases.major_in_soname, binary.cuda.mentions), default=0)
            if major := cuda_releases.cuda_major(binary) or mentioned:
                return major
        owners = (found for entry, _ in parts for found, _ in self._packages(entry))
        majors = (as_version(found[1] or "") for found in owners if found.groups())
        return max((major[0] for major in majors if major), default=0)

    def version(self, part: FileRecord) -> VersionTuple:
        if part.binary and part.binary.cuda.cudnn:
            return part.binary.cuda.cudnn
        if in_name := _FULL_VERSION.search(part.name):
            return as_version(in_name[1])
        owners = self._packages(part)
        return as_version(owners[0][1])[:3] if len(owners) == 1 else ()

    def _packages(self, entry: FileRecord) -> list[tuple[re.Match[str], str]]:
        """The suite's own packages that hold the file, each with its version."""
        python = self.inventory.distributions_of(entry.path)
        debian = self.inventory.debian_package_of(entry.path)
        owners = [
            *((package.canonical_name, package.version) for package in python),
            *([(debian.name, debian.version)] if debian else []),
        ]
        return [
            (found, version)
            for name, version in owners
            if (found := re.search(self.known.packages, name))
        ]
