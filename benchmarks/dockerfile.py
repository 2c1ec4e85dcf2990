"""cubake beside a Dockerfile with uv, built for arm64 under QEMU, on other people's projects.

    python benchmarks/dockerfile.py [rembg] [whisper]

Both sides build the same project from the same Debian base, with the same packages, in one new
engine. Both have the base and the downloads at hand. It needs root, and 35 GB of disk.
"""

import argparse
import re
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import tomli_w
from measuring import Cost, cubake, goal, measure, print_table
from packaging.utils import canonicalize_name
from support.engines import running_engine
from support.sdists import unpacked_sdist
from uv import find_uv_bin

from cubake import engine
from cubake.image.exports import read_built
from cubake.layers import BuiltImage
from cubake.lock import ImageLock, read_lock
from cubake.spec.manifest import PREFIX, PYTHON_FOLDER, Input
from cubake.store import Store


@dataclass(frozen=True)
class App:
    name: str
    version: str
    flags: str
    """Those of `cubake new image`."""
    module: str
    """The file that an edit changes."""
    dependency: tuple[str, str]
    """Some text of pyproject.toml, and what it becomes with one more dependency."""


APPS = {
    "rembg": App(
        "rembg",
        "2.0.86",
        "--board thor --extra gpu --extra cli",
        "rembg/bg.py",
        ('tqdm = "^4.67.1"', 'tqdm = "^4.67.1"\ntabulate = "*"'),
    ),
    "whisper": App(
        "openai-whisper",
        "20250625",
        "--board gb10",
        "whisper/transcribe.py",
        ('"tqdm",', '"tqdm", "tabulate",'),
    ),
}
IMAGE, ADDED = "bench-app", "tabulate"
COLD, IDLE, EDIT, DEPENDENCY = "Cold", "No change", "An edit", "One more dependency"
REINSTALL = "An edit, installed"
AT_LEAST = {COLD: 5, DEPENDENCY: 10, EDIT: 2}
ROUNDS = 3
DOCKERFILE = Path(__file__).resolve().parent / "peer.Dockerfile"


@dataclass
class Side:
    costs: dict[str, Cost]
    size: int
    packages: set[str]


def median(run: Callable[[], Cost]) -> Cost:
    return sorted((run() for _ in range(ROUNDS)), key=lambda cost: cost.seconds)[ROUNDS // 2]


def after_edits(module: Path, build: Callable[[], Cost]) -> Cost:
    def edit_and_build() -> Cost:
        module.write_text(module.read_text() + "EDITED = True\n")
        return build()

    return median(edit_and_build)


class Comparison:
    """Works in the current folder."""

    def __init__(self, app: App, address: str) -> None:
        self.app = app
        self.store = Store(Path.cwd() / "cache" / Store.default().root.name)
        self.env = {"CUBAKE_CACHE": self.store.root.parent, "DOCKER_HOST": address}
        self.added_to_base = 0
        """The bytes of the base's notice and checks, which a Dockerfile would not have."""

    def cubake(self, *words: str) -> Cost:
        with chdir("ours"):
            return measure(cubake(*words), self.env)

    def docker(self, *words: object) -> Cost:
        return measure([engine.build_client(), *words], self.env | {"DOCKER_BUILDKIT": 1})

    def prepare(self) -> None:
        """Locks and downloads, and makes the base."""
        Path("ours/images/bench-base").mkdir(parents=True)
        unpacked_sdist(self.app.name, self.app.version, Path("ours/app").absolute())
        shutil.copytree("ours/app", "peer/project/app")
        self.cubake("new", "image", IMAGE, "--source", "app", *self.app.flags.split())
        self.cubake("fetch", IMAGE)
        Path("ours/images/bench-base/image.yaml").write_text("board: thor\n")
        self.cubake("build", "bench-base")
        _, *added = BuiltImage.load(self.store, "bench-base").layers
        self.added_to_base = sum(layer.size for layer in added)

    def ours(self) -> Side:
        def build() -> Cost:
            return self.cubake("build", IMAGE)

        costs = {COLD: build()}
        print(*re.findall(r"^.*: done in .*", costs[COLD].output, re.M), sep="\n", flush=True)
        costs[IDLE] = median(build)
        costs[EDIT] = after_edits(Path("ours/app", self.app.module), build)
        costs["--help"] = median(lambda: self.cubake("--help"))
        project = Path("ours/app/pyproject.toml")
        project.write_text(project.read_text().replace(*self.app.dependency))
        costs[DEPENDENCY] = build()
        print("cubake:", {case: round(cost.seconds, 2) for case, cost in costs.items()}, flush=True)
        return self.side(costs, f"cubake/{IMAGE}", f"/{PREFIX}/{PYTHON_FOLDER}")

    def hand_over(self) -> list[Input]:
        """Gives the peer the files that cubake chose, and returns the wheels to install."""
        inventory = read_built(BuiltImage.load(self.store, IMAGE), self.store)
        inputs = [file for placed in inventory.manifests[1:] for file in placed.manifest.sources]
        locked = read_lock(ImageLock, Path("ours/images", IMAGE, "lock.yaml"))
        wheels = [file for file in locked.files if file.kind == "wheel" and file in inputs]
        debs = [file for file in inputs if file.kind == "debian"]
        back_end = locked.inputs[f"tools for {IMAGE}-project"]["aarch64"]
        downloads = Path("peer/downloads")
        (downloads / "bin").mkdir(parents=True)
        for file in {*wheels, *debs, *back_end}:
            if self.store.has(file.sha256):
                (downloads / Path(file.file).name).hardlink_to(self.store.blob(file.sha256))
        download_arm_uv(downloads / "bin/uv")
        self.docker("rmi", f"cubake/{IMAGE}")
        shutil.rmtree("cache")
        return wheels

    def peer(self, wheels: list[Input]) -> Side:
        def build(target: str = "installed", context: str = "peer/project") -> Cost:
            flags = ["--platform=linux/arm64", "--network=none", f"--target={target}"]
            return self.docker("build", *flags, "-f", DOCKERFILE, "-t", f"peer/{target}", context)

        lock_with_uv(wheels)
        build("downloads", "peer")
        self.docker("builder", "prune", "--force", "--filter=type=source.local")
        lock_with_uv([wheel for wheel in wheels if wheel.name != ADDED])
        costs = {COLD: build()}
        print(*re.findall(r"^#.* (?:DONE|in) [\d.ms ]+$", costs[COLD].output, re.M), sep="\n")
        costs[IDLE] = median(build)
        module = Path("peer/project/app", self.app.module)
        # The least that a Dockerfile can do for an edit is to copy the app, and not install it.
        costs[EDIT] = after_edits(module, lambda: build("copied"))
        costs[REINSTALL] = build()
        lock_with_uv(wheels)
        costs[DEPENDENCY] = build()
        side = self.side(costs, "peer/installed", "/venv/lib/python3.13/site-packages")
        side.size -= self.added_to_base
        return side

    def side(self, costs: dict[str, Cost], tag: str, site: str) -> Side:
        size = self.docker("image", "inspect", "--format={{.Size}}", tag).output
        listing = f"ls -d {site}/*.dist-info && dpkg-query --show"
        run = ["run", "--rm", "--network=none", "--platform=linux/arm64", tag]
        lines = self.docker(*run, "sh", "-c", listing).output.splitlines()
        return Side(costs, int(size), {canonicalize_name(Path(line).name) for line in lines})


def download_arm_uv(program: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--dest", folder]
        measure([*pip, "--platform=manylinux_2_28_aarch64", f"uv=={version('uv')}"])
        with zipfile.ZipFile(next(Path(folder).iterdir())) as wheel:
            program.write_bytes(wheel.read(f"uv-{version('uv')}.data/scripts/uv"))
    program.chmod(0o755)


def lock_with_uv(wheels: list[Input]) -> None:
    board = "sys_platform == 'linux' and platform_machine == 'aarch64' and python_version == '3.13'"
    project = {
        "name": "peer",
        "version": "1",
        "requires-python": ">=3.11",
        "dependencies": [f"{wheel.name}=={wheel.version}" for wheel in wheels],
    }
    settings = {"no-index": True, "find-links": ["../downloads"], "environments": [board]}
    text = tomli_w.dumps({"project": project, "tool": {"uv": settings}})
    Path("peer/project/pyproject.toml").write_text(text)
    measure([find_uv_bin(), "lock", "--directory=peer/project", "--python", sys.executable])


def report(ours: Side, peer: Side) -> bool:
    def cell(cost: Cost) -> str:
        return f"{cost.seconds:.2f} s, {cost.machine_megabytes:.0f} MB"

    def ratio(case: str) -> float:
        return peer.costs[case].seconds / ours.costs[case].seconds

    rows = (
        (case, cell(ours.costs[case]), cell(peer.costs[case]), f"{ratio(case):.1f}")
        for case in (COLD, DEPENDENCY, EDIT, IDLE)
    )
    print_table(["Build", "cubake", "Dockerfile", "Times as fast"], rows)
    print(f"An edit, if the Dockerfile also installs the app again: {cell(peer.costs[REINSTALL])}")
    helps = ours.costs[EDIT].seconds / ours.costs["--help"].seconds
    sizes = f"{ours.size / 1e6:.0f} MB beside {peer.size / 1e6:.0f} MB"
    differing = sorted(ours.packages ^ peer.packages)
    met = [goal(f"{case}: {ratio(case):.1f}", ratio(case) >= AT_LEAST[case]) for case in AT_LEAST]
    met.append(goal(f"an edit takes {helps:.1f} times --help", helps <= 10))
    met.append(goal(f"the image has {sizes}", ours.size <= peer.size))
    met.append(goal(f"of {len(ours.packages)} packages, these differ: {differing}", not differing))
    return all(met)


def compare(app: App) -> bool:
    print(f"{app.name} {app.version}, {app.flags}", flush=True)
    with (
        tempfile.TemporaryDirectory() as home,
        running_engine(Path(home)) as (address, _),
        chdir(home),
    ):
        comparison = Comparison(app, address)
        comparison.prepare()
        ours = comparison.ours()
        return report(ours, comparison.peer(comparison.hand_over()))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("apps", nargs="*", metavar="APP", help="By default, all.")
    names = parser.parse_args().apps or list(APPS)
    if unknown := set(names) - set(APPS):
        parser.error(f"there is no app {min(unknown)}")
    met = [compare(APPS[name]) for name in names]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
