"""Asks the registries and repositories which files a stack's sources stand for."""

import re
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from cubake.errors import InputError
from cubake.sources import conda, oci
from cubake.sources.archives import Archives
from cubake.sources.fetch import Fetcher
from cubake.sources.lockfile import ImageLock
from cubake.sources.requirements import BOARD, RequirementGroup, groups_of
from cubake.sources.tree import File, without_top_folder
from cubake.spec.manifest import Input
from cubake.spec.source import Listed, Source
from cubake.spec.stack import Stack
from cubake.store import Store

LISTED = "listed"
"""The key in a lock, beside the machines, of the files that a source lists."""


def satisfies(locked: Input, source: Source) -> bool:
    if source.sdist:
        wanted = Requirement(source.sdist)
        same_name = (locked.kind, locked.name) == ("sdist", canonicalize_name(wanted.name))
        return same_name and wanted.specifier.contains(locked.version, prereleases=True)
    if source.conda:
        return (locked.kind, f"{locked.name}=={locked.version}") == ("conda", source.conda)
    if source.git:
        return locked.url == f"{source.git}#{source.ref}"
    return (locked.url, locked.sha256) == (source.url, source.sha256)


def local_lists(stack: Stack, store: Store) -> dict[str, str]:
    """The lists of further downloads in sources that --source replaces, by recipe."""
    return {
        layer.name: _list_in(layer.replacement, layer.replacement.name, source.lists, store)
        for layer in stack.layers
        if layer.replacement and layer.replacement.exists()
        if (source := layer.replaced_source) and source.lists
    }


class Resolver:
    def __init__(self, stack: Stack, fetcher: Fetcher, old: ImageLock) -> None:
        """What `old` has is kept wherever it still fits."""
        self.stack = stack
        self.fetcher = fetcher
        self.old = old
        self.replaced = {layer.name: layer.replaced_source for layer in stack.layers}

    def inputs(self) -> dict[str, dict[str, tuple[Input, ...]]]:
        inputs: dict[str, dict[str, tuple[Input, ...]]] = {}
        base = self.stack.base
        if base.recipe.image and not base.replacement:
            reference = base.recipe.image.reference
            kept = [one for one in self._before(base.name, BOARD) if one.file == reference]
            inputs[base.name] = {
                BOARD: tuple(kept or [oci.resolve(reference, self.fetcher.mirrors)])
            }
        for group in groups_of(self.stack):
            for recipe, files in self._group(group).items():
                inputs.setdefault(recipe, {})[group.machine] = tuple(map(self._sized, files))
        for layer in self.stack.layers:
            for source in layer.recipe.sources:
                if source.lists:
                    listed = self._listed(layer.name, source, inputs[layer.name][BOARD])
                    inputs[layer.name][LISTED] = (*inputs[layer.name].get(LISTED, ()), *listed)
        return inputs

    def _before(self, recipe: str, machine: str) -> tuple[Input, ...]:
        return self.old.inputs.get(recipe, {}).get(machine, ())

    def _group(self, group: RequirementGroup) -> dict[str, list[Input]]:
        index = self.fetcher.index
        before = [one for name in group.sources for one in self._before(name, group.machine)]
        wanted = [one.pypi for some in group.sources.values() for one in some if one.pypi]
        preferred = [one for one in before if one.kind == "wheel"]
        pins = index.versions([*wanted, *group.pins], group.platform, preferred) if wanted else []
        owned: set[str] = set()
        resolved: dict[str, list[Input]] = {name: [] for name in group.sources}
        for recipe, sources in group.sources.items():
            for source in sources:
                if source.pypi:
                    unwanted = owned | set(map(canonicalize_name, source.omit))
                    wheels = index.wheels([source.pypi], group.platform, pins)
                    resolved[recipe] += [wheel for wheel in wheels if wheel.name not in unwanted]
                    owned |= {one.name for one in resolved[recipe] if one.kind == "wheel"}
                elif source is not self.replaced.get(recipe):
                    kept = (one for one in before if satisfies(one, source) and self._fits(one))
                    resolved[recipe].append(next(kept, None) or self._archive(source))
        return resolved

    def _fits(self, old: Input) -> bool:
        """A conda package is for one CPU, and the image's board may have changed."""
        return old.kind != "conda" or old.file.startswith(conda.folders(self.stack.board.cpu.arch))

    def _archive(self, source: Source) -> Input:
        fetcher = self.fetcher
        if source.sdist:
            return fetcher.index.sdist(source.sdist)
        if source.conda:
            arch = self.stack.board.cpu.arch
            return conda.resolve(source.conda, arch, fetcher.mirrors, fetcher.store)
        if source.git and source.ref:
            return fetcher.git.resolve(source.git, source.ref)
        assert source.url and source.sha256
        file = unquote(urlsplit(source.url).path).rpartition("/")[2]
        return Input(
            kind="url",
            name=file,
            file=file,
            size=source.size or 0,
            sha256=source.sha256,
            url=source.url,
        )

    def _sized(self, found: Input) -> Input:
        """A URL has no size until it is downloaded, and some indexes give none."""
        if found.size:
            return found
        self.fetcher.fetch([found])
        size = self.fetcher.store.blob(found.sha256).stat().st_size
        return found.model_copy(update={"size": size})

    def _listed(self, recipe: str, source: Source, locked: tuple[Input, ...]) -> list[Input]:
        assert source.lists
        store = self.fetcher.store
        if source is self.replaced[recipe]:
            text = local_lists(self.stack, store)[recipe]
        else:
            checkout = next(one for one in locked if satisfies(one, source))
            self.fetcher.fetch([checkout])
            text = _list_in(store.blob(checkout.sha256), checkout.file, source.lists, store)
        known = {one.url: one for one in self._before(recipe, LISTED)}
        listed = []
        for line in filter(None, map(re.compile(source.lists.line).match, text.splitlines())):
            name, file, sha1 = line["name"], line["url"].partition("://")[2], line["sha1"].lower()
            if not any(fnmatchcase(name, pattern) for pattern in source.lists.skip):
                url = f"{line['url']}#sha1={sha1}"
                unknown = Input(kind="url", name=name, file=file, size=0, sha256="", url=url)
                listed.append(known.get(url) or self.fetcher.learn(unknown, sha1))
        return listed


def _list_in(path: Path, name: str, lists: Listed, store: Store) -> str:
    with Archives(store.folder("scratch")) as archives:
        tree = archives.read(path, name)
        file = tree.get(lists.file) or without_top_folder(tree).get(lists.file)
        if isinstance(file, File):
            return file.read().decode("utf-8-sig", errors="replace")
    raise InputError(
        f"{name} has no {lists.file}, which should list further downloads.",
        fix="Check the source and its ref, or correct `lists.file` in the recipe.",
    )
