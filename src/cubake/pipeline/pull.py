"""`cubake pull`."""

import json
import shlex
from contextlib import closing
from pathlib import Path

from cubake import engine, progress
from cubake.build.image import ensure_loaded
from cubake.build.record import BuildOrigin, BuiltImage, BuiltLayer
from cubake.errors import FailedError, InputError, MachineError
from cubake.onboard.manifest import SCRIPT, Manifest
from cubake.publish import arrival, choice
from cubake.publish.candidate import examples_of, foreign_base
from cubake.publish.card import run_lines
from cubake.publish.connect import connect
from cubake.publish.index import Entry
from cubake.publish.trouble import persistently
from cubake.release.folder import signature_state
from cubake.release.layers import DOCKER_CONFIG
from cubake.sources import oci
from cubake.sources.mirrors import Mirrors
from cubake.spec.board import Board
from cubake.spec.catalog import Catalog
from cubake.store import Store
from cubake.terminal import err, out, warn
from cubake.text import printable

_LOCKS = ("lock.yaml", "debian.lock.yaml")


def pull(
    catalog: Catalog,
    source: str,
    store: Store,
    *,
    board: str | None = None,
    image: str | None = None,
    version: str | None = None,
    key: str | None = None,
    output: Path | None = None,
    load: bool = True,
) -> None:
    remote = connect(source, store)
    index = persistently(remote, remote.index)
    if not index.releases:
        raise InputError(
            "It shows no release of cubake's.",
            where=source,
            fix="Check the name. If it is private, log in first.",
        )
    boards = choice.lineage(catalog, index, board)
    entry = choice.choose(index, boards, image, version, source)
    err.print(f"Pulling {entry.title} for {boards[0]}")
    manifest = arrival.trusted_manifest(remote, entry, key)
    load = load and "image" in entry.outputs and _has_engine(entry)
    folder = output or catalog.project / "dist" / entry.image / entry.version
    arrival.lay_out(remote, entry, folder)
    if load:
        built = _as_built(catalog, entry, manifest, folder, store)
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
    here = catalog.board(boards[0]) if own else Board.model_validate(manifest["board"])
    for line in _next_steps(
        catalog, entry, folder, here, loaded=load, its_own=entry.board in boards
    ):
        out.print(printable(line))


def _has_engine(entry: Entry) -> bool:
    """Asked before the download. A bundle or a wheel is of use without one."""
    try:
        engine.connect().close()
    except MachineError as error:
        if entry.outputs == ("image",):
            error.fix += " Or give --no-load, to download only."
            raise
        warn(f"{error.what} The image will not be loaded.")
        return False
    return True


def _as_built(
    catalog: Catalog, entry: Entry, manifest: Manifest, folder: Path, store: Store
) -> BuiltImage:
    """The record and the layers that a build here would have left."""
    config = (folder / DOCKER_CONFIG).read_text(encoding="utf-8")
    layers = [BuiltLayer.model_validate(one) for one in manifest["layers"]]
    facts = json.loads(config)
    if facts["rootfs"]["diff_ids"] != [f"sha256:{one.sha256}" for one in layers]:
        raise FailedError(
            "The image's config and the manifest name different layers.",
            where=str(folder),
            fix="Do not use this release, and tell its publisher.",
        )
    inherited = [one.sha256 for one in layers if one.role == "inherited"]
    if not all(map(store.has, inherited)):
        _fetch_base(catalog, folder, f"{facts['os']}/{facts['architecture']}", inherited, store)
    store.require_space(sum(one.size for one in layers if not store.has(one.sha256)), "Unpacking")
    with progress.activities() as shown, shown.running("Unpacking the layers"):
        for place, listed in enumerate(manifest["layers"]):
            if listed["file"]:
                arrival.unpacked(store, folder / listed["file"], listed["sha256"])
            if listed["role"] == "layer":
                sources = (
                    one for one in entry.files if one.startswith(f"sources/{listed['recipe']}/")
                )
                made_from = {
                    Path(one).stem: arrival.unpacked(store, folder / one) for one in sources
                }
                layers[place] = layers[place].model_copy(update={"made_from": made_from})
    return BuiltImage(
        name=entry.image,
        version=entry.version.rpartition("-")[0],
        board=entry.board,
        config=config,
        layers=tuple(layers),
        outputs=entry.outputs,
        locks={one: (folder / one).read_text("utf-8") for one in _LOCKS if one in entry.files},
        origin=BuildOrigin(project=str(catalog.project.resolve())),
    )


def _fetch_base(
    catalog: Catalog, folder: Path, platform: str, layers: list[str], store: Store
) -> None:
    locked, mirrors = foreign_base(folder), Mirrors.load(catalog.project)
    base = locked and oci.pulled(locked, platform, store, mirrors, offline=False)
    if not base or list(base.layers) != layers:
        raise FailedError(
            "The image stands on a base that its lock does not name, as after --source.",
            where=str(folder),
            fix="Ask its publisher for a release on a base that is in a registry.",
        )


def _next_steps(
    catalog: Catalog, entry: Entry, folder: Path, board: Board, *, loaded: bool, its_own: bool
) -> list[str]:
    """From this machine's recipes and the manifest, and not from the index, which is unsigned."""
    lines = []
    if loaded:
        runs = run_lines(
            f"cubake/{entry.image}", board.docker_run, examples_of(catalog, entry.image)
        )
        lines += ["Run the image:", *(f"  {line}" for line in runs)]
    elif "image" in entry.outputs:
        words = f"tar -C {shlex.quote(str(folder))} -c manifest.json config.json layers"
        first = " after pulling the base that lock.yaml names" if entry.base else ""
        lines += [f"Load the image{first}:", f"  {words} | docker load"]
    if "bundle" in entry.outputs:
        install = ["sudo", "python3", str(folder / SCRIPT), "install", "--home", "/data/cubake"]
        lines += ["Install the bundle, in a home of your choice:"]
        lines += [f"  {shlex.join(install if its_own else [*install, '--any-board'])}"]
    if wheels := [str(folder / name) for name in entry.files if name.startswith("wheels/")]:
        lines += ["Install the wheel; the card names what it needs beside it:"]
        lines += [f"  {shlex.join(['pip', 'install', *wheels])}"]
    if "zip" in entry.outputs:
        lines += [f"Unpack on Windows: {file}" for file in folder.glob("*.zip")]
    return lines
