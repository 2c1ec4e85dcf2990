"""What a layer says about itself, in share/cubake/<recipe>.json under the prefix."""

from typing import Literal

from pydantic import ConfigDict, Field

from cubake.spec.model import Arch, Model, RelativePath

PREFIX = "opt/cubake"
"""Where a layer's tar puts its files. Every path in a manifest is relative to it."""
MANIFEST_FOLDER = "share/cubake"
LICENSE_FOLDER = "share/licenses"
PYTHON_FOLDER = "python"
BOARD_LABEL = "io.cubake.board"
INHERITED_LABEL = "io.cubake.inherited-layers"
"""On an image: how many layers at the bottom are a foreign base's."""


class Record(Model):
    """Stored data. A later release may add fields without changing the format's number."""

    model_config = ConfigDict(extra="ignore")


class Input(Record):
    kind: str
    """wheel, sdist, debian, conda, url, git, image or path."""
    name: str
    version: str = ""
    file: str
    size: int
    sha256: str
    """For git, of our tar of the checkout. For an image, its digest in the registry."""
    url: str = ""
    """Only where the recipe itself gives the address. A repository's ends in #ref."""


class Vendored(Model):
    """Somebody else's code inside the files of this layer."""

    name: str
    version: str = ""
    supplier: str
    license: str
    """An SPDX expression."""
    purl: str = ""
    inside: tuple[RelativePath, ...]
    """The files that hold it. A recipe may give patterns."""
    license_files: tuple[RelativePath, ...] = ()


class PlugIn(Model):
    """A DLL with the GPU code of a program, which runs on the CPU when it cannot load it."""

    program: RelativePath
    library: RelativePath
    made_by: RelativePath
    """A script of the layer that makes the library on the user's machine."""


class RecipeManifest(Record):
    format: Literal[1] = 1
    recipe: str
    version: str
    description: str
    supplier: str
    license: str
    homepage: str = ""
    purl: str = ""
    commit: str = ""
    arch: Arch
    needs: tuple[str, ...] = ()
    options: dict[str, bool | str | tuple[str, ...]] = {}
    compiled: bool = False
    """False when the layer holds other people's packages as they came."""
    gpu_targets: tuple[str, ...] = ()
    """What we compiled for, such as sm_110a."""
    sources: tuple[Input, ...] = ()
    patches: tuple[Input, ...] = ()
    build_tools: tuple[Input, ...] = ()
    """Used to compile the layer, and not shipped in it."""
    files: dict[str, str] = {}
    """Path to sha256, for each regular file but the manifest. Empty in a base: dpkg has them."""
    links: dict[str, str] = {}
    license_files: tuple[str, ...] = ()
    gpu_code: tuple[str, ...] = ()
    """Files that must hold GPU code."""
    opens: tuple[str, ...] = ()
    """Sonames that are opened at run time, and so appear in no DT_NEEDED."""
    compat_driver: str = ""
    """A folder that the launcher puts first when its driver is newer than the board's."""
    vendored: tuple[Vendored, ...] = ()
    plug_ins: tuple[PlugIn, ...] = Field(default=(), exclude_if=lambda claims: not claims)
