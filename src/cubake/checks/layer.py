"""Makes the layer in which an image carries its checks, their runner and its boards' facts.

It also holds the empty folders on which the examples mount volumes.
"""

import json
import tarfile
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

from cubake.checks.definitions import as_carried, check_hashes, check_wrappers, checks_of, differing
from cubake.files.board_script import board_modules, without_comments
from cubake.files.tree import File, FileTree, Folder, under, write_tar
from cubake.layers import CHECKS_LAYER, BuiltImage, BuiltLayer
from cubake.memos import own_code
from cubake.onboard.checks.carried import FOLDER, FORMAT, INDEX, CarriedChecks
from cubake.spec.catalog import shipped_root
from cubake.spec.docker_run import STATE_FOLDER
from cubake.spec.manifest import LICENSE_FOLDER, MANIFEST_FOLDER, PREFIX, RecipeManifest
from cubake.spec.stack import Stack
from cubake.store import Store, fingerprint
from cubake.workspace import Workspace

_START = b'''"""Runs this image's checks with no engine. Start this folder with python3."""

import sys
from pathlib import Path

sys.dont_write_bytecode = True
if sys.version_info < (3, 10):
    sys.exit("error: This script needs Python 3.10 or newer.")

from onboard.checks.local_checks import main

main(Path(__file__).resolve().parents[1])
'''
_APACHE_TEXT = "recipes/cuda-compat/LICENSE"


def checks_layer(workspace: Workspace, stack: Stack) -> BuiltLayer:
    """It depends on no other layer's bytes, so an edit of the app leaves it as it is."""
    hashes, checks, shipped = check_hashes(workspace.catalog, stack), [], _runner(workspace.store)
    users: dict[str, File] = {}
    for recipe, check, sources in checks_of(workspace.catalog, stack):
        paths = []
        for source in sources:
            file = File.at(source)
            paths.append(f"files/{file.sha256()[:12]}/{source.name}")
            is_shipped = source.is_relative_to(shipped_root() / "recipes")
            (shipped if is_shipped else users)[f"{FOLDER}/{paths[-1]}"] = file
        checks.append(as_carried(stack, recipe, check, paths))
    carried = CarriedChecks(
        format=FORMAT,
        image=stack.image.name,
        base=stack.base.name,
        boards=[board.model_dump(mode="json", exclude={"references"}) for board in stack.boards],
        wrappers=check_wrappers(stack),
        env={name: value for layer in stack.recipes for name, value in layer.recipe.env.items()},
        checks=checks,
        hashes=hashes,
        examples=[example.model_dump(mode="json") for example in stack.examples],
    )
    shipped[f"{FOLDER}/{INDEX}"] = File.of(json.dumps(carried, indent=1).encode() + b"\n")
    license_file = f"{LICENSE_FOLDER}/{CHECKS_LAYER}/LICENSE"
    shipped[license_file] = File.at(shipped_root() / _APACHE_TEXT)
    ours = RecipeManifest(
        recipe=CHECKS_LAYER,
        version=version("cubake"),
        description="The image's checks, and the script that runs them",
        supplier="The cubake project",
        license="Apache-2.0",
        arch=stack.board.cpu.arch,
        license_files=(license_file,),
    )
    theirs = RecipeManifest(
        recipe=f"{stack.image.name}-check-files",
        description=f"The files that the checks of {stack.image.name} take from its project",
        arch=stack.board.cpu.arch,
        **stack.image.model_dump(include={"version", "supplier", "license"}),
    )
    tree = _described(shipped, ours) | (_described(users, theirs) if users else {})
    key = fingerprint(
        CHECKS_LAYER, {path: (file.sha256(), file.mode) for path, file in tree.items()}
    )
    files: FileTree = dict(tree)
    # A new volume takes the mode of the folder that it covers, and so any user can write to it.
    files |= {f"{STATE_FOLDER}/{name}": Folder(0o1777) for name in stack.state}
    sha256 = workspace.store.derive(key, lambda result: write_tar(under(PREFIX, files), result))
    size = workspace.store.blob(sha256).stat().st_size
    return BuiltLayer(recipe=CHECKS_LAYER, sha256=sha256, size=size, role="files")


def outdated_checks(built: BuiltImage, checks: Mapping[str, str], store: Store) -> list[str]:
    """Names the checks that the image does not carry as `checks` hash them, if it carries any."""
    for layer in (layer for layer in built.layers if layer.recipe == CHECKS_LAYER):
        with tarfile.open(store.verified(layer.sha256)) as archive:
            index = archive.extractfile(f"{PREFIX}/{FOLDER}/{INDEX}")
            return differing(json.load(index)["hashes"], checks) if index else []
    return []


def _described(files: dict[str, File], manifest: RecipeManifest) -> dict[str, File]:
    hashes = {path: file.sha256() for path, file in sorted(files.items())}
    text = manifest.model_copy(update={"files": hashes}).model_dump_json(indent=1) + "\n"
    return files | {f"{MANIFEST_FOLDER}/{manifest.recipe}.json": File.of(text.encode())}


def _runner(store: Store) -> dict[str, File]:
    """Without its comments, so that an edit of one changes no image."""

    def make(result: Path) -> None:
        sources = board_modules("onboard.checks.local_checks")
        result.write_text(json.dumps({path: without_comments(sources[path]) for path in sources}))

    stored = store.blob(store.derive(fingerprint("runner", own_code()), make, verify=True))
    files = {
        f"{FOLDER}/{path}": File.of(source.encode())
        for path, source in json.loads(stored.read_bytes()).items()
    }
    return files | {f"{FOLDER}/__main__.py": File.of(_START)}
