"""Installs a new wheel with what it needs, and imports it in a container for the board's CPU."""

import sys
from collections.abc import Sequence
from contextlib import closing, suppress
from fnmatch import fnmatchcase
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from uv import find_uv_bin

from cubake import engine, process, progress
from cubake.errors import FailedError
from cubake.files.tree import write_folder
from cubake.files.unpacking import Unpacker
from cubake.inventory.model import Inventory
from cubake.layers import UNPACKED_PER_BYTE, BuiltImage, ensure_loaded, interpreter
from cubake.lock import is_listed
from cubake.sources import Fetcher, Platform
from cubake.spec.board import Board
from cubake.spec.manifest import PREFIX, PYTHON_FOLDER, Input
from cubake.spec.recipe import Check
from cubake.spec.stack import Stack
from cubake.store import Store, fingerprint, sha256_of
from cubake.terminal import out
from cubake.wheel.inspection import MadeWheel
from cubake.workspace import Workspace

_MOUNT = "/opt/wheel"
_SCRIPT = "recipes/shared/import_wheel.py"
_TIMEOUT_SECONDS = 1800


def resolve_runtime(
    wheel: MadeWheel,
    more: Sequence[str],
    built_with: Sequence[Input],
    board: Board,
    fetcher: Fetcher,
) -> tuple[Input, ...]:
    """Takes its requirements and `more`, in the versions that it was built with where they fit."""
    assert wheel.layer.python
    tools = [file for file in built_with if file.kind == "wheel"]
    named = [*wheel.requirements, *more]
    # A wheel may link a build requirement, and not say that it needs it at run time.
    libraries = {name for _, binary in wheel.inventory.binaries for name in binary.needed}
    linked = [file.name for file in tools if _has_any(file, libraries, fetcher)]
    requirements = [*named, *linked]
    if not requirements:
        return ()
    platform = Platform(board.cpu.arch, wheel.python, board.os.glibc)
    pins = fetcher.index.pins(requirements, platform, tools)
    wanted = {canonicalize_name(Requirement(text).name) for text in named}
    own = {package.canonical_name for package in wheel.inventory.distributions}
    return tuple(
        file
        for file in fetcher.index.wheels(requirements, platform, pins)
        if file.name in wanted or not is_listed(file.name, wheel.layer.python, "unused")
        if file.name not in own
    )


def _has_any(package: Input, libraries: set[str], fetcher: Fetcher) -> bool:
    if package.file.endswith("-any.whl"):
        return False
    fetcher.fetch([package])
    with Unpacker(fetcher.store.folder("scratch")) as unpacker:
        paths = unpacker.read(fetcher.store.blob(package.sha256), package.file)
        return any(path.rpartition("/")[2] in libraries for path in paths)


def import_wheel(
    wheel: MadeWheel,
    beside: Sequence[Input],
    image: BuiltImage,
    stack: Stack,
    workspace: Workspace,
    way_out: str,
) -> None:
    """Imports it in `image`, with the locked files `beside` it. A pass is remembered.

    Those files are wheels, and conda packages if the image has another Python than the wheel's.
    """
    store = workspace.store
    script = workspace.catalog.find(_SCRIPT)
    assert script
    modules = modules_of(wheel.inventory)

    def run(result: Path) -> None:
        from docker.errors import DockerException

        from cubake.checks.runner import CheckRunner

        store.require_space(UNPACKED_PER_BYTE * sum(file.size for file in beside), "The import")
        with (
            store.scratch() as folder,
            progress.activities() as shown,
            shown.running(f"{wheel.layer.name}: install and import"),
            closing(engine.connect()) as client,
        ):
            command = _lay_out(wheel, beside, stack, folder, store)
            check = Check(
                name="imports", run=(*command, script.name, *modules), timeout=_TIMEOUT_SECONDS
            )
            try:
                runner = CheckRunner(
                    ensure_loaded(client, image, store), stack, client.info(), store
                )
                outcome = runner.run(wheel.layer.name, check, [script], mounts={_MOUNT: folder})
            finally:
                with suppress(DockerException):  # Another build may be using it.
                    client.images.remove(image.tag)
        if outcome.status != "passed":
            raise FailedError(
                f"The wheel does not import. {outcome.detail}", where=wheel.file.name, fix=way_out
            )
        result.write_text(f"{outcome.detail}, under QEMU" if runner.emulated else outcome.detail)

    layers = [layer.sha256 for layer in image.layers]
    files = [wheel.inventory.digest, sha256_of(script), *(file.sha256 for file in beside)]
    passed = store.derive(fingerprint("wheel imports", files, layers, modules), run)
    out.print(store.blob(passed).read_text() + ".")


def modules_of(wheel: Inventory) -> list[str]:
    """Names its extension modules, after the packages that hold them or bear the wheel's name."""
    extensions = [
        _module(entry.path) for entry, binary in wheel.binaries if binary.is_python_module
    ]
    tops = {
        module.partition(".")[0]
        for entry in wheel.tree
        if entry.path.endswith(".py") and (module := _module(entry.path))
    }
    own = {package.canonical_name.replace("-", "_") for package in wheel.distributions}
    own |= {module.partition(".")[0] for module in extensions}
    packages = {top for top in tops if top.lower() in own or top in own} or tops
    return list(dict.fromkeys(filter(None, [*sorted(packages), *sorted(extensions)])))


def _module(path: str) -> str:
    """Gives the dotted name of a file in a wheel, or nothing if Python cannot import it."""
    *folders, name = path.split("/")
    if folders[:1] and folders[0].endswith(".data") and folders[1:2] in (["platlib"], ["purelib"]):
        folders = folders[2:]
    parts = [*folders, name.partition(".")[0]]
    return ".".join(parts) if all(map(str.isidentifier, parts)) else ""


def _lay_out(
    wheel: MadeWheel, beside: Sequence[Input], stack: Stack, folder: Path, store: Store
) -> list[str]:
    """Fills the folder to mount, and returns the command that starts Python with it."""
    _install(wheel, [file for file in beside if file.kind == "wheel"], stack, folder, store)
    python = "python3"
    if any(file.kind == "conda" for file in beside):
        assert wheel.layer.python
        with Unpacker(store.folder("scratch")) as unpacker:
            tree = interpreter(wheel.layer.python, list(beside), unpacker, store)
            write_folder(tree, folder / "interpreter")
        python = f"{_MOUNT}/interpreter/bin/python3"
    # An empty library stands in for the driver's. Its functions are looked up only when called.
    (folder / "driver").mkdir()
    for name in {name for _, binary in wheel.inventory.binaries for name in binary.needed}:
        if any(fnmatchcase(name, pattern) for pattern in stack.board.driver.libraries):
            (folder / "driver" / name).symlink_to(f"/lib/{stack.board.triplet}/libdl.so.2")
    return [
        *("sh", "-c", f'LD_LIBRARY_PATH=$LD_LIBRARY_PATH:{_MOUNT}/driver exec "$@"', "sh", "env"),
        f"PYTHONPATH={_MOUNT}/packages:/{PREFIX}/{PYTHON_FOLDER}",
        *(python, "-B"),
    ]


def _install(
    wheel: MadeWheel, others: list[Input], stack: Stack, folder: Path, store: Store
) -> None:
    (named := folder / "wheels").mkdir()
    for file in others:
        (named / file.file).symlink_to(store.blob(file.sha256))
    platform = Platform(stack.board.cpu.arch, wheel.python, stack.base.system.glibc)
    command: list[str | Path] = [find_uv_bin(), "pip", "install", "--quiet", "--no-config"]
    command += ["--python", sys.executable, "--offline", "--no-index", "--no-deps", *platform.flags]
    command += ["--cache-dir", folder / "uv", "--link-mode=hardlink"]
    command += ["--target", folder / "packages", wheel.file, *sorted(named.iterdir())]
    if (result := process.run(command)).code:
        raise FailedError(
            f"The wheel cannot be installed:\n{result.complaint}",
            where=wheel.file.name,
            fix="Report it to the wheel's project.",
        )
