"""Reads a release's manifest with the board script's own reader."""

from pathlib import Path

from cubake.errors import InputError
from cubake.onboard.basics import Refusal
from cubake.onboard.manifest import ReleaseManifest, read_manifest


def manifest_of(folder: Path) -> ReleaseManifest:
    try:
        return read_manifest(folder)
    except Refusal as refusal:
        raise InputError(str(refusal)) from None
