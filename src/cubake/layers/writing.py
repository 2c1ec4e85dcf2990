"""Writes a tree of files as a layer: a tar with the files under /opt/cubake, and a manifest."""

import json
import posixpath
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cubake.files import tree as trees
from cubake.files.overlay import WHITEOUT
from cubake.files.tree import File, FileTree, Link, TarWriter
from cubake.spec.board import Board
from cubake.spec.layer import About
from cubake.spec.manifest import LICENSE_FOLDER, MANIFEST_FOLDER, PREFIX, Input, RecipeManifest

_LICENSE_NAME = re.compile(
    r"(^|/)(licen[cs]e|copying|copyright|notice|eula|third_?party_?notices)[^/]*$", re.IGNORECASE
)


def describe(
    about: About,
    board: Board,
    sources: Sequence[Input],
    build_tools: Sequence[Input] = (),
    **more: Any,
) -> RecipeManifest:
    """Fills in the layer's manifest, as far as it is known before the build."""
    facts = asdict(about)
    return RecipeManifest(
        recipe=facts.pop("name"),
        arch=board.cpu.arch,
        sources=tuple(sources),
        build_tools=tuple(build_tools),
        **facts,
        **more,
    )


def write_base(tree: FileTree, manifest: RecipeManifest, result: Path) -> None:
    trees.write_tar(tree | _manifest_file(manifest), result)


def write_from_root(tree: FileTree, manifest: RecipeManifest, result: Path) -> None:
    """As `write_layer`, for paths from the image's root."""
    write_layer({_from_prefix(path): entry for path, entry in tree.items()}, manifest, result)


def write_layer(tree: FileTree, manifest: RecipeManifest, result: Path) -> None:
    """The tree's paths are relative to the prefix. One that lies outside it starts with `..`."""
    trees.require_utf8_names(tree)
    with result.open("wb") as file:
        writer = TarWriter(file)
        writer.add(trees.under(PREFIX, tree))
        files = {
            _from_prefix(path): sha256
            for path, sha256 in writer.sha256.items()
            if not posixpath.basename(path).startswith(WHITEOUT)
        }
        links = {
            path: entry.target for path, entry in sorted(tree.items()) if isinstance(entry, Link)
        }
        found = {"files": files, "links": links, "license_files": tuple(filter(_is_license, files))}
        # The manifest comes last, because it holds the hashes of all other files.
        writer.add(_manifest_file(manifest.model_copy(update=found)))
        writer.finish()
    _hashes_file(result).write_text(json.dumps(writer.sha256), encoding="ascii")


def hashes_beside(result: Path) -> dict[str, str]:
    """The sha256 of each file, if `write_layer` wrote the tar. The inventory need not hash them."""
    file = _hashes_file(result)
    return json.loads(file.read_bytes()) if file.exists() else {}


def _hashes_file(result: Path) -> Path:
    return result.with_suffix(".hashes.json")


def with_relative_links(tree: FileTree) -> FileTree:
    """Makes an absolute link relative if a file of the target's name now lies beside it."""
    mended: FileTree = {}
    for path, entry in tree.items():
        if isinstance(entry, Link) and entry.target.startswith("/"):
            name = posixpath.basename(entry.target)
            neighbour = posixpath.join(posixpath.dirname(path), name)
            if neighbour != path and neighbour in tree:
                mended[path] = Link(name)
    return tree | mended


def _from_prefix(path: str) -> str:
    is_inside = path.startswith(f"{PREFIX}/")
    return path[len(PREFIX) + 1 :] if is_inside else posixpath.relpath(f"/{path}", f"/{PREFIX}")


def _is_license(path: str) -> bool:
    in_folder = path.startswith(f"{LICENSE_FOLDER}/") or ".dist-info/licenses/" in path
    return in_folder or (bool(_LICENSE_NAME.search(path)) and not path.endswith((".py", ".pyi")))


def _manifest_file(manifest: RecipeManifest) -> FileTree:
    text = manifest.model_dump_json(indent=1) + "\n"
    return {f"{PREFIX}/{MANIFEST_FOLDER}/{manifest.recipe}.json": File.of(text.encode())}


def manifest_in(layer: FileTree, recipe: str) -> RecipeManifest | None:
    file = layer.get(f"{PREFIX}/{MANIFEST_FOLDER}/{recipe}.json")
    return RecipeManifest.model_validate_json(file.read()) if isinstance(file, File) else None
