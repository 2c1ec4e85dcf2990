"""Peak memory of `publish` and `pull` for a large release, against stand-ins and a real registry.

    python benchmarks/publish.py [--gigabytes 5] [--load]

The release is one layer of zeros in a gzip that does not compress. It needs four times its size
in free space, and with --load, which also loads the last pull into Docker, six times.
"""

import argparse
import gzip
import os
import shutil
import sys
import tempfile
from contextlib import chdir, closing
from pathlib import Path

from measuring import cubake, measure
from support.hubs import HuggingFaceServer, ModelScopeServer, environment
from support.project import Project
from support.registry import running_registry
from support.releases import Maker

from cubake import engine
from cubake.commands.release import release
from cubake.files.compress import gzip_key
from cubake.store import Store
from cubake.workspace import Workspace

MOST_MEGABYTES = 300


def large_release(project: Project, store: Store, size: int) -> Path:
    maker = Maker(project, store)
    maker.image |= {"outputs": ["image"], "services": {}}
    os.truncate(project.write("recipes/server/share/zeros", ""), size)
    layer = store.blob(maker.build().layers[-1].sha256)

    def stored(result: Path) -> None:
        with layer.open("rb") as plain, gzip.open(result, "wb", 0) as packed:
            shutil.copyfileobj(plain, packed, 1 << 20)

    store.derive(gzip_key(layer.name), stored)
    folder = release(Workspace(project.catalog, store), "mine")
    shutil.rmtree(store.root)
    return folder


def peak_of(title: str, words: list[str], env: dict[str, str]) -> float:
    cost = measure(cubake(*words), env)
    print(f"| {title} | {cost.seconds:.0f} | {cost.cpu_seconds:.0f} | {cost.megabytes:.0f} |")
    return cost.megabytes


def there_and_back(to: str, work: Path, env: dict[str, str], *, load: bool) -> float:
    kind, board = to.partition(":")[0], work / "board"
    sent = peak_of(f"`publish` to {kind}", ["publish", "mine", "--to", to], env)
    words = ["pull", to, "--board", "here", "-o", str(board / "release")]
    pulled = peak_of(
        f"`pull` from {kind}{', and load' if load else ''}",
        words if load else [*words, "--no-load"],
        env | {"CUBAKE_CACHE": str(board)},
    )
    shutil.rmtree(board)
    return max(sent, pulled)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=5)
    parser.add_argument("--load", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, chdir(name):
        work, peaks = Path(name), []
        large_release(Project(work), Store(work / "cache/v1"), int(options.gigabytes * 1e9))
        held = work / "held"
        hubs = HuggingFaceServer(held), ModelScopeServer(held)
        env = environment(*hubs, work) | {"CUBAKE_CACHE": str(work / "cache")}
        print("| Command | Wall, s | CPU, s | Peak MB |\n|---|---|---|---|")
        for hub in hubs:
            held.mkdir()
            peaks.append(there_and_back(f"{hub.kind}:me/mine", work, env, load=False))
            shutil.rmtree(held)
        held.mkdir()
        with running_registry(held) as registry:
            peaks.append(there_and_back(f"oci:{registry}/me/mine", work, env, load=options.load))
        if options.load:
            with closing(engine.connect()) as client:
                client.images.remove("cubake/mine")
    if max(peaks) > MOST_MEGABYTES:
        sys.exit(f"The peak is over {MOST_MEGABYTES} MB.")


if __name__ == "__main__":
    main()
