"""Makes the last layer of an image, which holds the notices of the layers below it."""

from dataclasses import replace
from pathlib import Path

from cubake.files.tree import File, write_tar
from cubake.inventory import cache, texts
from cubake.inventory.image_config import ImageConfig
from cubake.inventory.model import Inventory
from cubake.inventory.records import ScannedLayer
from cubake.layers import NOTICE_LAYER, BuiltImage, BuiltLayer
from cubake.memos import own_code
from cubake.onboard.docker_cli import CONTENT_LABEL
from cubake.spec.catalog import shipped_root
from cubake.spec.manifest import NOTICE_PATH
from cubake.spec.stack import Stack
from cubake.store import fingerprint, sha256_of
from cubake.workspace import Workspace


def notice_layer(built: BuiltImage, stack: Stack, workspace: Workspace) -> BuiltLayer:
    """`built` is the image without this layer. The notice names no digest, being part of it."""
    store = workspace.store
    config = ImageConfig.parse(built.config)
    own = {layer.name for layer in stack.own if layer.is_users_code}
    reduced = {
        layer.sha256: _without_own_code(cache.stored_layer(store, layer.sha256))
        for layer in built.layers
        if layer.recipe in own
    }

    def make(result: Path) -> None:
        from cubake.review import ComplianceDocuments

        layers = tuple(
            reduced.get(layer.sha256) or cache.stored_layer(store, layer.sha256)
            for layer in built.layers
        )
        inventory = Inventory(built.name, "image", layers, config)
        notice = ComplianceDocuments(inventory, workspace, stack.board).notice()
        write_tar({NOTICE_PATH: File.of(notice.encode())}, result)

    company = workspace.settings.company
    key = fingerprint(
        NOTICE_LAYER,
        [_identity(reduced.get(layer.sha256)) or layer.sha256 for layer in built.layers],
        {name: value for name, value in config.labels.items() if name != CONTENT_LABEL},
        config.environment,
        [
            *((board.name, board.extends) for board in stack.boards),
            company and company.model_dump(),
        ],
        # The notice names cubake's project as the supplier of an image that ships with cubake.
        workspace.catalog.file("image", built.name).is_relative_to(shipped_root() / "images"),
        [own_code(), *map(_files_that_word_it, workspace.catalog.roots)],
    )
    sha256 = store.derive(key, make)
    size = store.blob(sha256).stat().st_size
    return BuiltLayer(recipe=NOTICE_LAYER, sha256=sha256, size=size, role="files")


def _without_own_code(layer: ScannedLayer) -> ScannedLayer:
    """Keep only the licences and package names, so that an edit of the app repeats nothing.

    A layer with binaries is kept whole: they may be anybody's.
    """
    if any(entry.binary for entry in layer.entries):
        return layer
    entries = tuple(
        entry
        for entry in layer.entries
        if texts.is_license(entry.path) or entry.path.endswith(".dist-info/METADATA")
    )
    return replace(layer, entries=entries, digest="")


def _identity(layer: ScannedLayer | None) -> str:
    if layer is None:
        return ""
    return layer.digest or fingerprint(
        [(entry.path, entry.kind, entry.sha256, entry.link) for entry in layer.entries]
    )


def _files_that_word_it(root: Path) -> dict[str, str]:
    """Gives each file's sha256 by its name, since the name decides which other file it replaces."""
    paths = [*root.glob("licenses/**/*")]
    # The notice's template may include others. Without it, the folder may well be an app's.
    if (root / "templates/NOTICE.md.j2").exists():
        paths += root.glob("templates/**/*")
    return {str(path.relative_to(root)): sha256_of(path) for path in paths if path.is_file()}
