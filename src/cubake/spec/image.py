"""Defines the model of image.yaml, which names a board, a base and the layers on top of it."""

from datetime import date
from ipaddress import IPv4Address
from typing import Annotated, Any, Literal

from pydantic import ByteSize, Field, IPvAnyAddress, PositiveInt, StringConstraints, model_validator

from cubake.spec.model import Model, Name, RelativePath, Sha256, Variable, Version, matching

Sentence = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class LayerChoice(Model):
    """A recipe and its options. If no option is set, the recipe's name alone is enough."""

    recipe: Name
    options: dict[str, str | tuple[str, ...]] = {}

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"recipe": value} if isinstance(value, str) else value


class Waiver(Model):
    """Accepts an audit finding or a licence prohibition until the date `expires`."""

    rule: Name
    path: str = "*"
    """The files that the waiver covers, written as the finding prints them. * is a wildcard."""
    reason: Sentence
    expires: date
    decided_by: Sentence | None = None
    """Who made the decision. It is required for a waiver of a licence rule."""


class ServiceChoice(Model):
    """A server that runs on the board from the bundle, without Docker."""

    recipe: Name | None = None
    """The recipe whose server to start. Needed only if several layers have a `serve` key."""
    port: int = Field(ge=1, le=65535)
    host: IPvAnyAddress = IPv4Address("127.0.0.1")
    model: RelativePath | None = None
    """A file in the board's model folder. It must also be listed under `models`."""
    draft_model: RelativePath | None = None
    mmproj: RelativePath | None = None
    arguments: tuple[str, ...] = ()
    env: dict[Variable, str] = {}
    after: tuple[Name, ...] = ()
    """The services that must be healthy before this one starts."""
    health_timeout: PositiveInt = 600
    """How many seconds the service may take to become healthy."""
    huge_pages: ByteSize = ByteSize(0)
    """How much of the board's huge page pool the service needs, such as 12 GiB."""
    allow_cpu: bool = False


class ModelFile(Model):
    source: Sentence
    """Where the board's owner can get the file. Models are never shipped in a release."""
    sha256: Sha256 | None = None


DESTINATION_PATTERN = (
    r"(hf|modelscope):[A-Za-z0-9][\w.-]*/[A-Za-z0-9][\w.-]*"
    r"|oci:[a-z0-9][a-z0-9._-]*(:[0-9]+)?(/[a-z0-9][a-z0-9._-]*)+"
)
Repository = Annotated[
    str, matching(DESTINATION_PATTERN, "hf:OWNER/NAME, modelscope:OWNER/NAME or oci:REGISTRY/NAME")
]


class CardText(Model):
    """Plain text in English and Chinese. An empty line starts a new paragraph."""

    en: str = ""
    zh: str = ""


class Publishing(Model):
    to: tuple[Repository, ...] = ()
    """The destinations that `cubake publish` uses when --to is not given."""
    about: CardText = Field(default_factory=CardText)
    """Your own description, for the model card on Hugging Face or ModelScope."""
    credits: tuple[Sentence, ...] = ()
    pip_also: tuple[Sentence, ...] | None = None
    """Further packages in the card's `pip install` command for a wheel. The default is the cuDNN
    package for the board's CUDA version.
    """


Output = Literal["image", "bundle", "wheel", "zip"]


class Image(Model):
    name: Name
    description: str = ""
    version: Version = "0.1.0"
    board: Name
    base: LayerChoice = Field(default_factory=lambda: LayerChoice(recipe="debian"))
    layers: tuple[LayerChoice, ...]
    """The layers, from the bottom up. The recipes that a layer needs are added below it. List a
    toolchain here only to set its options.
    """
    outputs: tuple[Output, ...] = Field(default=("image",), min_length=1)
    """What to produce. `image` is a Docker image, `bundle` is the layers without a base, `wheel` is
    the wheels in the layers, and `zip` is an archive for Windows.
    """
    services: dict[Name, ServiceChoice] = {}
    models: dict[RelativePath, ModelFile] = {}
    extra_files: tuple[RelativePath, ...] = ()
    """Files and folders of the project to copy into a release."""
    waivers: tuple[Waiver, ...] = ()
    publish: Publishing = Field(default_factory=Publishing)
