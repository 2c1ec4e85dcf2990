"""The speed of `release` beside gzip, and a thin release's size and way to an empty cache.

    python benchmarks/release.py speed [IMAGE]
    python benchmarks/release.py thin [IMAGE]
    python benchmarks/release.py build [IMAGE]

IMAGE is thor-onnx unless given. Each figure first builds it into your cache, and `build` does only
that. The build is not loaded and its checks count as not run, so that `pull` is the first to load
it. The releases go into a cache of their own. `thin` needs five times the image's size on disk.
"""

import argparse
import os
import shutil
import sys
from contextlib import chdir, closing, suppress
from pathlib import Path
from unittest import mock

from measuring import Cost, cubake, goal, measure, print_table
from support.hubs import HuggingFaceServer, ModelScopeServer, environment

from cubake import engine
from cubake.checks.definitions import check_hashes
from cubake.checks.results import CheckResult, CheckResults
from cubake.image.build import ImageBuild, build_image
from cubake.layers.kinds import load_stack
from cubake.layers.record import BuiltImage
from cubake.spec.catalog import Catalog
from cubake.store import Store
from cubake.workspace import Workspace

MOST_OF_GZIPS_TIME, MOST_OF_GZIPS_SIZE = 0.3, 1.1
MOST_THIN_MEGABYTES, MOST_OF_FULL = {"thor-onnx": 150}, 0.1
HEAD = ["Command", "Wall, s", "CPU, s", "Peak MB", "Result, MB"]
CATALOG = Catalog(Path.cwd())


def build(name: str, store: Store) -> BuiltImage:
    with mock.patch("cubake.image.build.ensure_loaded"), mock.patch("cubake.layers.EarlyLoad.add"):
        return build_image(ImageBuild(Workspace(CATALOG, store), name))[0]


def cache_as_after(built: BuiltImage, store: Store, cache: Path) -> dict[str, object]:
    """Makes a cache that has the build, its downloads and inventories, and nothing compressed."""
    own, stack = Store.at(cache), load_stack(CATALOG, built.name)
    for blob in store.folder("blobs").iterdir():
        if blob.name in built.blobs or blob.name in built.locks["lock.yaml"]:
            os.link(blob, own.folder("blobs") / blob.name)
    (own.root / "inventories").symlink_to(store.root / "inventories")
    built.save(own)
    results = [
        CheckResult(
            recipe=part.name, name=check.name, gpu=check.gpu, status="not run", detail="A benchmark"
        )
        for part in (stack.base, *stack.recipes)
        for check in part.recipe.checks
    ]
    checks = check_hashes(CATALOG, stack)
    CheckResults(
        image=built.name, digest=built.digest, emulated=False, results=results, checks=checks
    ).save(own)
    return {"CUBAKE_CACHE": cache}


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def row(title: str, cost: Cost, size: float) -> list[object]:
    figures = (cost.seconds, cost.cpu_seconds, cost.megabytes, size)
    return [title, *(f"{figure:.0f}" for figure in figures)]


def speed(built: BuiltImage, store: Store, work: Path) -> bool:
    env = cache_as_after(built, store, work / "cache")
    measure([sys.executable, "-c", "import cubake.api, cubake.cli, cubake.commands.release"])
    ours = measure(cubake("release", built.name, "-o", work / "full"), env)
    size = megabytes(work / "full/layers")
    layers = [store.blob(layer.sha256) for layer in built.layers]
    theirs = measure(["sh", "-c", 'gzip -c "$@" | wc -c', "sh", *layers])
    gzips_size = int(theirs.output) / 1e6
    print_table(HEAD, [row("`release`", ours, size), row("`gzip`", theirs, gzips_size)])
    wall, cpu = ours.seconds / theirs.seconds, ours.cpu_seconds / theirs.cpu_seconds
    fast = goal(f"{wall:.2f} of gzip's time, {cpu:.2f} of its CPU time", wall <= MOST_OF_GZIPS_TIME)
    ratio = size / gzips_size
    return goal(f"{ratio:.3f} of gzip's size", ratio <= MOST_OF_GZIPS_SIZE) and fast


def thin(built: BuiltImage, store: Store, work: Path) -> bool:
    name, to, rows, sizes = built.name, "hf:me/thin", [], {}

    def run(title: str, words: list[object], env: dict[str, object], result: Path) -> float:
        cost = measure(cubake(*words), env)
        print(f"{title}:\n{cost.output[-2500:]}", flush=True)
        rows.append(row(title, cost, size := megabytes(result)))
        return size

    held = work / "hub"
    held.mkdir()
    hubs = HuggingFaceServer(held), ModelScopeServer(held)
    env = environment(*hubs, work) | cache_as_after(built, store, work / "cache")
    folder = work / "release"
    sizes["thin"] = run("`release --thin`", ["release", name, "--thin", "-o", folder], env, folder)
    run("`publish`", ["publish", name, "--release", folder, "--to", to], env, held)
    shutil.rmtree(folder)
    sizes["full"] = run("`release`", ["release", name, "-o", folder], env, folder)
    shutil.rmtree(folder)
    shutil.rmtree(work / "cache")

    with closing(engine.connect()) as client:
        if engine.inspect_image(client, f"sha256:{built.digest}"):
            print("The engine has this image already, so `pull` makes its layers and loads none.")
        (work / "elsewhere").mkdir()
        with suppress(FileNotFoundError):
            shutil.copy("mirrors.yaml", work / "elsewhere")
        with chdir(work / "elsewhere"):
            words = ["pull", to, "--board", built.board]
            empty = work / "empty"
            run("`pull`, with an empty cache", words, env | {"CUBAKE_CACHE": empty}, empty)
        pulled = engine.inspect_image(client, built.tag)
    print_table(HEAD, rows)
    share, most = sizes["thin"] / sizes["full"], MOST_THIN_MEGABYTES.get(name)
    small = goal(
        f"{sizes['thin']:.0f} MB, {share:.1%} of the full release",
        sizes["thin"] < most if most else share <= MOST_OF_FULL,
    )
    found = pulled["Id"] if pulled else "no image"
    same = found == f"sha256:{built.digest}"
    return goal(f"built sha256:{built.digest}, and the engine has {found}", same) and small


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", choices=["speed", "thin", "build"])
    parser.add_argument("image", nargs="?", default="thor-onnx")
    options = parser.parse_args()
    store = Store.default().in_use()
    built = build(options.image, store)
    if options.figure != "build":
        with store.scratch() as work:
            if not {"speed": speed, "thin": thin}[options.figure](built, store, work):
                sys.exit("A goal was missed.")


if __name__ == "__main__":
    main()
