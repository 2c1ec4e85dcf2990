"""Takes a build's costly layers and compiler caches from shared caches, or checks those caches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from cubake import consulted, progress
from cubake.errors import CubakeError, FailedError, InputError
from cubake.layers import schedule
from cubake.layers.plan import CacheOffer
from cubake.layers.record import BuiltImage, CacheOrigin, recall_origin, remember_origin
from cubake.layers.step import Step
from cubake.spec.reading.model import Arch
from cubake.spec.settings import SETTINGS_FILE
from cubake.stage.compiler_cache import CcacheUse, compiler_cache_key
from cubake.terminal import err, out, warn
from cubake.text import listed, printable
from cubake.workspace import Workspace

if TYPE_CHECKING:
    from cubake.layers.shared.reading import CacheSearch, PublicKey, TrustedEntry

_WITHOUT_CACHE = "`cubake build --no-layer-cache` and `cubake wheel --no-layer-cache` use no cache."


@dataclass(frozen=True)
class CacheOptions:
    places: Sequence[str] | None = None
    """None means those of cubake.yaml."""
    strict: bool = False
    verify: bool = False


def require_trusted(workspace: Workspace, built: BuiltImage) -> None:
    for layer in built.layers:
        if layer.from_cache and not _is_trusted(workspace, layer.from_cache):
            raise FailedError(
                f"{layer.recipe} rests on an entry of {layer.from_cache.place}, signed by a key "
                "that is not in `layer_cache.trusted_keys`.",
                fix=f"Run `cubake build {built.name}`, which replaces that layer.",
            )


def _is_trusted(workspace: Workspace, origin: CacheOrigin) -> bool:
    """An entry of a folder has no signer."""
    return not origin.signer or any(key.sha256 == origin.signer for key in _trusted_keys(workspace))


def _trusted_keys(workspace: Workspace) -> "list[PublicKey]":
    from cubake.layers.shared.reading import PublicKey

    files = [workspace.project / file for file in workspace.settings.layer_cache.trusted_keys]
    for file in files:
        consulted.note(file)
    return [PublicKey.read(file) for file in files]


class CacheUse:
    """`offers` says what the caches have for the steps, and `take` downloads that."""

    def __init__(self, workspace: Workspace, options: CacheOptions, offline: bool) -> None:
        self._workspace, self._store = workspace, workspace.store
        self._options, self._offline = options, offline
        self._offered: dict[str, TrustedEntry] = {}
        self._to_compare: dict[str, list[TrustedEntry]] = {}

    def offers(
        self, steps: Sequence[Step], builder: Arch, *, layers_only: bool = False
    ) -> tuple[list[Step], dict[str, CacheOffer]]:
        """Gives the steps as they are to run, and by key what comes from a cache."""
        steps = [self._without_untrusted(step) for step in steps]
        if self._options.verify:
            return self._made_again(steps, builder), {}
        wanted = [
            step for step in steps if step.is_costly and schedule.is_pending(step, self._store)
        ]
        self._offered = {
            step.key: found for step in wanted if (found := self._best(step, builder, layers_only))
        }
        return list(steps), {
            key: CacheOffer(found.place.name, found.entry.packed.size, found.entry.kind == "layer")
            for key, found in self._offered.items()
        }

    def take(self, steps: Sequence[Step]) -> list[Step] | None:
        """Gives None if an entry proves damaged. The offers are different then."""
        if not self._offered:
            return list(steps)
        entries = [found.entry for found in self._offered.values()]
        size = sum(entry.packed.size + entry.tar.size for entry in entries)
        self._store.require_space(size, "What comes from the cache")
        with progress.activities() as shown:
            taken = [self._taken(step, shown) for step in steps]
        return None if None in taken else list(filter(None, taken))

    def compare(self, steps: Sequence[Step]) -> None:
        """With the option `verify`, fails unless the caches hold the bytes that were just made."""
        wrong = []
        for step in steps:
            for found in self._to_compare.get(step.key, ()):
                problem = found.difference_from(str(self._store.recall(step.key)), self._store)
                outcome = f"{problem} Its name is {found.name}." if problem else "The same bytes."
                out.print(printable(f"{step.name} in {found.place.name}: {outcome}"))
                if problem:
                    wrong.append(step.name)
        if wrong:
            names = listed(dict.fromkeys(wrong))
            raise FailedError(
                f"The cache has other bytes for {names}, so nothing was tagged.",
                fix="The recipe is not reproducible, or the cache is not to be trusted. The layers "
                "that were made here are kept, and the next build uses them.",
            )

    def _without_untrusted(self, step: Step) -> Step:
        """Has the store forget a layer that rests on a key that this project does not trust."""
        store = self._store
        origin = recall_origin(store, step.key)
        if not origin or _is_trusted(self._workspace, origin):
            return step
        if store.recall(step.key):
            warn(
                f"The {step.name} in the store is not used: its {origin.kind} came from "
                f"{origin.place}, signed by a key that is not in `layer_cache.trusted_keys`."
            )
            store.forget(step.key)
        if origin.kind == "layer":
            return step
        store.forget(step.stage_key)
        # The builder's own compiler cache has kept the results that it was given.
        return step.with_ccache(CcacheUse.ignoring_results())

    @cached_property
    def _search(self) -> "CacheSearch | None":
        """The caches' code is loaded only if a costly layer is missing and a cache is named."""
        settings, given = self._workspace.settings.layer_cache, self._options.places
        if not (names := list(dict.fromkeys(settings.places if given is None else given))):
            return None

        from cubake.layers.shared.places import is_remote, open_place
        from cubake.layers.shared.reading import CacheSearch
        from cubake.remote.signing import require_cosign

        if self._offline and (left_out := [name for name in names if is_remote(name)]):
            err.print(f"Offline, so not looking in {', '.join(left_out)}")
            names = [name for name in names if name not in left_out]
        start = self._workspace.project if given is None else Path.cwd()
        places, keys = [open_place(name, start, self._store) for name in names], []
        if remote := next((place for place in places if place.is_remote), None):
            keys = _trusted_keys(self._workspace)
            if not keys:
                raise InputError(
                    "A remote cache is used only with a key that the project trusts.",
                    where=remote.name,
                    fix=f"List its public key under `layer_cache.trusted_keys` in {SETTINGS_FILE}.",
                )
            require_cosign(_WITHOUT_CACHE)
        return CacheSearch(places, keys, self._store)

    def _best(self, step: Step, builder: Arch, layer_only: bool) -> "TrustedEntry | None":
        """Finds the layer, or else results of its compiler."""
        if not (search := self._search):
            return None
        wanted: list[tuple[str, str]] = [(step.key, builder)]
        if step.action == "compile" and not layer_only:
            wanted.append(compiler_cache_key(step.document, builder))
        for key, variant in wanted:
            if found := next(search.entries(key, variant, step.name), None):
                return found
            is_strict = self._options.strict or self._workspace.settings.layer_cache.strict
            if is_strict and (fault := search.fault(key)):
                fault.fix = "The cache is strict, so nothing was built. Push again. "
                fault.fix += _WITHOUT_CACHE
                raise fault
        return None

    def _taken(self, step: Step, shown: progress.Activities) -> Step | None:
        if not (found := self._offered.get(step.key)):
            return step
        store, kind = self._store, found.entry.kind
        try:
            with shown.running(f"{step.name}: {kind} from {found.place.name}"):
                sha256 = found.fetch(store)
        except (CubakeError, OSError) as error:
            assert self._search
            self._search.reject(found.place, found.name, step.name, error)
            return None
        if kind != "layer":
            return replace(step.with_ccache(CcacheUse(store.blob(sha256))), origin=found.origin)
        for source in step.local:
            source.stored(store)  # `cubake sources` looks for it there.
        with store.lock(step.key, "the same step"):
            if not store.recall(step.key):
                remember_origin(store, step.key, found.origin)
                store.remember(step.key, sha256)
        return step

    def _made_again(self, steps: Sequence[Step], builder: Arch) -> list[Step]:
        from cubake.layers.shared.entry import ANY_BUILDER

        if not (search := self._search):
            raise InputError("There is no cache to verify.", fix="Give --layer-cache PLACE.")
        for step in (step for step in steps if step.is_costly):
            entries = list(search.entries(step.key, builder, step.name))
            if fault := search.fault(step.key):
                fault.fix = "The cache fails the check, so nothing was compiled."
                raise fault
            comparable = [
                found for found in entries if found.entry.variant in (builder, ANY_BUILDER)
            ]
            if comparable != entries:
                warn(f"{step.name}: an entry from a builder with another CPU is not compared.")
            elif not entries:
                err.print(f"{step.name}: no cache has it")
            self._to_compare[step.key] = comparable
        if not any(self._to_compare.values()):
            raise FailedError(
                "The cache has no layer of this image to compare.",
                fix="Check the place, and that the project is as it was when the cache was filled.",
            )
        return [
            replace(step.with_ccache(CcacheUse.ignoring_results()), again=True)
            if self._to_compare.get(step.key)
            else step
            for step in steps
        ]
