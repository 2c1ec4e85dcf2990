"""How time and memory grow with the number of Python packages and of their files.

    python benchmarks/scale.py [PACKAGES]

It locks, builds and lists an image of generated wheels, from an index on loopback: with PACKAGES
of them (100 by default), and with ten times as many. The base is made first, with your cache.
"""

import base64
import hashlib
import os
import shutil
import sys
import tempfile
from contextlib import chdir, closing
from pathlib import Path

from measuring import Cost, cubake, goal, measure, print_table
from support.file_server import FileServer
from support.project import zip_of

from cubake import engine
from cubake.files.unpacking import Unpacker
from cubake.sources import Fetcher, Platform
from cubake.spec.catalog import Catalog
from cubake.store import Store
from cubake.workspace import Workspace

IMAGE = "bench-scale"
MODULES = 16
"""With its metadata and licence, a wheel then has about 20 files."""
EXTENSION = "_speedups.cpython-313-aarch64-linux-gnu.so"
LICENSE = (Path(__file__).resolve().parents[1] / "LICENSE").read_text(encoding="utf-8")
COMMANDS = {"lock": [], "build": [], "sbom": ["--output", "sbom"]}


def real_extension(store: Store) -> bytes:
    """MarkupSafe's, for the board, so that the audit has binaries to judge."""
    fetcher = Fetcher(Workspace(Catalog(Path.cwd()), store))
    wheels = fetcher.index.wheels(["markupsafe"], Platform("aarch64", "3.13", "2.39"), [])
    fetcher.fetch(wheels)
    with Unpacker(store.folder("scratch")) as unpacker:
        tree = unpacker.read(store.blob(wheels[0].sha256), wheels[0].file)
        return tree[f"python/markupsafe/{EXTENSION}"].read()


def wheel(number: int, count: int, extension: bytes) -> tuple[str, bytes]:
    """Each requires and imports the next two of a binary tree, and every fifth is compiled."""
    name, info = f"p{number}", f"p{number}-1.0.dist-info"
    required = [f"p{child}" for child in (2 * number + 1, 2 * number + 2) if child < count]
    tag = "py3-none-any" if number % 5 else "cp313-cp313-manylinux_2_28_aarch64"
    fields = ["Metadata-Version: 2.4", f"Name: {name}", "Version: 1.0"]
    fields += ["License-Expression: Apache-2.0", *(f"Requires-Dist: {one}" for one in required)]
    texts = {
        f"{name}/__init__.py": "".join(f"import {one}\n" for one in required),
        f"{info}/METADATA": "\n".join([*fields, ""]),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nTag: {tag}\n",
        f"{info}/licenses/LICENSE": f"Copyright the authors of {name}\n\n{LICENSE}",
    }
    for module in range(MODULES):
        texts[f"{name}/m{module}.py"] = f"import {name}\n\ndef number():\n    return {module}\n"
    files = {path: text.encode() for path, text in texts.items()}
    if not number % 5:
        files[f"{name}/{EXTENSION}"] = extension + name.encode()
    record = [f"{path},sha256={digest(data)},{len(data)}\n" for path, data in files.items()]
    return f"{name}-1.0-{tag}.whl", zip_of(files | {f"{info}/RECORD": "".join(record)})


def digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")


def costs_with(count: int, extension: bytes, warm: Store) -> dict[str, Cost]:
    """Each run has a project, an index and caches of its own."""
    server = FileServer()
    for number in range(count):
        server.publish(*wheel(number, count, extension))
    with tempfile.TemporaryDirectory(dir=warm.root.parent) as folder, chdir(folder):
        store = Store.at(Path("cache"))
        for name in ("blobs", "keys", "inventories"):
            shutil.copytree(warm.root / name, store.root / name, copy_function=os.link)
        write_image("python: {packages: [p0]}")
        Path("mirrors.yaml").write_text(f"pypi: {server.url}/simple\n")
        env = {"CUBAKE_CACHE": store.root.parent, "UV_CACHE_DIR": Path(folder, "uv")}
        costs = {name: measure(cubake(name, IMAGE, *COMMANDS[name]), env) for name in COMMANDS}
    server.stop()
    return costs


def write_image(keys: str) -> None:
    Path("images", IMAGE).mkdir(parents=True)
    Path("images", IMAGE, "image.yaml").write_text(f"board: thor\n{keys}\n")


def report(count: int, few: dict[str, Cost], many: dict[str, Cost]) -> bool:
    def cell(cost: Cost) -> str:
        return f"{cost.seconds:.1f} s ({cost.cpu_seconds:.1f} s of CPU), {cost.megabytes:.0f} MB"

    rows = ((name, cell(few[name]), cell(many[name])) for name in COMMANDS)
    print_table(["Command", f"{count} packages", f"{10 * count} packages"], rows)
    met = []
    for name in COMMANDS:
        time = many[name].seconds / few[name].seconds
        memory = many[name].megabytes / few[name].megabytes
        growth = f"{name}: {time:.1f} times the time, and {memory:.1f} times the memory"
        met.append(goal(growth, max(time, memory) <= 10))
    return all(met)


def main() -> None:
    count, store = int(sys.argv[1]) if sys.argv[1:] else 100, Store.default()
    with tempfile.TemporaryDirectory() as project, chdir(project):
        write_image("python: {packages: [markupsafe]}")
        measure(cubake("build", IMAGE))
        extension = real_extension(store)
    few, many = (costs_with(number, extension, store) for number in (count, 10 * count))
    with closing(engine.connect()) as client:
        for image in client.images.list(filters={"label": f"io.cubake.image={IMAGE}"}):
            image.remove(force=True)
    sys.exit(not report(count, few, many))


if __name__ == "__main__":
    main()
