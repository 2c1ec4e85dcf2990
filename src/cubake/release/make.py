"""Gathers the files of a new release, and fills in its release.json."""

from pathlib import Path

from cubake.checks.definitions import check_hashes
from cubake.image.identity import ProjectBuild
from cubake.image.services import services_of
from cubake.inventory.release import read_kept
from cubake.onboard.manifest import FORMAT, THIN_FORMAT, ReleaseLayer, ReleaseManifest, kept_file
from cubake.release import board_content
from cubake.release import folder as folders
from cubake.release.check_results import checks_json, has_current_results
from cubake.release.evidence import evidence_files, output_inventories
from cubake.release.folder import CHECKS_FILE, PROVENANCE_FILE
from cubake.release.layers import layer_files
from cubake.release.provenance import provenance
from cubake.release.thin.splitting import LayerThinner
from cubake.store import fingerprint, sha256_of
from cubake.terminal import err
from cubake.workspace import Workspace


class NewRelease:
    def __init__(self, workspace: Workspace, build: ProjectBuild) -> None:
        self._workspace, self._built, self._stack = workspace, build.built, build.stack
        self._services = services_of(build.stack)
        self._layers: list[ReleaseLayer] = []
        self.content: dict[str, bytes | Path] = {}
        """The files, by their names in the release."""
        self.hashed: dict[str, str] = {}
        """The sha256 of those that were hashed in the store a moment ago."""

    def add_check_results(self, *, run_checks: bool) -> None:
        built, store = self._built, self._workspace.store
        checks = check_hashes(self._workspace.catalog, self._stack)
        if run_checks and not has_current_results(built, checks, store):
            from cubake.image.check import check_image

            check_image(self._workspace, built.name)
        self.content[CHECKS_FILE] = checks_json(built, checks, store)

    def add_extra_files(self) -> None:
        self.content |= folders.extra_files(self._workspace.project, self._stack.image)

    def add_layers(self, *, without_compat: bool, thin: bool) -> None:
        err.print("Compressing the layers")
        thinner = LayerThinner(self._built, self._stack, self._workspace) if thin else None
        self._layers, files = layer_files(
            self._built, self._workspace.store, without_compat=without_compat, thinner=thinner
        )
        self.content |= files
        self.hashed |= {name: file.name for name, file in files.items() if isinstance(file, Path)}

    def add_outputs(self, exported: list[Path]) -> None:
        """Adds the wheels or the zip, the locks, the board's files, and the evidence on it all."""
        workspace, built, stack, layers = self._workspace, self._built, self._stack, self._layers
        store = workspace.store
        wheels = [file for file in exported if file.suffix == ".whl"]
        outputs = output_inventories(built, wheels, store)
        kept = {
            layer["sha256"]: read_kept(store.folder("blobs"), self.hashed[kept_file(layer)], store)
            for layer in layers
            if layer.get("left_out")
        }
        self.content |= evidence_files(workspace, stack, outputs, layers, kept)
        packed = {f"wheels/{file.name}" if file in wheels else file.name: file for file in exported}
        self.content |= packed
        self.content |= {name: text.encode() for name, text in built.locks.items()}
        if not stack.board.is_windows:
            self.content |= board_content.board_files(workspace.catalog, stack, self._services)
        products = {name: sha256_of(file) for name, file in packed.items()}
        products |= {layer["file"]: self.hashed[layer["file"]] for layer in layers if layer["file"]}
        self.content[PROVENANCE_FILE] = provenance(built, outputs.values(), products)

    def manifest(self) -> ReleaseManifest:
        """Its version ends in a short hash that covers the whole content."""
        manifest = self._description()
        files = {
            name: self.hashed.get(name) or folders.content_sha256(self.content[name])
            for name in sorted(self.content)
        }
        if programs := folders.executables(self.content):
            manifest["executable"] = programs
        short = fingerprint(manifest, files)[:8]
        return {**manifest, "version": f"{manifest['version']}-{short}", "files": files}

    def _description(self) -> ReleaseManifest:
        built, stack, layers, services = self._built, self._stack, self._layers, self._services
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
