"""Models how well-known libraries and programs are recognised, from licenses/software/."""

import re
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Annotated, Literal

from pydantic import Field

from cubake.spec.knowledge import matches
from cubake.spec.reading.model import Model, Pattern, Prose, matching
from cubake.text import as_version


class SoftwareBuild(Model):
    """A way of building it that puts it under another licence."""

    string: Pattern
    """Is found in one of the binary's banners."""
    license: Prose


class EarlierLicense(Model):
    below: str
    """The first version that has the present licence."""
    license: Prose


class KnownSoftware(Model):
    name: Prose
    also: tuple[str, ...] = ()
    """What notices, SBOMs and distributions call it, in lower case. * is a wildcard."""
    libraries: tuple[str, ...] = ()
    """Its sonames or file names, without hash, suffix or version, in lower case: `libpng*`."""
    symbols: tuple[str, ...] = ()
    """A binary that exports one of these holds it."""
    strings: tuple[Pattern, ...] = ()
    """A binary with one of these in a banner holds it. A group `version` gives its version."""
    versions: tuple[Pattern, ...] = ()
    """Banners that give its `version`, and alone do not show that it is there."""
    version_in_name: bool = False
    """Whether the three numbers after `.so` are its version."""
    always_shows: bool = False
    """Whether no package holds it unseen, so that a notice alone does not make it a component."""
    configuration: Pattern | None = None
    """Is found in the banner that says how it was built."""
    license: str = ""
    """An SPDX expression. Leave it out if only `builds` or the package's texts can tell."""
    builds: tuple[SoftwareBuild, ...] = ()
    """The first that matches replaces `license`."""
    earlier: EarlierLicense | None = None
    cpe: Annotated[str, matching(r"([\w.+-]+:[\w.+-]+)?", "VENDOR:PRODUCT")] = ""
    """Its vendor and product in the National Vulnerability Database."""
    source: Prose
    """The address of its source code."""

    def is_called(self, name: str) -> bool:
        spellings = (name.lower(), name.lower().removesuffix(" library"))
        return any(one == self.name.lower() or matches(one, self.also) for one in spellings)

    def license_of(self, version: str) -> str:
        earlier = self.earlier
        if earlier and version[:1].isdecimal() and as_version(version) < as_version(earlier.below):
            return earlier.license
        return self.license

    def cpe_of(self, version: str) -> str:
        """A distribution's revision is left out: the database knows only upstream's versions."""
        upstream = re.match(r"(?:\d+:|[nv])?(\d[A-Za-z0-9.]*)", version)
        if not self.cpe:
            return ""
        product = self.cpe.replace("+", r"\+")
        return f"cpe:2.3:a:{product}:{upstream[1].rstrip('.') if upstream else '*'}{':*' * 7}"


class SoftwareFile(Model):
    format: Literal["1", 1] = "1"
    software: tuple[KnownSoftware, ...] = Field(min_length=1)


class SoftwareIndex:
    """Of two entries with one name, the first counts."""

    def __init__(self, files: Sequence[SoftwareFile]) -> None:
        by_name: dict[str, KnownSoftware] = {}
        for software in (software for file in files for software in file.software):
            by_name.setdefault(software.name.lower(), software)
        self.entries = tuple(by_name.values())
        self.with_library = cache(self._with_library)
        self._other_names: dict[str, list[str]] = {}

    def called(self, name: str) -> list[KnownSoftware]:
        """A name such as "GCC runtime library" stands for several."""
        return [software for software in self.entries if software.is_called(name)]

    def _with_library(self, stem: str) -> KnownSoftware | None:
        return next((one for one in self.entries if matches(stem, one.libraries)), None)

    def other_names(self, name: str) -> list[str]:
        """All that the software with this name, or with this library, is known by."""
        if name not in self._other_names:
            entries = filter(None, (*self.called(name), self.with_library(name.lower())))
            names = (other for one in entries for other in (one.name, *one.also, *one.libraries))
            self._other_names[name] = [other.removesuffix("*") for other in names]
        return self._other_names[name]

    @cached_property
    def symbols(self) -> dict[str, KnownSoftware]:
        return {name: software for software in self.entries for name in software.symbols}
