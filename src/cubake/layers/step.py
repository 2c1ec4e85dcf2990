"""Defines a step, which makes one layer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from cubake.layers.record import CacheOrigin
from cubake.spec.manifest import Input
from cubake.spec.stack import StackComponent
from cubake.stage.compiler_cache import CcacheUse
from cubake.stage.inputs import KeyDocument, PlacedInput
from cubake.store import sha256_of_json

Action = Literal["install", "unpack", "compile", "link", "copy"]
OnOutput = Callable[[str], None]
BuildContext = dict[str, Path | bytes]


@dataclass(frozen=True)
class Step:
    component: StackComponent
    action: Action
    key: str
    downloads: tuple[Input, ...]
    make: Callable[[Path, OnOutput], None]
    made_from: Callable[[], dict[str, Path]] = dict
    """Gives the paths in the store of source.tar and patches.tar, for a layer that is compiled."""
    document: KeyDocument = field(default_factory=dict)
    """The document that `key` is the sha256 of."""
    local: tuple[PlacedInput, ...] = ()
    """The local sources, as they were when the key was made."""
    stage_key: str = ""
    """The key of what a compiled layer's stage exports."""
    is_system: bool = False
    """Whether it changes the base's system, and so runs after those below it that do."""
    source_downloads: tuple[Input, ...] = ()
    """The downloads that `made_from` needs."""
    run_stage: Callable[[Path, OnOutput, CcacheUse], None] | None = None
    """Runs a compiled layer's stage, and writes what that exports."""
    maker_with: Callable[[CcacheUse], Callable[[Path, OnOutput], None]] | None = None
    origin: CacheOrigin | None = None
    """The shared compiler cache that `make` uses."""
    again: bool = False
    """Whether it runs although the store has its layer."""

    @property
    def is_costly(self) -> bool:
        """Whether it compiles or installs, and so is worth a place in a shared cache."""
        return bool(self.stage_key) or (self.is_system and self.action == "install")

    def with_ccache(self, ccache: CcacheUse) -> "Step":
        if not self.maker_with:
            return self
        return replace(self, make=self.maker_with(ccache), action="compile")

    @property
    def name(self) -> str:
        """A recipe's links from outside the prefix are a layer of their own."""
        return self.component.name + (" (links)" if "image_links" in self.document else "")


def keyed_step(
    component: StackComponent,
    action: Action,
    document: KeyDocument,
    make: Callable[[Path, OnOutput], None],
    downloads: Sequence[Input] = (),
    placed_inputs: Sequence[PlacedInput] = (),
    *,
    is_system: bool = False,
) -> Step:
    return Step(
        component,
        action,
        sha256_of_json(document),
        tuple(downloads),
        make,
        document=document,
        local=tuple(placed for placed in placed_inputs if placed.local),
        is_system=is_system,
    )
