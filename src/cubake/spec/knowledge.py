"""Models what cubake knows of particular libraries and packages, from `knowledge/*.yaml`."""

import re
from collections.abc import Collection, Iterable
from fnmatch import translate
from functools import cache
from typing import Annotated, Literal

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from pydantic import ByteSize, Field, PositiveInt

from cubake.spec.reading.model import Dotted, Model, Name, Pattern
from cubake.spec.recipe import Environment
from cubake.spec.source import DebianPackage, PackageName, PythonRequirement

Trait = Literal[
    "picks-gpu-code",
    "has-extra-kernels",
    "multi-gpu",
    "optional",
    "driver-extra",
    "in-every-os",
    "in-os-packages",
    "in-windows",
    "visual-cpp",
]
PackageTrait = Literal["has-gpu-build", "compiles-c", "is-cuda", "part-of-cuda"]
Wildcards = Annotated[tuple[str, ...], Field(min_length=1)]
_Text = Annotated[str, Field(min_length=1)]


class KnownFact(Model):
    reason: _Text
    """Why it is so."""
    source: _Text
    """Where that can be checked: a file of the package, a document or a measurement."""


class KnownLibraries(KnownFact):
    names: Wildcards
    """File names or sonames. * is a wildcard. Write those of Windows in lower case."""
    trait: Trait
    """What is true of them.

    picks-gpu-code: it chooses among its fat binaries at run time, so one that loads is enough.
    has-extra-kernels: its fat binaries for single GPUs are optional, and the others must load.
    multi-gpu: its kernels run only across several GPUs, so it needs no code for the board's.
    optional: a plug-in that ordinary use does not load. What it links may be absent.
    driver-extra: an optional part of a compat driver. What it links may be absent.
    in-every-os: every board's OS has it, so a bundle need not.
    in-os-packages: a board's OS may have it, so a bundle that needs it gets only a warning.
    in-windows, visual-cpp: it is part of Windows, or of the Visual C++ Redistributable.
    """


class KnownPackages(KnownFact):
    names: Wildcards
    """Names of Python packages, in lower case and with - between words. * is a wildcard."""
    trait: PackageTrait
    """What is true of them.

    has-gpu-build: it also comes in a CPU-only build of the same name.
    is-cuda: it is one of CUDA's libraries, so a GPU package that requires it is a CUDA build.
    part-of-cuda: it belongs to NVIDIA's toolkit, so its files do not count as users of CUDA.
    compiles-c: it compiles C against Python.h at run time.
    """


class LibrarySuite(KnownFact):
    """A library in several parts, which open each other and must be of one version."""

    title: _Text
    names: Wildcards
    """The sonames of the parts."""
    packages: Pattern
    """Is found in the names of the packages that hold it. Group 1, if any, is the CUDA major."""
    install: _Text
    """The package to install instead of a wrong one. CUDA_MAJOR stands for that number."""


class OpenedParts(KnownFact):
    """Parts that no file links, and without which a library fails at its first real work."""

    names: Wildcards
    """The sonames of the libraries that open them."""
    parts: Wildcards
    """Each is needed only by a library whose strings name it."""


class OwnLibraries(KnownFact):
    package: Name
    names: Wildcards
    """Sonames that nothing but this Python package brings."""


class BinaryInterface(KnownFact):
    """An interface for extension modules that a Python package has given up."""

    title: _Text
    package: Name
    until: Dotted
    """The first version of the package that refuses such modules."""
    imports: _Text
    """The module, of the form a.b._c, that an extension for this interface names."""
    unless: _Text
    """The module that an extension also names if it knows the newer interface."""

    def is_needed_by(self, named_modules: Collection[str]) -> bool:
        return self.imports in named_modules and self.unless not in named_modules


class SameCuda(KnownFact):
    """A Python package whose import fails unless it is built for the CUDA of another."""

    package: Name
    host: Name
    compares: Literal["major", "minor"]
    until: Dotted | None = None
    """The first version of the package that no longer does so."""


class GlibcSymbols(KnownFact):
    added: dict[Dotted, tuple[str, ...]]
    """The symbols that each release of glibc was the first to define."""


class Cure(KnownFact):
    """What an image.yaml needs if it has one of `packages`, `indexes` or the keys of `replace`.

    Its `reason` becomes the comment there.
    """

    when: _Text = "true"
    """A condition on `board`, `cuda` (the major version of its driver), `image` and `recipes`."""
    packages: tuple[PythonRequirement, ...] = ()
    """Each with the range of its versions that the cure is for."""
    indexes: tuple[str, ...] = ()
    """Addresses of package indexes to omit. * is a wildcard."""
    labels: tuple[str, ...] = ()
    """What follows the + in the versions that only those indexes have."""
    replace: dict[PackageName, PythonRequirement] = {}
    overrides: tuple[PythonRequirement, ...] = ()
    omit: tuple[PackageName, ...] = ()
    layers: tuple[Name, ...] = ()
    apt: tuple[DebianPackage, ...] = ()
    import_env: tuple[_Text, ...] = ()
    """Each NAME=VALUE is set for the check that `cubake new image` writes."""
    despite_marker: bool = False
    """Whether `layers` are also for a project that asks for the package only on x86."""
    otherwise: str = ""
    """There is no cure, and this is what the user can do instead."""

    @property
    def ranges(self) -> dict[str, SpecifierSet]:
        parsed = map(Requirement, (*self.packages, *self.replace))
        return {canonicalize_name(package.name): package.specifier for package in parsed}

    @property
    def stops_lock(self) -> bool:
        return bool(self.replace or self.overrides or self.omit or self.otherwise)


class KnownBuild(KnownFact):
    """What a package's build needs beyond what its source declares.

    The values of `env` and `config_settings` are templates, with `board` and `boards`.
    """

    packages: Annotated[tuple[PythonRequirement, ...], Field(min_length=1)]
    """Each with the range of its versions that this is for."""
    requires: tuple[PythonRequirement, ...] = ()
    """Build requirements. One replaces the project's own of the same name."""
    cuda: tuple[Name, ...] = ()
    """Parts of the CUDA toolkit to compile against, such as cublas, in the toolchain's release."""
    env: Environment = {}
    config_settings: dict[str, str] = {}
    gpu: bool | None = None
    """True if these settings are for its GPU code, and false if its wheel holds none."""
    memory_per_job: Annotated[ByteSize, Field(ge=10_000_000)] | None = None
    """The most memory that one compile job uses."""
    cpu_minutes: PositiveInt | None = None
    """A rough estimate of the CPU time of the whole compile, shown in the build plan."""
    layers: tuple[Name, ...] = ()
    """The recipes that `new` and `lock --fix` add to an image, along with the package."""

    def is_for(self, name: str, version: str) -> bool:
        """A version that only the back end can tell counts as any."""
        return any(
            not version or package.specifier.contains(version, prereleases=True)
            for package in map(Requirement, self.packages)
            if canonicalize_name(package.name) == canonicalize_name(name)
        )


class DebianFacts(KnownFact):
    libraries: dict[DebianPackage, Wildcards] = {}
    """The sonames that each package of the base's Debian holds."""
    programs: dict[DebianPackage, tuple[str, ...]] = {}
    """The commands of each that a project's code may start."""
    renamed: dict[DebianPackage, DebianPackage] = {}
    """The successor of each package that it no longer has."""


class Advice(KnownFact):
    rule: Name
    paths: Wildcards = ("*",)
    """The files that it is about, as findings name them."""
    text: _Text
    """Is added to the fix of those findings."""


class Knowledge(Model):
    libraries: tuple[KnownLibraries, ...] = ()
    packages: tuple[KnownPackages, ...] = ()
    suites: tuple[LibrarySuite, ...] = ()
    opened_parts: tuple[OpenedParts, ...] = ()
    own_libraries: tuple[OwnLibraries, ...] = ()
    interfaces: tuple[BinaryInterface, ...] = ()
    same_cuda: tuple[SameCuda, ...] = ()
    glibc: tuple[GlibcSymbols, ...] = ()
    cures: tuple[Cure, ...] = ()
    builds: tuple[KnownBuild, ...] = ()
    debian: tuple[DebianFacts, ...] = ()
    advice: tuple[Advice, ...] = ()

    @classmethod
    def joined(cls, parts: "list[Knowledge]") -> "Knowledge":
        return cls(
            **{
                section: tuple(fact for part in parts for fact in getattr(part, section))
                for section in cls.model_fields
            }
        )

    def pattern(self, trait: Trait) -> re.Pattern[str]:
        return any_of(
            name for known in self.libraries if known.trait == trait for name in known.names
        )

    def has(self, name: str, trait: Trait) -> bool:
        return any(matches(name, known.names) for known in self.libraries if known.trait == trait)

    def package_has(self, name: str, trait: PackageTrait) -> bool:
        return any(matches(name, known.names) for known in self.packages if known.trait == trait)

    def builds_of(self, name: str, version: str) -> tuple[KnownBuild, ...]:
        """The project's own entries come first, and win."""
        return tuple(known for known in self.builds if known.is_for(name, version))

    def debian_package_of(self, soname: str) -> str | None:
        packages = (pair for known in self.debian for pair in known.libraries.items())
        return next((name for name, sonames in packages if matches(soname, sonames)), None)

    @property
    def debian_programs(self) -> dict[str, str]:
        packages = (pair for known in self.debian for pair in known.programs.items())
        return {program: name for name, programs in packages for program in programs}

    def debian_successor(self, package: str) -> str | None:
        return next(filter(None, (known.renamed.get(package) for known in self.debian)), None)

    def suite_of(self, soname: str) -> LibrarySuite | None:
        return next((suite for suite in self.suites if matches(soname, suite.names)), None)


def any_of(wildcards: Iterable[str]) -> re.Pattern[str]:
    return _compiled(tuple(wildcards))


def matches(name: str, wildcards: tuple[str, ...]) -> bool:
    return _compiled(wildcards).match(name) is not None


@cache
def _compiled(wildcards: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, wildcards)) or "(?!)")
