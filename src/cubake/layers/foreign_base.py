"""Uses somebody else's image as the base. Its layers are copied into the store, like our own."""

from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

from cubake import engine
from cubake.errors import InputError
from cubake.layers.loading import ensure_loaded
from cubake.layers.record import BuiltImage, BuiltLayer
from cubake.lock import LockedInputs
from cubake.sources import Fetcher, local_input, oci
from cubake.spec.manifest import Input
from cubake.spec.source import ForeignImage
from cubake.spec.stack import Stack


@dataclass
class ForeignBase:
    stack: Stack
    image: ForeignImage
    input: Input
    fetcher: Fetcher
    remote_builder: bool

    @classmethod
    def of(
        cls, stack: Stack, locks: LockedInputs, fetcher: Fetcher, *, remote_builder: bool
    ) -> "ForeignBase | None":
        base = stack.base
        if not base.recipe.image:
            return None
        if (
            base.replacement
            and remote_builder
            and any(layer.recipe.build.in_base for layer in stack.recipes)
        ):
            raise InputError(
                "Another builder cannot see a base that --source gives.",
                fix="Push the base to a registry, and name it under `rewrite` in mirrors.yaml.",
            )
        source = local_input(base.replacement) if base.replacement else locks.of(base.name)[0]
        return cls(stack, base.recipe.image, source, fetcher, remote_builder)

    @cached_property
    def content(self) -> oci.BaseImage:
        fetcher, platform = self.fetcher, self.stack.board.platform
        if archive := self.stack.base.replacement:
            return oci.from_archive(archive, self.input.sha256, platform, fetcher.store)
        return oci.pulled(
            self.input, platform, fetcher.store, fetcher.mirrors, offline=fetcher.offline
        )

    @property
    def layers(self) -> list[BuiltLayer]:
        name, blob = self.stack.base.name, self.fetcher.store.blob
        return [
            BuiltLayer(recipe=name, sha256=layer, size=blob(layer).stat().st_size, role="inherited")
            for layer in self.content.layers
        ]

    def for_stages(self) -> str:
        """Gives the reference for FROM. For the engine's own builder it is a local tag."""
        if self.remote_builder:
            return oci.by_digest(self.input, self.fetcher.mirrors)
        alone = BuiltImage(
            name=f"base-{self.input.sha256[:12]}-{self.stack.board.debian_arch}",
            version=self.stack.base.recipe.version,
            board=self.stack.board.name,
            config=self.content.config,
            layers=tuple(self.layers),
        )
        with closing(engine.connect()) as client:
            ensure_loaded(client, alone, self.fetcher.store)
        return alone.tag
