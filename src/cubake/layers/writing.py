"""Writes a tree of files as a layer: a tar with the files under /opt/cubake, and a manifest."""

import posixpath
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import cast

from cubake.errors import FailedError
from cubake.files import tree as trees
from cubake.files.reading import Archives
from cubake.files.tree import File, FileTree, Link, TarWriter
from cubake.spec.board import Board
from cubake.spec.manifest import (
    LICENSE_FOLDER,
    MANIFEST_FOLDER,
    PREFIX,
    Input,
    RecipeManifest,
    Vendored,
)
from cubake.spec.own_layers import CopiedFiles
from cubake.spec.stack import StackComponent

_LICENSE_NAME = re.compile(
    r"(^|/)(licen[cs]e|copying|copyright|notice|eula|third_?party_?notices)[^/]*$", re.IGNORECASE
)


def describe(
    component: StackComponent,
    board: Board,
    sources: Sequence[Input],
    build_tools: Sequence[Input] = (),
    patches: Sequence[Input] = (),
) -> RecipeManifest:
    """Fills in the layer's manifest, as far as it is known before the build."""
    recipe = component.recipe
    versions = {tool.name: tool.version for tool in build_tools}
    about = recipe.model_dump(include={"version", "description", "supplier", "license", "homepage"})
    # What --source gives is known only by its hash, so the recipe's commit and purl do not apply.
    if not component.replacement:
        about["commit"] = next(
            (source.version for source in sources if source.kind == "git"), recipe.commit
        )
        about["purl"] = recipe.purl
    return RecipeManifest(
        **about,
        recipe=recipe.name,
        arch=board.cpu.arch,
        needs=recipe.needs,
        options=component.options,
        compiled=recipe.compiles,
        gpu_targets=tuple(f"sm_{gpu}" for gpu in recipe.build.gpus),
        sources=tuple(sources),
        build_tools=tuple(build_tools),
        patches=tuple(patches),
        compat_driver=recipe.claims.compat_driver or "",
        gpu_code=recipe.claims.gpu_code,
        opens=recipe.claims.opens,
        plug_ins=recipe.claims.plug_ins,
        vendored=tuple(
            claim.model_copy(update={"version": claim.version or versions.get(claim.name, "")})
            for claim in recipe.claims.vendored
        ),
    )


def write_base(tree: FileTree, manifest: RecipeManifest, result: Path) -> None:
    trees.write_tar(tree | _manifest_file(manifest), result)


def write_layer(
    tree: FileTree,
    component: StackComponent,
    manifest: RecipeManifest,
    archives: Archives,
    result: Path,
    with_bytecode: Callable[[FileTree, Archives], FileTree] | None = None,
) -> None:
    """The tree's paths are relative to the prefix. One that lies outside it starts with `..`."""
    layout = component.recipe.files
    for pattern in layout.install:
        for path in _files_matching(pattern, tree, component):
            tree = tree | archives.installed(cast(File, tree[path]), posixpath.basename(path))
    tree = trees.drop(tree, layout.drop)
    # A link that is copied means what it says.
    if not isinstance(component.content, CopiedFiles):
        tree = _with_relative_links(tree)
    for alias in layout.alias:
        target = _files_matching(alias.of, tree, component)[-1]
        tree.setdefault(
            f"{posixpath.dirname(target)}/{alias.name}", Link(posixpath.basename(target))
        )
    tree = trees.links(tree, layout.link, component.file) | tree
    trees.require_utf8_names(tree)
    tree = with_bytecode(tree, archives) if with_bytecode else tree
    vendored = tuple(_located(claim, tree, component) for claim in manifest.vendored)
    with result.open("wb") as file:
        writer = TarWriter(file)
        writer.add(trees.under(PREFIX, tree))
        files = {_from_prefix(path): sha256 for path, sha256 in writer.sha256.items()}
        links = {
            path: entry.target for path, entry in sorted(tree.items()) if isinstance(entry, Link)
        }
        found = {"files": files, "links": links, "license_files": tuple(filter(_is_license, files))}
        # The manifest comes last, because it holds the hashes of all other files.
        writer.add(_manifest_file(manifest.model_copy(update={**found, "vendored": vendored})))
        writer.finish()


def _from_prefix(path: str) -> str:
    is_inside = path.startswith(f"{PREFIX}/")
    return path[len(PREFIX) + 1 :] if is_inside else posixpath.relpath(f"/{path}", f"/{PREFIX}")


def _with_relative_links(tree: FileTree) -> FileTree:
    """Makes an absolute link relative if a file of the target's name now lies beside it."""
    mended: FileTree = {}
    for path, entry in tree.items():
        if isinstance(entry, Link) and entry.target.startswith("/"):
            name = posixpath.basename(entry.target)
            neighbour = posixpath.join(posixpath.dirname(path), name)
            if neighbour != path and neighbour in tree:
                mended[path] = Link(name)
    return tree | mended


def _located(claim: Vendored, tree: FileTree, component: StackComponent) -> Vendored:
    """Replaces the claim's patterns by the files that they match."""

    def matches(patterns: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(
            path for pattern in patterns for path in _files_matching(pattern, tree, component)
        )

    paths = {"inside": matches(claim.inside), "license_files": matches(claim.license_files)}
    return claim.model_copy(update=paths)


def _files_matching(pattern: str, tree: FileTree, component: StackComponent) -> list[str]:
    if files := [path for path, _ in trees.select(tree, pattern) if isinstance(tree[path], File)]:
        return sorted(files)
    raise FailedError(
        f"The layer has no {pattern}, which its recipe names.",
        where=str(component.file),
        fix="Keep that file, or correct `files` or `claims.vendored`.",
    )


def _is_license(path: str) -> bool:
    in_folder = path.startswith(f"{LICENSE_FOLDER}/") or ".dist-info/licenses/" in path
    return in_folder or (bool(_LICENSE_NAME.search(path)) and not path.endswith((".py", ".pyi")))


def _manifest_file(manifest: RecipeManifest) -> FileTree:
    text = manifest.model_dump_json(indent=1) + "\n"
    return {f"{PREFIX}/{MANIFEST_FOLDER}/{manifest.recipe}.json": File.of(text.encode())}
