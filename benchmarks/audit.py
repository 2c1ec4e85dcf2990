"""The audit's speed, memory and scaling, on a real image.

    cubake build thor-onnx
    python benchmarks/audit.py [--image thor-onnx] [--scales 1 3 10]

Two parts also run alone, with no build:

    python benchmarks/audit.py --provider PATH/libonnxruntime_providers_cuda.so
    uv pip install --target vllm --python-platform aarch64-manylinux_2_39 vllm==0.35.0
    python benchmarks/audit.py --installation vllm

The largest scale needs that many times the image's size in free disk space.
"""

import argparse
import copy
import os
import statistics
import sys
import tarfile
import tempfile
from pathlib import Path

from measuring import Cost, cubake, goal, measure
from support.compilers import install_toolkit

from cubake.layers.record import BuiltImage
from cubake.store import Store

PROVIDER = "libonnxruntime_providers_cuda.so"
ROUNDS = 5
LEAST_SPEED_UP = 8
MOST_MEGABYTES = 300
MOST_MEGABYTES_FOR_INSTALLATION = 500
# How much longer a gigabyte may take at the largest scale than at the smallest.
MOST_SLOW_DOWN = 1.5


def audit(target: object, board: str, cache: Path) -> Cost:
    # An audit that fails has still done its work.
    return measure(cubake("audit", target, "--board", board), {"CUBAKE_CACHE": cache}, codes=(0, 1))


def provider_of(built: BuiltImage, store: Store, work: Path) -> Path:
    for layer in built.layers:
        with tarfile.open(store.blob(layer.sha256)) as tar:
            for member in tar:
                if member.isfile() and member.name.endswith(PROVIDER):
                    tar.extract(member.replace(name=PROVIDER), work, filter="data")
    return work / PROVIDER


def against_cuobjdump(provider: Path, board: str, work: Path) -> bool:
    cuobjdump = install_toolkit("13.2") / "bin/cuobjdump"
    commands = {
        "cubake audit": lambda: audit(provider, board, work / "cache"),
        "cuobjdump -lelf": lambda: measure([cuobjdump, "-lelf", provider]),
    }
    # In turns, so that both meet the same load. The first round only warms the caches.
    rounds = [[command() for command in commands.values()] for _ in range(ROUNDS + 1)]
    medians = []
    for name, costs in zip(commands, zip(*rounds[1:], strict=True), strict=True):
        medians.append(statistics.median(cost.seconds for cost in costs))
        cpu = statistics.median(cost.cpu_seconds for cost in costs)
        print(f"{name}: {medians[-1]:.2f} s, {cpu:.2f} s of CPU (median of {ROUNDS})")
    return goal(
        f"{medians[1] / medians[0]:.1f} times as fast", medians[1] >= LEAST_SPEED_UP * medians[0]
    )


def installation(folder: Path, board: str, work: Path) -> bool:
    cost = audit(folder, board, work / "cache")
    print(f"{cost.output}\n{folder}: {cost.seconds:.0f} s, {cost.cpu_seconds:.0f} s of CPU")
    peak = cost.megabytes
    return goal(f"peak memory {peak:.0f} MB", peak < MOST_MEGABYTES_FOR_INSTALLATION)


def whole_image(built: BuiltImage, store: Store, work: Path) -> bool:
    fresh = Store(work / "cache" / store.root.name)
    for layer in built.layers:
        (fresh.folder("blobs") / layer.sha256).symlink_to(store.blob(layer.sha256))
    built.save(fresh)
    costs = {name: audit(built.name, built.board, work / "cache") for name in ("first", "second")}
    for name, cost in costs.items():
        size = f"{built.size / 1e9:.2f} GB"
        print(f"{built.name}, {size}, {name} run: {cost.seconds:.1f} s, {cost.megabytes:.0f} MB")
    peak = max(cost.megabytes for cost in costs.values())
    return goal(f"peak memory {peak:.0f} MB", peak < MOST_MEGABYTES)


def scaling(built: BuiltImage, store: Store, work: Path, scales: list[int]) -> bool:
    """One tar with the image's files in it several times, each copy in a folder of its own."""
    archive, rates = work / "copies.tar", []
    store.require_space(max(scales) * built.size, "The largest scale")
    for index in range(max(scales)):
        with tarfile.open(archive, "a", copybufsize=1 << 20) as tar:
            for layer in built.layers:
                add_copy(store.blob(layer.sha256), tar, f"copy{index}/" if index else "")
        if index + 1 in scales:
            evict(archive)
            cost = audit(archive, built.board, work / f"cache{index}")
            gigabytes = archive.stat().st_size / 1e9
            rates.append(cost.seconds / gigabytes)
            print(
                f"{index + 1} x, {gigabytes:.1f} GB: {cost.seconds:.0f} s, {rates[-1]:.1f} s a GB, "
                f"{cost.cpu_seconds:.0f} s of CPU, {cost.megabytes:.0f} MB"
            )
    slow_down = rates[-1] / rates[0]
    return goal(f"a GB takes {slow_down:.2f} times as long", slow_down <= MOST_SLOW_DOWN)


def evict(path: Path) -> None:
    """Every scale is read from the disk, and not only those that exceed memory."""
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def add_copy(layer: Path, archive: tarfile.TarFile, folder: str) -> None:
    with tarfile.open(layer) as source:
        for member in source:
            moved = copy.copy(member)
            moved.name, moved.pax_headers = folder + member.name, {}
            if member.islnk():
                moved.linkname = folder + member.linkname
            archive.addfile(moved, source.extractfile(member) if member.isfile() else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--image", default="thor-onnx")
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 3, 10])
    parser.add_argument("--provider", type=Path)
    parser.add_argument("--installation", type=Path)
    options = parser.parse_args()
    if options.provider or options.installation:
        parts = {against_cuobjdump: options.provider, installation: options.installation}
        with tempfile.TemporaryDirectory() as folder:
            met = [part(path, "thor", Path(folder)) for part, path in parts.items() if path]
        sys.exit(0 if all(met) else 1)
    store = Store.default()
    built = BuiltImage.load(store, options.image)
    with tempfile.TemporaryDirectory(dir=store.folder("scratch")) as folder:
        work = Path(folder)
        met = [
            against_cuobjdump(provider_of(built, store, work), built.board, work),
            whole_image(built, store, work),
            scaling(built, store, work, options.scales),
        ]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
