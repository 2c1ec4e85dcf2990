"""Runs the steps of `release`, `verify` and `fill` in order."""

from pathlib import Path

from cubake.errors import InputError
from cubake.image.cached_sources import fetch_cached_sources
from cubake.image.exports import export_files
from cubake.image.identity import find_build
from cubake.inventory.release import manifest_of
from cubake.layers.shared.use import require_trusted
from cubake.onboard.manifest import ReleaseManifest, is_thin, unfilled
from cubake.release import folder as folders
from cubake.release.latest import mark_as_latest
from cubake.release.make import NewRelease
from cubake.release.receipts import attach_receipts
from cubake.release.thin import restore
from cubake.terminal import human_size, out
from cubake.text import listed, printable
from cubake.workspace import Workspace


def release(
    workspace: Workspace,
    name: str,
    *,
    output: Path | None = None,
    key: str | None = None,
    without_compat: bool = False,
    run_checks: bool = False,
    thin: bool = False,
) -> Path:
    if thin and without_compat:
        raise InputError(
            "--thin leaves out the compat driver too.", fix="Take out --without-compat."
        )
    build = find_build(workspace, name).require_current()
    require_trusted(workspace, build.built)
    new = NewRelease(workspace, build)
    new.add_check_results(run_checks=run_checks)
    new.add_extra_files()
    fetch_cached_sources(workspace, build)
    new.add_layers(without_compat=without_compat, thin=thin)
    with workspace.store.scratch() as scratch:
        new.add_outputs(export_files(build.built, workspace.store, scratch))
        manifest = new.manifest()
        folder = output or workspace.project / "dist" / name / manifest["version"]
        is_new = folders.write_release(folder, manifest, new.content, key, new.hashed)
    if not output:
        mark_as_latest(folder)
    size = human_size(sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()))
    state = "Released" if is_new else "Unchanged:"
    out.print(f"{state} {name} {manifest['version']}, {size}, in {folder}", style="bold")
    attach_receipts(folder, workspace.project)
    _print_left_out(folder, manifest)
    return folder


def verify(folder: Path, key: str | None) -> None:
    folders.require_intact(folder)
    if key:
        folders.check_signature(folder, key)
    manifest = manifest_of(folder)
    title = printable(f"{manifest['image']} {manifest['version']}")
    out.print(f"{title} is intact, and {folders.signature_state(folder, key)}.")
    _print_left_out(folder, manifest)


def fill(workspace: Workspace, folder: Path) -> None:
    folders.require_intact(folder, unpack=False)
    manifest = manifest_of(folder)
    restore.fill(folder, workspace)
    state = "has all its layers now" if is_thin(manifest) else "is not thin, and lacks no layer"
    out.print(printable(f"{manifest['image']} {manifest['version']} {state}."))


def _print_left_out(folder: Path, manifest: ReleaseManifest) -> None:
    if layers := unfilled(folder, manifest):
        size = human_size(sum(layer["size"] for layer in layers))
        names = printable(listed(layer["recipe"] for layer in layers))
        out.print(
            f"It is thin: it leaves out {names} ({size} unpacked), which `cubake pull`, "
            "`deploy` and `fill` make again."
        )
    elif is_thin(manifest):
        out.print("It is thin, and has been filled. `publish` sends none of the filled-in layers.")
