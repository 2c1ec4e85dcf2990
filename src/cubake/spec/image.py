"""An image: a board, a base and layers."""

from datetime import date
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints, model_validator

from cubake.spec.model import Model, Name, Version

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


class Image(Model):
    name: Name
    description: str = ""
    version: Version = "0.1.0"
    board: Name
    base: LayerChoice = Field(default_factory=lambda: LayerChoice(recipe="debian"))
    layers: tuple[LayerChoice, ...]
    """Bottom first. What they need is added below them; toolchains are listed to set options."""
    outputs: tuple[Literal["image", "wheel"], ...] = Field(default=("image",), min_length=1)
    """`image` is tagged in Docker; `wheel` copies the wheels that the layers keep to dist/."""
    waivers: tuple[Waiver, ...] = ()
