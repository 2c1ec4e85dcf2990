"""Defines a step, which makes one layer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from cubake.layers.record import CacheOrigin
from cubake.spec.layer import Layer, LayerRole
from cubake.spec.manifest import Input
from cubake.spec.recipe import Build
from cubake.stage.compiler_cache import CcacheUse
from cubake.stage.inputs import KeyDocument, PlacedInput
from cubake.store import sha256_of_json

Action = Literal["install", "unpack", "compile", "link", "copy", "patch", "run"]
OnOutput = Callable[[str], None]


@dataclass(frozen=True)
class Step:
    layer: Layer
    action: Action
    document: KeyDocument
    """All that the layer's content depends on."""
    make: Callable[[Path, OnOutput], None]
    downloads: tuple[Input, ...] = ()
    inputs: Sequence[PlacedInput] = ()
    role: LayerRole = "layer"
    is_system: bool = False
    """Whether it changes the base's system, and so runs after those below it that do."""
    check_beside: Callable[[Sequence["Step"]], None] | None = None
    """Compares its layer with those of the build's other steps, once all are made."""
    again: bool = False
    """Whether it runs although the store has its layer."""
    rests_on: tuple[str, ...] = ()
    """The keys of the steps whose very bytes it needs. It is made again if those change."""
    uses_network: bool = False
    rests_on_network: bool = False

    # The rest is for a layer that is compiled.
    build: Build = field(default_factory=Build)
    stage_key: str = ""
    """The key of what its stage exports."""
    run_stage: Callable[[Path, OnOutput, CcacheUse], None] | None = None
    made_from: Callable[[], dict[str, Path]] = dict
    """Gives the paths in the store of source.tar and patches.tar."""
    source_downloads: tuple[Input, ...] = ()
    """The downloads that `made_from` needs."""
    maker_with: Callable[[CcacheUse], Callable[[Path, OnOutput], None]] | None = None
    origin: CacheOrigin | None = None
    """The shared compiler cache that `make` uses."""

    @cached_property
    def key(self) -> str:
        return sha256_of_json(self.document)

    @property
    def name(self) -> str:
        return self.layer.name + (" (links)" if self.role == "links" else "")

    @property
    def local(self) -> list[PlacedInput]:
        """The local sources, as they were when the key was made."""
        return [placed for placed in self.inputs if placed.local]

    @property
    def is_reproducible(self) -> bool:
        return not (self.uses_network or self.rests_on_network)

    @property
    def is_costly(self) -> bool:
        """Whether it compiles, installs or runs, and so is worth a place in a shared cache.

        One that is not reproducible has no place there, since its key does not tell its bytes.
        """
        is_slow = bool(self.stage_key) or (self.is_system and self.action in ("install", "run"))
        return is_slow and self.is_reproducible

    def over(self, below: Sequence["Step"]) -> "Step":
        """A `run` step may give other bytes each time, and the system above it must follow."""
        ran = tuple(step.key for step in below if self.is_system and step.action == "run")
        rests_on = self.rests_on or ran
        lower = (step.is_reproducible for step in below if step.key in rests_on)
        return replace(self, rests_on=rests_on, rests_on_network=not all(lower))

    def with_ccache(self, ccache: CcacheUse) -> "Step":
        if not self.maker_with:
            return self
        return replace(self, make=self.maker_with(ccache), action="compile")


def system_of(steps: Sequence[Step]) -> list[Step]:
    """Leaves out copied files, so that an edit of them does not install packages again."""
    return [step for step in steps if step.is_system and step.action != "copy"]
