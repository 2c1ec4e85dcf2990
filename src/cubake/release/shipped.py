"""Reads everything that a release's folder ships, for the licence review."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from cubake.inventory.model import Inventory
from cubake.inventory.readers.archives import read_archive
from cubake.inventory.readers.read import read_path
from cubake.inventory.release import manifest_of, packed_outputs
from cubake.onboard.manifest import MANIFEST, SUMS, ReleaseLayer
from cubake.release.check_results import CHECKS_FILE
from cubake.release.extra_files import EXTRA_FOLDER
from cubake.release.provenance import PROVENANCE_FILE
from cubake.review.licenses.verdict import LicenseVerdict
from cubake.store import Store
from cubake.text import listed, printable


def is_release(folder: Path) -> bool:
    """A release that has lost a file is still one, so that it is refused and not read as files."""
    others = (SUMS, "audit.json", PROVENANCE_FILE)
    own = sum((folder / name).is_file() for name in (MANIFEST, CHECKS_FILE))
    return own == 2 or own + sum((folder / name).is_file() for name in others) >= 3


def thin_notes(layers: Sequence[ReleaseLayer], verdicts: Iterable[LicenseVerdict]) -> list[str]:
    """Says what a thin release leaves out, and what it holds of NVIDIA's."""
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
            f"The release is thin: the downloaded files of {listed(recipes)} are left out. The "
            "policy and the scan cover them; the rules on passing files on do not, since whoever "
            "pulls it fetches them under their own licences."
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
