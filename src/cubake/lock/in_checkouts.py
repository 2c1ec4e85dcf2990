"""Reads the files of a git source that name further inputs: its `lists` and `requirements`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from cubake.errors import InputError
from cubake.files.tree import File, without_top_folder
from cubake.files.unpacking import Unpacker
from cubake.sources import Fetcher, RequirementLine, file_for
from cubake.spec.layer import StackComponent
from cubake.spec.manifest import Input
from cubake.spec.source import Source
from cubake.spec.stack import Stack
from cubake.store import Store
from cubake.terminal import without_credentials
from cubake.text import printable

LinesByRecipe = Mapping[str, tuple[RequirementLine, ...]]


def local_lists(stack: Stack, store: Store) -> dict[str, str]:
    """Gives, by recipe, the text of those files in each source that --source replaces."""
    texts: dict[str, str] = {}
    for layer in stack.recipes:
        local, source = layer.replacement, layer.replaced_source
        if local and local.exists() and source:
            files = filter(None, (source.lists.file if source.lists else None, source.requirements))
            if found := [_text(local, local.name, file, store) for file in files]:
                texts[layer.name] = "".join(found)
    return texts


def text_in(
    layer: StackComponent, source: Source, file: str, locked: Sequence[Input], fetcher: Fetcher
) -> str:
    """`locked` are the layer's files, among which the checkout is unless --source replaces it."""
    if layer.replacement and layer.replaced_source is source:
        return _text(layer.replacement, layer.replacement.name, file, fetcher.store)
    checkout = file_for(source, locked)
    assert checkout
    fetcher.fetch([checkout])
    return _text(fetcher.store.blob(checkout.sha256), checkout.file, file, fetcher.store)


def requirements_in_checkouts(
    stack: Stack, locked: Mapping[str, Sequence[Input]], fetcher: Fetcher
) -> LinesByRecipe:
    found: dict[str, tuple[RequirementLine, ...]] = {}
    for layer in stack.recipes:
        for source in layer.recipe.sources:
            if file := source.requirements:
                text = text_in(layer, source, file, locked.get(layer.name, ()), fetcher)
                found[layer.name] = (*found.get(layer.name, ()), *_lines(text, file, layer.name))
    return found


def _lines(text: str, file: str, recipe: str) -> Iterator[RequirementLine]:
    """The file is somebody else's, so it may not name an index, an address or a variable."""
    for number, written in enumerate(text.splitlines(), 1):
        line = RequirementLine(
            re.sub(r"(^|\s)#.*", "", written).strip(), f"{file}:{number} of the recipe {recipe}"
        )
        if not line.text:
            continue
        if not line.requirement or line.direct or line.wheel_file or " --" in line.text:
            raise InputError(
                printable(f"'{without_credentials(line.text)}' is more than a name and versions."),
                where=line.where,
                fix="Change that line in a checkout of your own, and run `cubake build --source "
                f"{recipe}=PATH`.",
            )
        yield line


def _text(archive: Path, name: str, file: str, store: Store) -> str:
    with Unpacker(store.folder("scratch")) as unpacker:
        tree = unpacker.read(archive, name)
        entry = tree.get(file) or without_top_folder(tree).get(file)
        if isinstance(entry, File):
            return entry.read().decode("utf-8-sig", errors="replace")
    raise InputError(
        f"{name} has no {file}, which should list further downloads.",
        fix="Check the source and its ref, or correct that file's name in the recipe.",
    )
