"""Finds the release that `publish` sends, and compares a release with the project as it is now."""

from pathlib import Path

from cubake.checks.definitions import check_hashes
from cubake.checks.results import CheckResults
from cubake.errors import CubakeError, InputError
from cubake.image.identity import ProjectBuild, find_build
from cubake.image.services import services_of
from cubake.inventory.release import manifest_of
from cubake.layers import BuiltImage
from cubake.onboard.manifest import MANIFEST
from cubake.release import board_content
from cubake.release.folder import CHECKS_FILE, EXTRA_FOLDER, executables, extra_files
from cubake.spec.catalog import Catalog
from cubake.store import sha256_of
from cubake.terminal import warn
from cubake.text import listed, printable
from cubake.workspace import Workspace


def latest_release(workspace: Workspace, name: str) -> Path:
    """Finds the newest release that matches the project, so no older one goes out by mistake."""
    manifests = (workspace.project / "dist" / name).glob(f"[!.]*/{MANIFEST}")
    newest_first = sorted(manifests, key=lambda path: -path.stat().st_mtime_ns)
    folders = [manifest.parent for manifest in newest_first]
    fix = f"Run `cubake release {name}`, or name a release's folder with --release."
    if not folders:
        raise InputError(f"dist/{name} has no release.", fix=fix)
    if not BuiltImage.read(workspace.store, name, workspace.project):
        warn(f"The store has no build of {name}, so the release is not compared with the project.")
        return folders[0]
    build = find_build(workspace, name).require_current()
    folders = [folder for folder in folders if manifest_of(folder)["digest"] == build.built.digest]
    if not folders:
        raise InputError(f"dist/{name} has no release of the last build.", fix=fix)
    for folder in folders:
        if not _changes(workspace.catalog, build, folder):
            return folder
    raise InputError(
        _summary(_changes(workspace.catalog, build, folders[0])), where=str(folders[0]), fix=fix
    )


def mark_as_latest(folder: Path) -> None:
    """A build may have a thin release and a full one. `publish` takes the one asked for last."""
    times = [path.stat().st_mtime_ns for path in folder.parent.glob(f"[!.]*/{MANIFEST}")]
    if (folder / MANIFEST).stat().st_mtime_ns < max(times):
        (folder / MANIFEST).touch()


def warn_if_outdated(workspace: Workspace, name: str, folder: Path) -> None:
    """Only warns, because the user named this release and may want an older one."""
    try:
        build = find_build(workspace, name)
    except CubakeError:
        warn(f"This project has no build of {name}, so the release is not compared with it.")
        return
    if manifest_of(folder)["digest"] != build.built.digest:
        warn(f"This is not a release of the project's last build of {name}.")
    elif build.changes:
        warn(build.summary)
    elif changes := _changes(workspace.catalog, build, folder):
        warn(_summary(changes))


def _changes(catalog: Catalog, build: ProjectBuild, folder: Path) -> list[str]:
    """Compares what a release takes from the project itself, rather than from the build."""
    manifest, stack = manifest_of(folder), build.stack
    services = services_of(stack)
    changes = ["services"] if services != manifest["services"] else []
    changes += ["models"] if board_content.models_of(stack, services) != manifest["models"] else []
    results = CheckResults.read(folder / CHECKS_FILE)
    changed_checks = results.changed_checks(check_hashes(catalog, stack)) if results else []
    changes += [f"the check {check}" for check in changed_checks]
    files = extra_files(catalog.project, stack.image, quiet=True)
    now = {name: sha256_of(path) for name, path in files.items()}
    then = {
        name: sha256
        for name, sha256 in manifest["files"].items()
        if name.startswith(f"{EXTRA_FOLDER}/")
    }
    names = {name for name, _ in now.items() ^ then.items()}
    names |= set(executables(files)) ^ set(manifest.get("executable", ()))
    return changes + [name.removeprefix(f"{EXTRA_FOLDER}/") for name in sorted(names)]


def _summary(changes: list[str]) -> str:
    return printable(f"The project has changed since this release was made: {listed(changes)}.")
