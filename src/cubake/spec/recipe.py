"""A recipe: how one component is obtained, built, laid out and checked."""

import re
from typing import Annotated, Literal, Self

from packaging.requirements import InvalidRequirement, Requirement
from pydantic import AfterValidator, ByteSize, Field, PositiveInt, model_validator

from cubake.spec.manifest import Vendored
from cubake.spec.model import Dotted, Model, Name, RelativePath, Sha256, Variable, Version, matching


def _requirement(text: str) -> str:
    try:
        parsed = Requirement(text)
    except InvalidRequirement:
        raise ValueError("expected a requirement such as name[extra]==1.0") from None
    if parsed.url:
        raise ValueError("expected a name and version; give an address as a `url` source")
    return str(parsed)


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"expected a regular expression ({error})") from None
    return text


PythonRequirement = Annotated[str, AfterValidator(_requirement)]
DebianPackage = Annotated[str, matching(r"[a-z0-9][a-z0-9.+-]+(:\w+)?", "a Debian package's name")]
OneLine = Annotated[str, matching(r"[^\x00-\x1f]*", "one line of text")]
Url = Annotated[
    str, matching(r"https?://[^\s/@]+/\S+", "an http(s) address with no password in it")
]
Environment = dict[Variable, OneLine]


class Option(Model):
    description: str = ""
    type: Literal["text", "flag", "list"] = "text"
    default: str | tuple[str, ...]
    choices: tuple[str, ...] = ()


class Source(Model):
    """One input. Give exactly one of pypi, sdist, debian, url and path."""

    pypi: PythonRequirement | None = None
    """Wheels, with their dependencies. They land in python/."""
    sdist: PythonRequirement | None = None
    debian: DebianPackage | None = None
    """One package of the base's Debian release, unpacked, without its dependencies."""
    url: Url | None = None
    path: RelativePath | None = None
    """A file or folder beside the recipe."""
    sha256: Sha256 | None = None
    """Of the file at `url`."""
    omit: tuple[Name, ...] = ()
    """Dependencies of `pypi` to leave out of this layer."""
    runs_on: Literal["board", "builder"] = "board"
    """In a toolchain: whose architecture the wheels are for. The builder's land in builder/."""
    subdir: RelativePath = "."
    """The folder to take from the archive. An sdist's top folder is already gone."""
    to: RelativePath = "."
    """Where it lands among the recipe's sources."""

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if sum(map(bool, (self.pypi, self.sdist, self.debian, self.url, self.path))) != 1:
            raise ValueError("expected exactly one of pypi, sdist, debian, url and path")
        if bool(self.url) != bool(self.sha256):
            raise ValueError("`url` and `sha256` go together")
        if not self.pypi and (self.omit or self.runs_on != "board"):
            raise ValueError("`omit` and `runs_on` go with `pypi` only")
        if self.pypi and (self.subdir, self.to) != (".", "."):
            raise ValueError("wheels take no `subdir` or `to`; use files.keep")
        return self


class DebianSystem(Model):
    suite: Name
    packages: tuple[DebianPackage, ...]
    """Installed with their dependencies, beside the essential packages."""
    python: Dotted
    """The version of this system's Python, for which wheels are chosen."""
    glibc: Dotted


class Build(Model):
    kind: Literal["unpack", "cmake", "make", "script"] = "unpack"
    toolchain: Name | None = None
    packages: tuple[DebianPackage, ...] = ()
    """More Debian packages for the builder. Add :arm64 to a library for the board."""
    link_against: tuple[Name, ...] = ()
    """Needed layers whose whole wheels, headers included, join the toolchain."""
    gpu: Annotated[str, matching(r"\d+[af]?", "a GPU target such as 110 or 110a")] | None = None
    """The GPU to compile for. Scripts see it as CUBAKE_GPU; CMake is told."""
    defines: dict[Variable, str] = {}
    """CMake's -D values, or make's variables."""
    targets: tuple[Annotated[str, matching(r"\w[\w./+-]*", "a target's name")], ...] = ()
    script: str = ""
    """Bash, run in the sources' folder, after CMake or make. Not a template: use `env`."""
    env: Environment = {}
    memory_per_job: Annotated[ByteSize, Field(ge=10_000_000)] = ByteSize(10**9)
    """The most that one compile job takes, such as 1.5 GB."""
    cpu_minutes: PositiveInt = 1
    """A rough cost of the whole compile, for the plan."""


class Placement(Model):
    pattern: RelativePath = Field(alias="from")
    """Files or folders. * stays within one folder; ** crosses folders."""
    to: RelativePath
    """The folder that they go into."""


class Files(Model):
    keep: tuple[Placement, ...] = ()
    """What goes into the layer. An unpacked recipe that names nothing keeps everything."""
    drop: tuple[RelativePath, ...] = ()
    """What is then taken out again."""
    link: tuple[Placement, ...] = ()
    """Relative links to make."""


class Claims(Model):
    gpu_code: tuple[RelativePath, ...] = ()
    """Files that must hold GPU code."""
    opens: tuple[str, ...] = ()
    """Sonames that are opened at run time."""
    vendored: tuple[Vendored, ...] = ()


class Check(Model):
    name: Name
    run: tuple[str, ...] = Field(min_length=1)
    """A command that must exit with 0 in a container of the image."""
    files: tuple[RelativePath, ...] = ()
    """Files beside the recipe, copied to the command's working folder."""
    expect: Annotated[str, AfterValidator(_pattern)] = ""
    """A regular expression that its output must hold."""
    gpu: bool = False
    """Whether it needs the board's GPU."""
    timeout: PositiveInt = 120
    """In seconds."""


class Example(Model):
    """The `docker run` line that is printed after a build."""

    docker_flags: tuple[str, ...] = ()
    command: tuple[str, ...]


class Recipe(Model):
    name: Name
    kind: Literal["layer", "base", "toolchain"] = "layer"
    description: str
    version: Version
    supplier: str
    license: str
    """An SPDX expression."""
    homepage: str = ""
    purl: str = ""
    commit: str = ""
    """The upstream commit that the sources hold."""
    needs: tuple[Name, ...] = ()
    options: dict[Variable, Option] = {}
    debian: DebianSystem | None = None
    """The system of a base, or the one that a toolchain runs in."""
    sources: tuple[Source, ...] = ()
    pins: tuple[PythonRequirement, ...] = ()
    """Resolved together with the image's wheels to hold their versions, but not installed."""
    build: Build = Field(default_factory=Build)
    files: Files = Field(default_factory=Files)
    claims: Claims = Field(default_factory=Claims)
    env: Environment = {}
    """Set in the image; from a toolchain, in the builds that use it."""
    checks: tuple[Check, ...] = ()
    example: Example | None = None

    @property
    def compiles(self) -> bool:
        return self.kind == "layer" and self.build.kind != "unpack"

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        build = self.build
        if (self.kind == "layer") == bool(self.debian):
            raise ValueError("a base or a toolchain has the key `debian`, and a layer does not")
        if self.kind == "base" and self.sources:
            raise ValueError("a base has no `sources`; put them in a layer")
        if self.compiles and not (build.toolchain and self.files.keep):
            raise ValueError("a recipe that compiles needs `build.toolchain` and `files.keep`")
        if build.kind == "script" and not build.script:
            raise ValueError("`build.kind: script` needs `build.script`")
        if build.kind == "unpack" and build.model_fields_set - {"kind"}:
            raise ValueError("these build settings need `build.kind`: cmake, make or script")
        if self.kind != "toolchain" and any(s.runs_on == "builder" for s in self.sources):
            raise ValueError("only a toolchain has sources that run on the builder")
        if strangers := set(build.link_against) - set(self.needs):
            raise ValueError(f"`link_against` names {min(strangers)}, which is not in `needs`")
        return self
