"""Runs the steps of `verify` and `fill` in order."""

from pathlib import Path

from cubake.command_results import VerifyResult
from cubake.inventory.release import manifest_of
from cubake.onboard.manifest import MANIFEST, is_thin
from cubake.release import folder as folders
from cubake.release.thin import restore
from cubake.remote.signing import signature_state
from cubake.terminal import out
from cubake.text import printable
from cubake.wheel.index.folder import is_wheel_index, verify_index
from cubake.workspace import Workspace


def verify(folder: Path, key: str | None) -> VerifyResult:
    if is_wheel_index(folder):
        verify_index(folder, key)
        return VerifyResult(signature_checked=bool(key))
    folders.require_intact(folder)
    if key:
        folders.check_signature(folder, key)
    manifest = manifest_of(folder)
    title = printable(f"{manifest['image']} {manifest['version']}")
    out.print(f"{title} is intact, and {signature_state(folder / MANIFEST, key)}.")
    folders.print_left_out(folder, manifest)
    return VerifyResult(signature_checked=bool(key))


def fill(workspace: Workspace, folder: Path) -> None:
    folders.require_intact(folder, unpack=False)
    manifest = manifest_of(folder)
    restore.fill(folder, workspace)
    state = "has all its layers now" if is_thin(manifest) else "is not thin, and lacks no layer"
    out.print(printable(f"{manifest['image']} {manifest['version']} {state}."))
