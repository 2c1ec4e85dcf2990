"""An image: a board, a base and layers."""

from datetime import date
from ipaddress import IPv4Address
from typing import Annotated, Any, Literal

from pydantic import ByteSize, Field, IPvAnyAddress, PositiveInt, StringConstraints, model_validator

from cubake.spec.model import Model, Name, RelativePath, Sha256, Variable, Version, matching

Sentence = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class LayerChoice(Model):
    """A recipe with its options. The recipe's name alone is short for one with none."""

    recipe: Name
    options: dict[str, str | tuple[str, ...]] = {}

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"recipe": value} if isinstance(value, str) else value


class Waiver(Model):
    """Sets an audit finding or a licence prohibition aside, until a date."""

    rule: Name
    path: str = "*"
    """The files that it covers, as the finding names them. * is a wildcard."""
    reason: Sentence
    expires: date
    decided_by: Sentence | None = None
    """Who decided. A waiver of a licence prohibition needs it."""


class ServiceChoice(Model):
    """A server that runs from the bundle."""

    recipe: Name | None = None
    """Needed only when several layers can serve."""
    port: int = Field(ge=1, le=65535)
    host: IPvAnyAddress = IPv4Address("127.0.0.1")
    model: RelativePath | None = None
    """A file in the board's model folder, listed under `models`."""
    draft_model: RelativePath | None = None
    mmproj: RelativePath | None = None
    arguments: tuple[str, ...] = ()
    env: dict[Variable, str] = {}
    after: tuple[Name, ...] = ()
    """Services that must be healthy first."""
    health_timeout: PositiveInt = 600
    """In seconds."""
    huge_pages: ByteSize = ByteSize(0)
    """How much of the board's pool it needs, such as 12 GiB."""
    allow_cpu: bool = False


class ModelFile(Model):
    source: Sentence
    """Where the board's owner gets it. Models are never shipped."""
    sha256: Sha256 | None = None


DESTINATION_PATTERN = (
    r"(hf|modelscope):[A-Za-z0-9][\w.-]*/[A-Za-z0-9][\w.-]*"
    r"|oci:[a-z0-9][a-z0-9._-]*(:[0-9]+)?(/[a-z0-9][a-z0-9._-]*)+"
)
Repository = Annotated[
    str, matching(DESTINATION_PATTERN, "hf:OWNER/NAME, modelscope:OWNER/NAME or oci:REGISTRY/NAME")
]


class CardText(Model):
    """Plain text. An empty line starts a paragraph."""

    en: str = ""
    zh: str = ""


class Publishing(Model):
    to: tuple[Repository, ...] = ()
    """Where `cubake publish` goes without --to."""
    about: CardText = Field(default_factory=CardText)
    """Your own words on a hub's card."""
    credits: tuple[Sentence, ...] = ()
    pip_also: tuple[Sentence, ...] | None = None
    """What the card installs beside a wheel. By default, the cuDNN for the board's CUDA."""


Output = Literal["image", "bundle", "wheel", "zip"]


class Image(Model):
    name: Name
    description: str = ""
    version: Version = "0.1.0"
    board: Name
    base: LayerChoice = Field(default_factory=lambda: LayerChoice(recipe="debian"))
    layers: tuple[LayerChoice, ...]
    """Bottom first. What they need is added below them; toolchains are listed to set options."""
    outputs: tuple[Output, ...] = Field(default=("image",), min_length=1)
    """`bundle` is the layers with no base, `wheel` the wheels in them, and `zip` for Windows."""
    services: dict[Name, ServiceChoice] = {}
    models: dict[RelativePath, ModelFile] = {}
    extra_files: tuple[RelativePath, ...] = ()
    """Files and folders of the project that go into a release."""
    waivers: tuple[Waiver, ...] = ()
    publish: Publishing = Field(default_factory=Publishing)
