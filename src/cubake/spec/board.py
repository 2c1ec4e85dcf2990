"""What a board is: the facts that building for it and auditing against it depend on."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from cubake.spec.reading.model import (
    DEBIAN_ARCH,
    Arch,
    ComputeCapability,
    Dotted,
    Model,
    Name,
    OsFamily,
    matching,
)


class Cpu(Model):
    arch: Arch
    march: Annotated[str, matching(r"[\w.+-]+", "a value for -march")]
    """A -march that every unit of this board supports."""
    page_size: PositiveInt
    """In bytes."""
    sve: bool | None = None
    """Whether it has Arm's SVE instructions. Leave it out where that is not known."""


class Os(Model):
    name: str
    family: OsFamily = "linux"
    glibc: Dotted | None = None
    glibcxx: Dotted | None = None
    """The newest GLIBCXX_ symbol version of its libstdc++."""
    python: Dotted | None = None
    """The version of its `python3`."""
    kernel: Annotated[str, matching(r"\d[\w.+-]*", "what `uname -r` prints")] | None = Field(
        None, exclude_if=lambda kernel: kernel is None
    )
    """What `uname -r` prints, which is the value of `platform_release` in Python's markers."""

    @model_validator(mode="after")
    def _has_its_libraries(self) -> Self:
        if [bool(self.glibc), bool(self.glibcxx)] != [self.family == "linux"] * 2:
            raise ValueError("Linux has `glibc` and `glibcxx`, and Windows has neither")
        return self


class Driver(Model):
    cuda: Dotted
    """The CUDA version that the stock driver supports."""
    version: Dotted | None = None
    libraries: tuple[str, ...]
    """Sonames that the driver provides, also inside containers. * is a wildcard."""
    glibc: Dotted | None = None
    """The oldest glibc with which those libraries load in a container."""


class Compat(Model):
    use: Literal["forbidden", "allowed", "required"]
    """Whether a forward-compatibility driver may, or must, replace the stock libcuda."""
    package: Literal["standard", "orin"] = "standard"
    """Which of NVIDIA's compat packages fits."""
    compute_capability: ComputeCapability | None = None
    """What the GPU reports under that driver, where it differs."""


class Marker(Model):
    file: str
    contains: str = ""


class Board(Model):
    name: Name
    description: str
    extends: Name | None = None
    """A board whose facts apply wherever this file is silent."""
    cpu: Cpu
    os: Os
    compute_capability: ComputeCapability
    """What the GPU reports under the stock driver."""
    exact_cubins_before: Dotted | None = Field(None, exclude_if=lambda cuda: cuda is None)
    """Under a driver for an older CUDA than this, the GPU loads only its own cubins, and PTX."""
    driver: Driver
    compat: Compat
    docker_run: tuple[str, ...] = ()
    """Flags that give a container the GPU."""
    recognise: tuple[Marker, ...] = ()
    """A machine is this board when all of these files match."""
    references: dict[str, str] = {}
    """Where each fact comes from."""

    @property
    def each(self) -> "tuple[Board, ...]":
        """The real boards that it stands for. They are several only in a SharedBoard."""
        return (self,)

    @property
    def sm(self) -> str:
        """The GPU to compile for, as nvcc numbers it: 110 for Thor."""
        under_compat = self.compat.use == "required" and self.compat.compute_capability
        return (under_compat or self.compute_capability).replace(".", "")

    @property
    def sm_exact(self) -> str:
        """The same, with the features of that one GPU where nvcc has such a target: 110a."""
        return f"{self.sm}a" if int(self.sm) >= 90 else self.sm

    @property
    def debian_arch(self) -> str:
        return DEBIAN_ARCH[self.cpu.arch]

    @property
    def platform(self) -> str:
        return f"linux/{self.debian_arch}"

    @property
    def is_windows(self) -> bool:
        return self.os.family == "windows"

    @property
    def triplet(self) -> str:
        return f"{self.cpu.arch}-{'w64-mingw32' if self.is_windows else 'linux-gnu'}"
