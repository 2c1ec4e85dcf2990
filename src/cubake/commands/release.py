"""Runs the steps of `verify` and `fill` in order."""

from pathlib import Path

from cubake.inventory.release import manifest_of
from cubake.onboard.manifest import is_thin
from cubake.release import folder as folders
from cubake.release.thin import restore
from cubake.terminal import out
from cubake.text import printable
from cubake.workspace import Workspace


def verify(folder: Path, key: str | None) -> None:
    folders.require_intact(folder)
    if key:
        folders.check_signature(folder, key)
    manifest = manifest_of(folder)
    title = printable(f"{manifest['image']} {manifest['version']}")
    out.print(f"{title} is intact, and {folders.signature_state(folder, key)}.")
    folders.print_left_out(folder, manifest)


def fill(workspace: Workspace, folder: Path) -> None:
    folders.require_intact(folder, unpack=False)
    manifest = manifest_of(folder)
    restore.fill(folder, workspace)
    state = "has all its layers now" if is_thin(manifest) else "is not thin, and lacks no layer"
    out.print(printable(f"{manifest['image']} {manifest['version']} {state}."))
