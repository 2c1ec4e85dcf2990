"""Runs the steps of `release`, `verify` and `fill` in order."""

from pathlib import Path

from cubake.checks.definitions import check_hashes
from cubake.errors import InputError
from cubake.image.cached_sources import fetch_cached_sources
from cubake.image.exports import export_files
from cubake.image.identity import find_build
from cubake.inventory.release import manifest_of, read_kept
from cubake.layers.shared.use import require_trusted
from cubake.onboard.manifest import ReleaseManifest, is_thin, kept_file, unfilled
from cubake.release import board_content
from cubake.release import folder as folders
from cubake.release.check_results import CHECKS_FILE, checks_json, has_current_results
from cubake.release.evidence import evidence_files, output_inventories
from cubake.release.extra_files import extra_files
from cubake.release.latest import mark_as_latest
from cubake.release.layers import layer_files
from cubake.release.manifest import unsealed_manifest
from cubake.release.provenance import PROVENANCE_FILE, provenance
from cubake.release.receipts import attach_receipts
from cubake.release.thin import restore
from cubake.release.thin.splitting import LayerThinner
from cubake.store import sha256_of
from cubake.terminal import err, human_size, out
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
    store = workspace.store
    if thin and without_compat:
        raise InputError(
            "--thin leaves out the compat driver too.", fix="Take out --without-compat."
        )
    build = find_build(workspace, name).require_current()
    built, stack = build.built, build.stack
    require_trusted(workspace, built)
    services = board_content.services_of(stack)
    checks = check_hashes(workspace.catalog, stack)
    if run_checks and not has_current_results(built, checks, store):
        from cubake.image.check import check_image

        check_image(workspace, name)
    content: dict[str, bytes | Path] = {CHECKS_FILE: checks_json(built, checks, store)}
    content |= extra_files(workspace.project, stack.image)
    fetch_cached_sources(workspace, build)
    err.print("Compressing the layers")
    thinner = LayerThinner(built, stack, workspace) if thin else None
    layers, files = layer_files(built, store, without_compat=without_compat, thinner=thinner)
    content |= files
    hashed = {name: file.name for name, file in files.items() if isinstance(file, Path)}
    with store.scratch() as scratch:
        exported = export_files(built, store, scratch)
        wheels = [file for file in exported if file.suffix == ".whl"]
        outputs = output_inventories(built, wheels, store)
        kept = {
            layer["sha256"]: read_kept(store.folder("blobs"), hashed[kept_file(layer)], store)
            for layer in layers
            if layer.get("left_out")
        }
        content |= evidence_files(workspace, stack, outputs, layers, kept)
        packed = {f"{'wheels/' * (file in wheels)}{file.name}": file for file in exported}
        content |= packed
        content |= {name: text.encode() for name, text in built.locks.items()}
        if not stack.board.is_windows:
            content |= board_content.board_files(workspace.catalog, stack, services)
        products = {name: sha256_of(file) for name, file in packed.items()}
        products |= {layer["file"]: hashed[layer["file"]] for layer in layers if layer["file"]}
        content[PROVENANCE_FILE] = provenance(built, outputs.values(), products)
        manifest = folders.sealed(
            unsealed_manifest(built, stack, layers, services), content, hashed
        )
        folder = output or workspace.project / "dist" / name / manifest["version"]
        is_new = folders.write_release(folder, manifest, content, key, hashed)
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
