"""Reads everything that a release's folder ships, for the licence review."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from cubake.compliance.verdict import LicenseVerdict
from cubake.inventory.archives import read_archive
from cubake.inventory.model import Inventory
from cubake.inventory.read import read_path
from cubake.inventory.release import packed_outputs
from cubake.inventory.release_manifest import manifest_of
from cubake.onboard.manifest import MANIFEST, ReleaseLayer, ReleaseManifest, is_thin
from cubake.release.check_results import CHECKS_FILE
from cubake.release.extra_files import EXTRA_FOLDER
from cubake.store import Store
from cubake.text import listed, printable


def is_release(folder: Path) -> bool:
    return (folder / MANIFEST).is_file() and (folder / CHECKS_FILE).is_file()


def thin_manifest(folder: Path) -> ReleaseManifest | None:
    """Gives None for anything but a thin release."""
    manifest = manifest_of(folder) if is_release(folder) else None
    return manifest if manifest and is_thin(manifest) else None


def thin_notes(layers: Sequence[ReleaseLayer], verdicts: Iterable[LicenseVerdict]) -> list[str]:
    """Says what a review of a thin release has not seen, and what it holds of NVIDIA's."""
    if not (recipes := [layer["recipe"] for layer in layers if layer.get("left_out")]):
        return []
    nvidia_files = [file for verdict in verdicts for file in verdict.nvidia_files]
    files = sorted({file.path for file in nvidia_files if file.file})
    linked = sorted({file.path for file in nvidia_files if not file.file})
    holds = (
        f"It still holds NVIDIA's {listed(files, 3)}." if files else "It holds no file of NVIDIA's."
    )
    if linked:
        holds += f" Code of NVIDIA's is linked into {listed(linked, 3)}."
    return [
        printable(
            f"The release is thin: the downloaded files of {listed(recipes)} are left out, and are "
            "not judged here. Whoever pulls it fetches them under their own licences."
        ),
        printable(holds),
    ]


def further_parts(folder: Path, store: Store) -> list[Inventory]:
    """What `read_release` leaves out: the wheels after the first, and the extra files.

    If the release has layers, its wheels are in them too and must not be counted twice.
    """
    packed = [] if manifest_of(folder)["layers"] else packed_outputs(folder)[1:]
    parts = [read_archive(file, file.name, store, "") for file in packed]
    if (folder / EXTRA_FOLDER).is_dir():
        parts.append(read_path(folder / EXTRA_FOLDER, store, target=EXTRA_FOLDER))
    return parts
