"""Runs the steps of `pull` in order."""

from contextlib import closing
from pathlib import Path

from cubake import engine, progress
from cubake.errors import InputError, MachineError
from cubake.layers.assembly import ensure_loaded
from cubake.onboard.manifest import boards_of
from cubake.publish import release_download, selection
from cubake.publish.index import IndexEntry
from cubake.publish.next_steps import next_steps
from cubake.publish.pulled_build import pulled_build
from cubake.release.thin.restore import fill, restore_layers
from cubake.remote.connect import connect
from cubake.remote.retry import with_retries
from cubake.remote.signing import signature_state
from cubake.spec.board import Board
from cubake.terminal import err, out, warn
from cubake.text import printable
from cubake.workspace import Workspace


def pull(
    workspace: Workspace,
    source: str,
    *,
    board: str | None = None,
    image: str | None = None,
    version: str | None = None,
    key: str | None = None,
    output: Path | None = None,
    load: bool = True,
) -> None:
    catalog, store = workspace.catalog, workspace.store
    remote = connect(source, store)
    index = with_retries(remote, remote.index)
    if not index.releases:
        raise InputError(
            "The repository shows no release of cubake's.",
            where=source,
            fix="Check the name. If it is private, log in first.",
        )
    boards = selection.lineage(catalog, index, board)
    entry = selection.choose(index, boards, image, version, source)
    err.print(f"Pulling {entry.title} for {boards[0]}")
    manifest = release_download.trusted_manifest(remote, entry, key)
    load = load and "image" in entry.outputs and _has_engine(entry)
    folder = output or workspace.project / "dist" / entry.image / entry.version
    release_download.download_release(remote, entry, folder)
    # Only an image that is loaded now can do without its layers in the folder.
    if not load or "bundle" in entry.outputs:
        fill(folder, workspace)
    if load:
        restore_layers(folder, workspace)
        built = pulled_build(workspace, entry, manifest, folder)
        with (
            closing(engine.connect()) as client,
            progress.activities() as shown,
            shown.running(f"Loading {built.tag}"),
        ):
            ensure_loaded(client, built, store)
        built.save(store)
    out.print(f"Pulled {entry.title} into {folder}", style="bold")
    out.print(f"It is intact, and {signature_state(folder, key)}.")
    own = boards[0] in catalog.files("board")
    facts = max(boards_of(manifest), key=lambda facts: facts["name"] == boards[0])
    here = catalog.board(boards[0]) if own else Board.model_validate(facts)
    for line in next_steps(
        catalog, entry, folder, here, loaded=load, its_own=bool(set(entry.built_for) & set(boards))
    ):
        out.print(printable(line))


def _has_engine(entry: IndexEntry) -> bool:
    """Checked before the download. A bundle or a wheel is of use even without an engine."""
    try:
        engine.connect().close()
    except MachineError as error:
        if entry.outputs == ("image",):
            error.fix += " Or give --no-load, to download only."
            raise
        warn(f"{error.what} The image will not be loaded.")
        return False
    return True
