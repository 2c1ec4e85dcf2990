"""Makes a release of the last build: gathers its files, and fills in its release.json."""

from collections.abc import Callable
from pathlib import Path

from cubake.errors import FailedError, InputError
from cubake.image.exports import export_files
from cubake.image.identity import ProjectBuild, find_build, locked_steps
from cubake.image.services import services_of
from cubake.inventory.release import read_kept
from cubake.layers import require_trusted
from cubake.lock import indexes_of
from cubake.onboard.manifest import (
    FORMAT,
    THIN_FORMAT,
    ReleaseLayer,
    ReleaseManifest,
    Service,
    kept_file,
)
from cubake.release import board_content
from cubake.release import folder as folders
from cubake.release.check_results import checks_json
from cubake.release.evidence import gather_evidence, output_inventories
from cubake.release.folder import CHECKS_FILE, PROVENANCE_FILE, ReleaseContent
from cubake.release.latest import mark_as_latest
from cubake.release.layers import layer_files
from cubake.release.provenance import provenance
from cubake.release.receipts import attach_receipts
from cubake.release.thin.splitting import LayerThinner
from cubake.sources import Fetcher
from cubake.store import fingerprint, sha256_of
from cubake.terminal import err, human_size, out
from cubake.workspace import Workspace


def make_release(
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
    built, stack, store = build.built, build.stack, workspace.store
    require_trusted(workspace, built)
    services = services_of(stack)
    content: dict[str, bytes | Path] = {CHECKS_FILE: checks_json(workspace, build, run=run_checks)}
    content |= folders.extra_files(workspace.project, stack.image)
    _fetch_cached_sources(workspace, build)

    err.print("Compressing the layers")
    thinner = LayerThinner(built, stack, workspace) if thin else None
    layers, files = layer_files(built, store, without_compat=without_compat, thinner=thinner)
    content |= files
    # A file of the store is named by its sha256, and was checked against that a moment ago.
    hashed = {path: file.name for path, file in files.items() if isinstance(file, Path)}

    with store.scratch() as scratch:
        exported = export_files(built, store, scratch)
        packed, evidence = _outputs(workspace, build, exported, layers, hashed)
        content |= {**packed, **evidence("")}
        if not stack.board.is_windows:
            content |= board_content.board_files(workspace.catalog, stack, services)
        if "image" in built.outputs:
            content |= board_content.compose_files(built, stack)
        manifest = _with_files(_description(build, layers, services), content, hashed)
        # The version hashes the documents as they are without it. Only then can they name it.
        documents = evidence(manifest["version"])
        content |= documents
        manifest["files"] |= {name: folders.content_sha256(documents[name]) for name in documents}
        folder = output or workspace.project / "dist" / name / manifest["version"]
        is_new = folders.write_release(folder, manifest, content, key, hashed)
    if not output:
        mark_as_latest(folder)

    size = human_size(sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()))
    state = "Released" if is_new else "Unchanged:"
    out.print(f"{state} {name} {manifest['version']}, {size}, in {folder}", style="bold")
    attach_receipts(folder, workspace.project)
    folders.print_left_out(folder, manifest)
    return folder


def _outputs(
    workspace: Workspace,
    build: ProjectBuild,
    exported: list[Path],
    layers: list[ReleaseLayer],
    hashed: dict[str, str],
) -> tuple[ReleaseContent, Callable[[str], dict[str, bytes]]]:
    """Gives the wheels or the zip, and the locks; and what writes the evidence on every output."""
    built, store = build.built, workspace.store
    wheels = [file for file in exported if file.suffix == ".whl"]
    outputs = output_inventories(built, wheels, store)
    kept = {
        layer["sha256"]: read_kept(store.folder("blobs"), hashed[kept_file(layer)], store)
        for layer in layers
        if layer.get("left_out")
    }
    packed = {f"wheels/{file.name}" if file in wheels else file.name: file for file in exported}
    products = {name: sha256_of(file) for name, file in packed.items()}
    products |= {layer["file"]: hashed[layer["file"]] for layer in layers if layer["file"]}
    content: ReleaseContent = {
        **packed,
        **{name: text.encode() for name, text in built.locks.items()},
        PROVENANCE_FILE: provenance(built, outputs.values(), products),
    }
    return content, gather_evidence(workspace, build.stack, outputs, layers, kept)


def _description(
    build: ProjectBuild, layers: list[ReleaseLayer], services: dict[str, Service]
) -> ReleaseManifest:
    built, stack = build.built, build.stack
    recipes = [layer.recipe for layer in stack.recipes]
    boards = [board.model_dump(mode="json") for board in stack.boards]
    manifest = ReleaseManifest(
        format=THIN_FORMAT if any(layer.get("left_out") for layer in layers) else FORMAT,
        image=built.name,
        version=built.version,
        digest=built.digest,
        outputs=list(built.outputs),
        board=boards[0],
        layers=layers,
        env={name: value for recipe in recipes for name, value in recipe.env.items()},
        wrappers=[word for recipe in recipes for word in recipe.entrypoint],
        services=services,
        models=board_content.models_of(stack, services),
        gpu_checks=board_content.gpu_checks_of(stack),
        files={},
    )
    if len(boards) > 1:
        manifest["boards"] = boards
    return manifest


def _with_files(
    manifest: ReleaseManifest, content: ReleaseContent, hashed: dict[str, str]
) -> ReleaseManifest:
    """Lists the files, and ends the version in a short hash that covers the whole content."""
    files = {
        name: hashed.get(name) or folders.content_sha256(content[name]) for name in sorted(content)
    }
    if programs := folders.executables(content):
        manifest = {**manifest, "executable": programs}
    short = fingerprint(manifest, files)[:8]
    return {**manifest, "version": f"{manifest['version']}-{short}", "files": files}


def _fetch_cached_sources(workspace: Workspace, build: ProjectBuild) -> None:
    """A release ships the sources of its layers, which a shared cache does not bring."""
    lacking = {
        layer.recipe: layer.made_from
        for layer in build.built.layers
        if layer.from_cache and not all(map(workspace.store.has, layer.made_from.values()))
    }
    if not lacking:
        return
    fetcher = Fetcher(workspace, indexes=indexes_of(build.stack, workspace.mirrors))
    for step in locked_steps(workspace, build.stack, build.built.locks):
        if step.name in lacking:
            fetcher.fetch(step.source_downloads)
            if {name: tar.name for name, tar in step.made_from().items()} != lacking[step.name]:
                raise FailedError(
                    f"The shared cache's {step.name} names another source than the lock does.",
                    fix=f"Check the cache with `cubake build {build.built.name} --verify-cache`.",
                )
