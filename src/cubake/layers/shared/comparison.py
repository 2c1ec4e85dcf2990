"""Compares the layers that were just made with those of a shared cache."""

from collections.abc import Sequence

from cubake.errors import FailedError
from cubake.inventory.cache import stored_layer
from cubake.layers.shared.entry import CONTENT
from cubake.layers.shared.reading import TrustedEntry
from cubake.layers.step import Step
from cubake.store import Store, sha256_of
from cubake.terminal import out
from cubake.text import listed, printable

_FILES_SHOWN = 8


def require_same_bytes(pairs: Sequence[tuple[Step, TrustedEntry]], store: Store) -> None:
    wrong = []
    for step, found in pairs:
        problem = _problem(str(store.recall(step.key)), found, store)
        outcome = f"{problem} Its name is {found.name}." if problem else "The same bytes."
        out.print(printable(f"{step.name} in {found.place.name}: {outcome}"))
        wrong += [step.name] if problem else []
    if wrong:
        raise FailedError(
            f"The cache has other bytes for {listed(dict.fromkeys(wrong))}, so nothing was tagged.",
            fix="The recipe is not reproducible, or the cache is not to be trusted. The layers "
            "that were made here are kept, and the next build uses them.",
        )


def _problem(ours: str, found: TrustedEntry, store: Store) -> str:
    entry = found.entry
    try:
        if (
            sha256_of(found.place.download(found.name, CONTENT, entry.packed))
            != entry.packed.sha256
        ):
            return f"{CONTENT} is damaged."
        if entry.tar.sha256 == ours:
            return ""
        theirs = found.fetch(store)
    except FailedError as error:
        return error.what
    here, there = (
        {file.path: file for file in stored_layer(store, layer).entries} for layer in (ours, theirs)
    )
    paths = sorted(path for path in {*here, *there} if here.get(path) != there.get(path))
    return f"It differs in {listed(paths, _FILES_SHOWN) or 'the headers of its tar'}."
