"""What a shared cache saves a new machine: one with an empty store and an empty engine.

    python benchmarks/cache.py [hit] [patch] [--image NAME] [--beside NAME] [--recipe NAME]
                               [--patch FILE] [--cold-compile SECONDS]

It builds the image, pushes it to a folder, and starts a spare engine for each new machine, which
takes root. Downloads are part of every time, and checks of none. For `patch` that first build is a
cold one, about 50 minutes for `thor` on two cores, unless --cold-compile is given.
"""

import argparse
import json
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from build import PATCH, with_patch
from measuring import Cost, cubake, goal, measure
from support.engines import running_engine

from cubake import engine
from cubake.spec.catalog import Catalog

Machine = dict[str, object]


@dataclass
class FilledCache:
    folder: Path
    build: Cost
    identity: tuple[str, bytes]


@contextmanager
def new_machine() -> Iterator[Machine]:
    with tempfile.TemporaryDirectory() as home, running_engine(Path(home)) as (address, _):
        yield {"DOCKER_HOST": address, "CUBAKE_CACHE": Path(home, "cache")}


def cold(image: str) -> Cost:
    with new_machine() as machine:
        return measure(cubake("build", image, "--no-layer-cache"), machine)


def identity(image: str, machine: Machine) -> tuple[str, bytes]:
    """The image's ID and its SBOM."""
    inspect = [engine.build_client(), "image", "inspect", "--format={{.Id}}", f"cubake/{image}"]
    with tempfile.TemporaryDirectory() as folder:
        measure(cubake("sbom", image, "-o", folder), machine)
        return measure(inspect, machine).output, Path(folder, "sbom.cdx.json").read_bytes()


def compile_seconds(build: Cost, recipe: str) -> int:
    found = re.search(rf"^{re.escape(recipe)}: compile: done in (\d+):(\d+)", build.output, re.M)
    return int(found[1]) * 60 + int(found[2])


def megabytes(cache: Path, kind: str) -> float:
    entries = cache.glob("*/*/entry.json")
    folders = (file.parent for file in entries if json.loads(file.read_bytes())["kind"] == kind)
    return sum(file.stat().st_size for folder in folders for file in folder.iterdir()) / 1e6


def fill(folder: Path, image: str, machine: Machine) -> FilledCache:
    build = measure(cubake("build", image, "--no-layer-cache"), machine)
    measure(cubake("cache", "push", image, "--to", folder, "--compiler-cache"), machine)
    return FilledCache(folder, build, identity(image, machine))


def hit(options: argparse.Namespace, cache: FilledCache) -> bool:
    image, size = options.image, megabytes(cache.folder, "layer")
    with new_machine() as machine:
        taken = measure(cubake("build", image, "--layer-cache", cache.folder), machine)
        is_same = identity(image, machine) == cache.identity
    beside = cold(options.beside).seconds
    print(f"{image} from the cache: {taken.seconds:.0f} s; cold {options.beside}: {beside:.0f} s")
    stages = re.findall(r"^(\S+): (?:compile|install): done", taken.output, re.M)
    met = [
        goal(f"stages run: {', '.join(stages) or 'none'}", not stages),
        goal(f"{'the same' if is_same else 'another'} image ID and SBOM", is_same),
        goal(f"{taken.seconds / beside:.2f} times that cold build", taken.seconds <= 1.2 * beside),
        goal(f"the cache's layers take {size:.0f} MB", size < 500),
    ]
    return all(met)


def patch(options: argparse.Namespace, cache: FilledCache) -> bool:
    image, recipe = options.image, options.recipe
    text = options.patch.read_text() if options.patch else PATCH
    print(f"The compiler cache takes {megabytes(cache.folder, 'compiler cache'):.0f} MB")
    with tempfile.TemporaryDirectory() as project, new_machine() as machine:
        with_patch(image, Catalog(Path(project)), recipe, text)
        for folder in ("boards", "recipes"):
            Path(project, folder).symlink_to(Path(folder).absolute())
        with chdir(project):
            patched = measure(cubake("build", image, "--layer-cache", cache.folder), machine)
    whole = options.cold_compile or compile_seconds(cache.build, recipe)
    print(
        f"{image} with a patch: {patched.seconds:.0f} s, of which {recipe} and its toolchain "
        f"{compile_seconds(patched, recipe)} s; the cold compile: {whole} s"
        + (" (given, not measured)" if options.cold_compile else "")
    )
    return goal(f"{patched.seconds / whole:.1%} of that compile", patched.seconds <= 0.1 * whole)


def main() -> None:
    figures = {figure.__name__: figure for figure in (hit, patch)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("figures", nargs="*", metavar="FIGURE", help="By default, both.")
    parser.add_argument("--image", default="thor")
    parser.add_argument("--beside", default="thor-onnx", help="Its cold build is `hit`'s measure.")
    parser.add_argument("--recipe", default="llama-cpp", help="It needs the option `patches`.")
    parser.add_argument("--patch", type=Path, help="By default, one to a CUDA file of llama.cpp.")
    parser.add_argument("--cold-compile", type=int, metavar="SECONDS")
    options = parser.parse_args()
    if unknown := set(options.figures) - set(figures):
        parser.error(f"there is no figure {min(unknown)}")
    names = options.figures or figures
    needs_cold_compile = "patch" in names and not options.cold_compile
    with tempfile.TemporaryDirectory() as folder:
        with new_machine() if needs_cold_compile else nullcontext({}) as machine:
            cache = fill(Path(folder), options.image, machine)
        met = [figures[name](options, cache) for name in names]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
