"""A recipe: how one component is obtained, built, laid out and checked."""

from typing import Annotated, Literal, Self

from pydantic import ByteSize, Field, PositiveInt, model_validator

from cubake.spec.manifest import PlugIn, Vendored
from cubake.spec.model import (
    Model,
    Name,
    OsFamily,
    Pattern,
    RelativePath,
    Variable,
    Version,
    matching,
)
from cubake.spec.source import DebianPackage, DebianSystem, ForeignImage, PythonRequirement, Source

OneLine = Annotated[str, matching(r"[^\x00-\x1f]*", "one line of text")]
Environment = dict[Variable, OneLine]


class Option(Model):
    description: str = ""
    type: Literal["text", "flag", "list"] = "text"
    default: str | tuple[str, ...]
    choices: tuple[str, ...] = ()


class Build(Model):
    kind: Literal["unpack", "cmake", "make", "script"] = "unpack"
    toolchain: Name | None = None
    in_base: bool = False
    """Instead of a toolchain, use the foreign base's own compilers, on the board's kind of CPU."""
    otherwise: str = ""
    """For `in_base`: what a user with no such builder can do instead."""
    patches: tuple[RelativePath, ...] = ()
    """Files, or folders of .patch and .diff files, applied in order with `patch -p1`."""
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
    optional: bool = False
    """Whether it may match nothing."""


class Alias(Model):
    name: Annotated[str, matching(r"\w[^/]*", "a file's name")]
    of: RelativePath
    """The file, in some folder, beside which the link is made."""


class Files(Model):
    keep: tuple[Placement, ...] = ()
    """What goes into the layer. An unpacked recipe that names nothing keeps everything."""
    install: tuple[RelativePath, ...] = ()
    """Wheels among those files, to install into python/."""
    drop: tuple[RelativePath, ...] = ()
    """What is then taken out again."""
    alias: tuple[Alias, ...] = ()
    """Second names, such as a soname, for where the sources lack them."""
    link: tuple[Placement, ...] = ()
    """Relative links to make."""


class Claims(Model):
    gpu_code: tuple[RelativePath, ...] = ()
    """Files that must hold GPU code."""
    opens: tuple[str, ...] = ()
    """Sonames that are opened at run time."""
    compat_driver: RelativePath | None = None
    """The folder of a compat driver that goes first when it is newer than the board's."""
    vendored: tuple[Vendored, ...] = ()
    plug_ins: tuple[PlugIn, ...] = ()


class Check(Model):
    name: Name
    run: tuple[str, ...] = Field(min_length=1)
    """A command that must exit with 0 in a container of the image."""
    files: tuple[RelativePath, ...] = ()
    """Files beside the recipe, copied to the command's working folder."""
    expect: Pattern = ""
    """A regular expression that its output must hold."""
    gpu: bool = False
    """Whether it needs the board's GPU."""
    timeout: PositiveInt = 120
    """In seconds."""


class Example(Model):
    """The `docker run` line that is printed after a build."""

    docker_flags: tuple[str, ...] = ()
    command: tuple[str, ...]


class Request(Model):
    path: str
    body: str
    """JSON, as text."""
    tokens_per_second: str
    """Where the answer gives its speed: keys joined by dots."""


class Serve(Model):
    """How this recipe's server is started for a service."""

    command: tuple[str, ...] = Field(min_length=1)
    """The words {host} and {port} are filled in."""
    with_: dict[str, tuple[str, ...]] = Field(default={}, alias="with")
    """More words for each of model, draft_model and mmproj; the word {model} is its path."""
    on_gpu: tuple[str, ...] | None = None
    """More words, with which it fails rather than use the CPU. Without them it is CPU-only."""
    health: str
    """A route that answers 200 once it is ready."""
    request: Request | None = None
    """What `accept` asks of it."""


class Recipe(Model):
    name: Name
    kind: Literal["layer", "base", "toolchain"] = "layer"
    os: OsFamily = "linux"
    """Of the boards that it is for."""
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
    image: ForeignImage | None = None
    """For a base, instead of `debian`."""
    provides: tuple[Name, ...] = ()
    """Recipes that this base makes needless. They are added only if an image lists them."""
    sources: tuple[Source, ...] = ()
    pins: tuple[PythonRequirement, ...] = ()
    """Resolved together with the image's wheels to hold their versions, but not installed."""
    build: Build = Field(default_factory=Build)
    files: Files = Field(default_factory=Files)
    claims: Claims = Field(default_factory=Claims)
    env: Environment = {}
    """Set in the image; from a toolchain, in the builds that use it."""
    entrypoint: tuple[str, ...] = ()
    """Put before the image's entrypoint."""
    image_links: dict[RelativePath, RelativePath] = {}
    """Links from outside the prefix to paths in it. A foreign base's own folders get none."""
    checks: tuple[Check, ...] = ()
    example: Example | None = None
    serve: Serve | None = None

    @property
    def compiles(self) -> bool:
        return self.kind == "layer" and self.build.kind != "unpack"

    @property
    def ships_nothing(self) -> bool:
        """A base for Windows only stands for the user's own system."""
        return self.kind == "base" and self.os == "windows"

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        build, has_system = self.build, self.kind != "layer" and not self.ships_nothing
        if bool(self.debian) + bool(self.image) != has_system:
            raise ValueError("a Linux base or a toolchain has the key `debian`, and no other does")
        if self.kind != "base" and (self.image or self.provides):
            raise ValueError("only a base has `image` and `provides`")
        if self.kind == "base" and self.sources:
            raise ValueError("a base has no `sources`; put them in a layer")
        if self.compiles and not (bool(build.toolchain) != build.in_base and self.files.keep):
            raise ValueError(
                "a recipe that compiles needs `build.toolchain` or `in_base`, and `files.keep`"
            )
        if build.in_base and (build.packages or build.link_against or build.kind != "script"):
            raise ValueError("`in_base` runs a script, with no `packages` or `link_against`")
        if build.kind == "script" and not build.script:
            raise ValueError("`build.kind: script` needs `build.script`")
        if build.kind == "unpack" and build.model_fields_set - {"kind"}:
            raise ValueError("these build settings need `build.kind`: cmake, make or script")
        if self.kind != "toolchain" and any(s.runs_on == "builder" for s in self.sources):
            raise ValueError("only a toolchain has sources that run on the builder")
        if strangers := set(build.link_against) - set(self.needs):
            raise ValueError(f"`link_against` names {min(strangers)}, which is not in `needs`")
        return self
