"""Writes a tree as a layer: under the prefix, with its manifest."""

import re
from pathlib import Path

from cubake.build import tree as trees
from cubake.build.tree import File, Link, TarWriter, Tree
from cubake.errors import FailedError
from cubake.spec.board import Board
from cubake.spec.manifest import LICENSE_FOLDER, MANIFEST_FOLDER, PREFIX, Input, Manifest, Vendored
from cubake.spec.stack import Component

_LICENSE_NAME = re.compile(
    r"(^|/)(licen[cs]e|copying|copyright|notice|eula|third_?party_?notices)[^/]*$", re.IGNORECASE
)


def describe(
    component: Component, board: Board, sources: list[Input], build_tools: list[Input]
) -> Manifest:
    """The manifest as far as it is known before the build."""
    recipe = component.recipe
    versions = {tool.name: tool.version for tool in build_tools}
    copied = {"version", "description", "supplier", "license", "homepage", "purl", "commit"}
    return Manifest(
        **recipe.model_dump(include=copied),
        recipe=recipe.name,
        arch=board.cpu.arch,
        needs=recipe.needs,
        options=component.options,
        compiled=recipe.compiles,
        gpu_targets=(f"sm_{recipe.build.gpu}",) if recipe.build.gpu else (),
        sources=tuple(sources),
        build_tools=tuple(build_tools),
        gpu_code=recipe.claims.gpu_code,
        opens=recipe.claims.opens,
        vendored=tuple(
            one.model_copy(update={"version": one.version or versions.get(one.name, "")})
            for one in recipe.claims.vendored
        ),
    )


def write_base(tree: Tree, manifest: Manifest, result: Path) -> None:
    trees.write_tar(tree | _manifest_file(manifest), result)


def write_layer(tree: Tree, component: Component, manifest: Manifest, result: Path) -> None:
    tree = trees.drop(tree, component.recipe.files.drop)
    tree = trees.links(tree, component.recipe.files.link, component.file) | tree
    vendored = tuple(_located(claim, tree, component) for claim in manifest.vendored)
    with result.open("wb") as file:
        writer = TarWriter(file)
        writer.add(trees.under(PREFIX, tree))
        files = {path.removeprefix(f"{PREFIX}/"): sha256 for path, sha256 in writer.sha256.items()}
        links = {path: one.target for path, one in sorted(tree.items()) if isinstance(one, Link)}
        found = {"files": files, "links": links, "license_files": tuple(filter(_is_license, files))}
        # Last, because it holds the hashes of the rest.
        writer.add(_manifest_file(manifest.model_copy(update={**found, "vendored": vendored})))
        writer.finish()


def _located(claim: Vendored, tree: Tree, component: Component) -> Vendored:
    """The claim with its patterns replaced by the files that they match."""

    def matches(patterns: tuple[str, ...]) -> tuple[str, ...]:
        found: list[str] = []
        for pattern in patterns:
            files = [
                path for path, _ in trees.select(tree, pattern) if isinstance(tree[path], File)
            ]
            if not files:
                raise FailedError(
                    f"The layer has no {pattern}, which the claim for {claim.name} names.",
                    where=str(component.file),
                    fix="Keep that file, or correct `claims.vendored`.",
                )
            found += sorted(files)
        return tuple(found)

    paths = {"inside": matches(claim.inside), "license_files": matches(claim.license_files)}
    return claim.model_copy(update=paths)


def _is_license(path: str) -> bool:
    in_folder = path.startswith(f"{LICENSE_FOLDER}/") or ".dist-info/licenses/" in path
    return in_folder or (bool(_LICENSE_NAME.search(path)) and not path.endswith((".py", ".pyi")))


def _manifest_file(manifest: Manifest) -> Tree:
    text = manifest.model_dump_json(indent=1) + "\n"
    return {f"{PREFIX}/{MANIFEST_FOLDER}/{manifest.recipe}.json": File.of(text.encode())}
