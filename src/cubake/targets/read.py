"""Reads the TARGET that a user names: a path, a built image, a Docker image or a package."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from cubake.errors import InputError, MachineError, closest
from cubake.inventory.model import Inventory
from cubake.inventory.read import read_path, require_software
from cubake.results import BSI_FILE, CSV_FILE, NOTICE_FILE, REVIEW_FILE, SBOM_FILE, SPDX_FILE
from cubake.spec.addresses import PYPI
from cubake.spec.board import Board
from cubake.spec.catalog import Catalog
from cubake.spec.image import Waiver
from cubake.store import Store
from cubake.terminal import warn
from cubake.text import printable
from cubake.workspace import Workspace

if TYPE_CHECKING:
    from cubake.review import ComplianceDocuments
    from cubake.sbom import StatedSbom

_IMAGE_REFERENCE = re.compile(
    r"([A-Za-z0-9][\w.-]*(:\d+)?/)?[a-z0-9][a-z0-9._-]*(/[a-z0-9][a-z0-9._-]*)*"
    r"(:\w[\w.-]*)?(@sha256:[0-9a-f]{64})?"
)
_FILE_NAME = re.compile(
    r"[^:]*\.(whl|zip|conda|deb|exe|dll|tar|t?(gz|xz|bz2|zst)|a|o|cubin|fatbin|ptx|so(\.\d+)*)",
    re.IGNORECASE,
)


def inventory_of(
    target: str,
    workspace: Workspace,
    *,
    board: Board | None = None,
    hashes: bool = True,
    current: bool = False,
) -> Inventory:
    """A path that exists comes first, then an image's name here, then a Docker reference.

    `board` chooses the wheel for `pypi:` and the platform in an image archive. Without `hashes`,
    the files of a folder and a lone binary get no sha256. If the project has changed since an image
    was built, that is an error with `current`, and otherwise a warning.
    """
    if target.startswith(PYPI):
        return _from_pypi(target, workspace, board)
    if names_built_image(target, workspace.catalog):
        from cubake.image.exports import read_built
        from cubake.image.identity import find_build

        build = find_build(workspace, target)
        if current and build.built.has_spec:
            build.require_current()
        elif build.changes:
            warn(build.summary)
        return read_built(build.built, workspace.store)
    if os.path.lexists(target):
        return _from_path(target, workspace.store, board, hashes)
    if _FILE_NAME.fullmatch(target) or not _IMAGE_REFERENCE.fullmatch(target):
        raise InputError("There is no such file or folder.", where=target, fix="Check the path.")
    return _from_docker(target, workspace)


def read_target(
    target: str,
    board_name: str | None,
    workspace: Workspace,
    inventory: Inventory | None = None,
) -> tuple[Inventory, Board | None]:
    """Without `board_name`, the board is the one that the target was built for, if it says."""
    catalog = workspace.catalog
    board = catalog.board(board_name) if board_name else None
    inventory = inventory or inventory_of(target, workspace, board=board, current=True)
    if inventory.form == "folder":
        # So that `.` and the folder's full path give the same documents.
        inventory = replace(inventory, target=printable(Path(target).resolve().name))
    own = [name for name in inventory.own_boards if name in catalog.files("board")]
    if board is None and own:
        board = catalog.shared_board(own)
    return inventory, board


def sbom_file_of(path: Path) -> Path | None:
    """The file itself if it is a document, or the SBOM in a folder that `sbom` wrote."""
    from cubake.sbom import is_document

    beside = {BSI_FILE, NOTICE_FILE, SPDX_FILE, REVIEW_FILE, CSV_FILE, "reviews"}
    if path.is_dir() and {file.name for file in path.glob("[!.]*")} - beside == {SBOM_FILE}:
        return path / SBOM_FILE
    is_absent_file = path.suffix in (".json", ".xml", ".spdx") and not path.exists()
    return path if is_absent_file or is_document(path) else None


def read_stated(target: str, workspace: Workspace) -> "StatedSbom":
    """Takes an SBOM, a folder that `sbom` wrote, or any other target."""
    from cubake.review import ComplianceDocuments
    from cubake.sbom import document_bytes, read_sbom

    if file := sbom_file_of(Path(target)):
        return read_sbom(document_bytes(file), str(file), workspace.license_policy)
    return as_stated(ComplianceDocuments(inventory_of(target, workspace), workspace), workspace)


def as_stated(documents: "ComplianceDocuments", workspace: Workspace) -> "StatedSbom":
    from cubake.sbom import read_sbom

    return read_sbom(documents.sbom(), documents.bill.name, workspace.license_policy)


def names_built_image(target: str, catalog: Catalog) -> bool:
    return not os.path.lexists(target) and target in catalog.files("image")


def waivers_for(target: str, board: Board, catalog: Catalog) -> Sequence[Waiver]:
    """An image's waivers hold only for its own boards, since they were written for those."""
    image = catalog.image(target) if names_built_image(target, catalog) else None
    return image.waivers if image and board.name in image.board_names else ()


def _from_path(target: str, store: Store, board: Board | None, hashes: bool) -> Inventory:
    folder = Path(target)
    if (folder / "release.json").is_file() and (folder / "checks.json").is_file():
        from cubake.inventory.release import read_release

        return read_release(folder, store)
    architecture = board.debian_arch if board else ""
    inventory = read_path(folder, store, target=target, hashes=hashes, architecture=architecture)
    return require_software(inventory, may_be_empty=True)


def _from_pypi(target: str, workspace: Workspace, board: Board | None) -> Inventory:
    from cubake.targets.python_packages import PackageReader

    if board is None:
        raise InputError(
            "Which wheel to download depends on the board.",
            where=target,
            fix="Download the wheel, and name its file. Only `cubake audit --board`, `cubake sbom "
            "--board` and `cubake review --board` choose one for their TARGET.",
        )
    return PackageReader(workspace).wheel(target.removeprefix(PYPI), board)


def _from_docker(target: str, workspace: Workspace) -> Inventory:
    from cubake.inventory.docker_image import read_docker_image

    nearest = closest(target, workspace.catalog.files("image"))
    hint = f"Did you mean '{nearest}'? " if nearest else ""
    try:
        inventory = read_docker_image(target, workspace.store)
    except MachineError as error:
        if error.where:
            raise
        # Without a tag or a digest, a slip in a path or a name is the likelier cause.
        kind = MachineError if ":" in target else InputError
        raise kind(
            f"It is no file, folder or image of cubake's, and Docker cannot be asked. {error.what}",
            where=target,
            fix=f"{hint}If it is a Docker image: {error.fix}",
        ) from None
    if inventory is None:
        raise InputError(
            "There is no such file, folder or image.",
            where=target,
            fix=f"{hint}If it is in a registry, run `docker pull --platform linux/arm64 {target}`.",
        )
    return inventory
