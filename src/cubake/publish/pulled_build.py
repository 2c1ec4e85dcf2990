"""Turns a downloaded release into a build in the store, so that it can be loaded and checked."""

import json
from pathlib import Path

from cubake import progress
from cubake.errors import FailedError
from cubake.layers.record import BuildOrigin, BuiltImage, BuiltLayer
from cubake.onboard.manifest import ReleaseManifest
from cubake.publish import release_download
from cubake.publish.candidate import foreign_base
from cubake.publish.index import IndexEntry
from cubake.release.layers import DOCKER_CONFIG
from cubake.sources import oci
from cubake.workspace import Workspace

_LOCKS = ("lock.yaml", "debian.lock.yaml")


def pulled_build(
    workspace: Workspace, entry: IndexEntry, manifest: ReleaseManifest, folder: Path
) -> BuiltImage:
    """Unpacks the layers into the store, and returns the record that a build would have left."""
    store = workspace.store
    config = (folder / DOCKER_CONFIG).read_text(encoding="utf-8")
    layers = [BuiltLayer.model_validate(layer) for layer in manifest["layers"]]
    facts = json.loads(config)
    if facts["rootfs"]["diff_ids"] != [f"sha256:{layer.sha256}" for layer in layers]:
        raise FailedError(
            "The image's config and the manifest name different layers.",
            where=str(folder),
            fix="Do not use this release, and tell its publisher.",
        )
    inherited = [layer.sha256 for layer in layers if layer.role == "inherited"]
    if not all(map(store.has, inherited)):
        _fetch_base(workspace, folder, f"{facts['os']}/{facts['architecture']}", inherited)
    store.require_space(
        sum(layer.size for layer in layers if not store.has(layer.sha256)), "Unpacking"
    )
    with progress.activities() as shown, shown.running("Unpacking the layers"):
        for position, listed in enumerate(manifest["layers"]):
            if listed["file"]:
                release_download.unpacked(store, folder / listed["file"], listed["sha256"])
            if listed["role"] == "layer":
                sources = (
                    name for name in entry.files if name.startswith(f"sources/{listed['recipe']}/")
                )
                made_from = {
                    Path(name).stem: release_download.unpacked(store, folder / name)
                    for name in sources
                }
                layers[position] = layers[position].model_copy(update={"made_from": made_from})
    return BuiltImage(
        name=entry.image,
        version=entry.version.rpartition("-")[0],
        board=entry.board,
        further_boards=entry.further_boards,
        config=config,
        layers=tuple(layers),
        outputs=entry.outputs,
        locks={name: (folder / name).read_text("utf-8") for name in _LOCKS if name in entry.files},
        origin=BuildOrigin(project=str(workspace.project.resolve())),
    )


def _fetch_base(workspace: Workspace, folder: Path, platform: str, layers: list[str]) -> None:
    locked, mirrors = foreign_base(folder), workspace.mirrors
    base = locked and oci.pulled(locked, platform, workspace.store, mirrors, offline=False)
    if not base or list(base.layers) != layers:
        raise FailedError(
            "The image's lock does not name its base, as happens when --source gave the base.",
            where=str(folder),
            fix="Ask its publisher for a release on a base that is in a registry.",
        )
