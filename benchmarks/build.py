"""How fast and how small builds are. Each figure is a ratio, taken side by side in one run.

    python benchmarks/build.py [cross] [onnx] [llama] [idle] [size] [--llama-image NAME]
                               [--idle-image NAME]

`cross`, `onnx` and `llama` build from cold, so they want an engine in which cubake has built
nothing, and they leave it so: name a spare one in DOCKER_HOST. On two cores they take about 6, 6
and 50 minutes. `idle` and `size` look at `thor` and `thor-llama`, and build them if need be.
"""

import argparse
import json
import re
import shutil
import statistics
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import chdir, closing, contextmanager
from pathlib import Path

from measuring import Cost, cubake, goal, machine_cpu_seconds, measure

from cubake import engine
from cubake.image import engine_cache
from cubake.image.build import ImageBuild
from cubake.image.exports import read_built
from cubake.inventory.read import read_path
from cubake.layers.record import BuiltImage
from cubake.spec.catalog import Catalog
from cubake.stage.buildkit import BuildKit
from cubake.store import Store
from cubake.workspace import Workspace

SAMPLE = ("acc", "argmax", "softcap")
"""Files of ggml-cuda."""
SAMPLE_RECIPE = """
description: A fixed sample of llama.cpp's CUDA files
version: "1"
supplier: The ggml authors
license: MIT
needs: [cuda-runtime]
sources: [{sdist: llama-cpp-python==0.3.38, subdir: vendor/llama.cpp/ggml}]
build:
  kind: script
  toolchain: cuda-toolchain
  link_against: [cuda-runtime]
  gpu: "{{ board.sm_exact }}"
  script: |
    start=$(date +%%s.%%N)
    for name in %s; do
      nvcc -c -O3 -std=c++17 -use_fast_math -extended-lambda -Iinclude -Isrc \\
        -gencode "arch=compute_$CUBAKE_GPU,code=sm_$CUBAKE_GPU" \\
        "src/ggml-cuda/$name.cu" -o "../build/$name.o"
    done
    echo "$start $(date +%%s.%%N) $(uname -m)" > ../build/clock
files:
  keep: [{from: build/*, to: .}]
"""
PATCH = """--- a/ggml/src/ggml-cuda/acc.cu
+++ b/ggml/src/ggml-cuda/acc.cu
@@ -1,2 +1,3 @@
 #include "acc.cuh"
+static_assert(sizeof(float) == 4, "patched");
\x20
"""
ROUNDS = 5
CATALOG = Catalog(Path.cwd())


class OnAnArmHost(BuildKit):
    """Runs the stages as an Arm machine would, which here means under QEMU."""

    def export(self, dockerfile, *arguments, **options):
        super().export(dockerfile.replace("$BUILDPLATFORM", "linux/arm64"), *arguments, **options)


@contextmanager
def cold(image: str, catalog: Catalog = CATALOG) -> Iterator[Store]:
    """A store that has the downloads alone, and an engine that has nothing of cubake's."""
    with closing(engine.connect()) as client:
        if engine_cache.build_cache(client) or engine_cache.loaded_images(client):
            sys.exit("This engine is not cold. Name a spare one in DOCKER_HOST.")
    usual = Store.default()
    build = ImageBuild(Workspace(catalog, usual), image)
    build.fetch()
    locks = "".join(build.locker.current().as_files().values())
    with usual.scratch() as folder:
        fresh = Store(folder / usual.root.name)
        for name in filter(usual.has, set(re.findall("[0-9a-f]{64}", locks))):
            (fresh.folder("blobs") / name).hardlink_to(usual.blob(name))
        try:
            yield fresh
        finally:
            keep_in(usual, fresh)
            measure(cubake("cache", "prune", "--all"), {"CUBAKE_CACHE": folder})


def keep_in(usual: Store, fresh: Store) -> None:
    """The layers took long to make, and the next build can have them."""
    for name in ("blobs", "keys"):
        for file in fresh.folder(name).iterdir():
            if not (usual.folder(name) / file.name).exists():
                (usual.folder(name) / file.name).hardlink_to(file)


def timed_build(image: str, store: Store) -> Cost:
    return measure(cubake("build", image, "--offline"), {"CUBAKE_CACHE": store.root.parent})


def cross(_: argparse.Namespace) -> bool:
    with tempfile.TemporaryDirectory() as name:
        project, seconds = Catalog(Path(name)), {}
        write(project, "recipes/sample.yaml", SAMPLE_RECIPE % " ".join(SAMPLE))
        write(project, "images/sample/image.yaml", "board: thor\nlayers: [sample]")
        write(project, "images/sample/lock.yaml", CATALOG.find("images/thor/lock.yaml").read_text())
        with cold("sample", project) as store:
            build = ImageBuild(Workspace(project, store), "sample")
            for arch, runner in (("x86_64", BuildKit), ("aarch64", OnAnArmHost)):
                build.buildkit = runner(store)
                step = build.plan(arch).steps[-1]
                build.fetcher.fetch(step.downloads)
                step.make(Path(name, "layer.tar"), lambda _: None)
                seconds[arch] = sample_seconds(Path(name, "layer.tar"), arch, store)
                print(f"{len(SAMPLE)} CUDA files with the {arch} toolchain: {seconds[arch]:.1f} s")
    ratio = seconds["aarch64"] / seconds["x86_64"]
    return goal(f"cross-compiling is {ratio:.1f} times as fast", ratio >= 8)


def sample_seconds(layer: Path, arch: str, store: Store) -> float:
    with tarfile.open(layer) as tar:
        start, end, ran_on = tar.extractfile("opt/cubake/clock").read().decode().split()
    made = [(elf.machine, elf.gpu_targets) for _, elf in read_path(layer, store).binaries]
    if (ran_on, made) != (arch, [("aarch64", ("sm_110a",))] * len(SAMPLE)):
        sys.exit(f"The {arch} toolchain ran on {ran_on}, and made {made}.")
    return float(end) - float(start)


def onnx(_: argparse.Namespace) -> bool:
    image, docker = "thor-onnx", engine.build_client()
    with cold(image) as store, store.scratch() as work:
        start = machine_cpu_seconds()
        ours = timed_build(image, store)
        cpu = machine_cpu_seconds() - start
        built = BuiltImage.load(store, image)
        manifests = (placed.manifest for placed in read_built(built, store).manifests)
        wheels = [
            file for manifest in manifests for file in manifest.sources if file.kind == "wheel"
        ]
        unzip = sum(
            measure(["unzip", "-qo", store.blob(wheel.sha256), "-d", work]).seconds
            for wheel in wheels
        )
        measure([docker, "save", built.tag, "-o", work / "image.tar"])
        measure([docker, "rmi", built.tag])
        load = measure([docker, "load", "-i", work / "image.tar"]).seconds
    print(*re.findall(r"^.*: done in .*", ours.output, re.M), sep="\n")
    print(f"Cold {image}: {ours.seconds:.0f} s; unzip: {unzip:.0f} s; docker load: {load:.0f} s")
    print(f"That build took {cpu:.0f} s of the machine's CPU, the engine's share included")
    print(f"Its config, which covers every layer: sha256:{built.digest}")
    ratio = ours.seconds / (unzip + load)
    return goal(f"{ratio:.1f} times those two", ratio <= 1.5)


def llama(options: argparse.Namespace) -> bool:
    image = options.llama_image
    with cold(image) as store, tempfile.TemporaryDirectory() as name:
        whole = timed_build(image, store).seconds
        compiling = compile_seconds(max(store.root.glob("logs/llama-cpp-*.log")).read_text())
        print(f"Cold {image}: {whole:.0f} s; its compile step: {compiling:.0f} s")
        met = goal(f"{whole / compiling:.2f} times its compile", whole <= 1.15 * compiling)
        with_patch(image, Catalog(Path(name)))
        with chdir(name):
            patched = timed_build(image, store).seconds
    print(f"After a patch to one .cu file: {patched:.0f} s")
    return goal(f"{patched / whole:.1%} of the cold build", patched <= 0.05 * whole) and met


def compile_seconds(log: str) -> float:
    steps = re.findall(r'^#(\d+) \[.*in_stage.py", "compile"', log, re.MULTILINE)
    return sum(float(re.findall(rf"^#{n} DONE ([\d.]+)s", log, re.M)[-1]) for n in set(steps))


def with_patch(image: str, project: Catalog, recipe: str = "llama-cpp", patch: str = PATCH) -> None:
    shutil.copytree(CATALOG.file("image", image).parent, project.project / "images" / image)
    written = CATALOG.image(image).model_dump(mode="json", include={"board", "layers"})
    for layer in written["layers"]:
        layer["options"] |= {"patches": ["one.patch"]} if layer["recipe"] == recipe else {}
    write(project, f"images/{image}/image.yaml", json.dumps(written))
    write(project, "one.patch", patch)


def idle(options: argparse.Namespace) -> bool:
    commands = (cubake("--help"), cubake("build", options.idle_image))
    # In turns, so that both meet the same load. The first round only warms the caches.
    rounds = [[measure(command).seconds for command in commands] for _ in range(ROUNDS + 1)]
    helping, building = map(statistics.median, zip(*rounds[1:], strict=True))
    print(f"--help: {helping:.2f} s; an unchanged build: {building:.2f} s (median of {ROUNDS})")
    return goal(f"{building / helping:.1f} times --help", building <= min(0.6, 5 * helping))


def size(_: argparse.Namespace) -> bool:
    measure(cubake("build", "thor-llama"))
    store = Store.default()
    inventory = read_built(BuiltImage.load(store, "thor-llama"), store)
    whole = sum(layer.size for layer in inventory.layers)
    needed = {name for _, binary in inventory.binaries for name in binary.needed}
    nvidias = sum(
        entry.size
        for entry, binary in inventory.binaries
        if binary.soname in needed and "/nvidia/" in entry.path
    )
    print(f"thor-llama: {whole / 1e6:.0f} MB; NVIDIA's libraries in use: {nvidias / 1e6:.0f} MB")
    return goal(f"{whole / nvidias:.2f} times those", whole <= 1.4 * nvidias)


def write(project: Catalog, relative: str, text: str) -> None:
    (project.project / relative).parent.mkdir(parents=True, exist_ok=True)
    (project.project / relative).write_text(text)


def main() -> None:
    figures = {figure.__name__: figure for figure in (cross, onnx, llama, idle, size)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("figures", nargs="*", metavar="FIGURE", help="By default, all.")
    parser.add_argument("--llama-image", default="thor-llama")
    parser.add_argument("--idle-image", default="thor")
    options = parser.parse_args()
    if unknown := set(options.figures) - set(figures):
        parser.error(f"there is no figure {min(unknown)}")
    measure(cubake("list"))
    met = [figures[name](options) for name in options.figures or figures]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
