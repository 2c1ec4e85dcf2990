"""Finds the releases and SBOMs in some folders, and reads what each holds without its layers."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from cubake.errors import InputError
from cubake.inventory.read import read_path
from cubake.inventory.release import manifest_of
from cubake.onboard.manifest import MANIFEST
from cubake.sbom import Bill, SbomComponent, bill_of, document_bytes, is_document, read_sbom
from cubake.store import sha256_of
from cubake.targets.read import sbom_file_of
from cubake.workspace import Workspace

_RELEASE_SBOM = re.compile(r"sbom\.[^/]+\.cdx\.json")
_EXTRA = "extra"
_SBOM_NAME = re.compile(r"bom|cdx|spdx", re.IGNORECASE)
_SBOM_MARK = re.compile(rb"bomFormat|spdxVersion|cyclonedx\.org/schema", re.IGNORECASE)
_MOST_SEARCHED = 100_000_000


@dataclass(frozen=True)
class ShippedProduct:
    """Something that was shipped."""

    path: Path
    name: str
    version: str
    bills: tuple[Bill, ...]

    @property
    def components(self) -> list[SbomComponent]:
        """A release's image, bundle and wheels hold the same packages."""
        by_ref = {part.ref: part for bill in self.bills for part in bill.components}
        return list(by_ref.values())


def find_products(paths: Sequence[Path]) -> list[Path]:
    """A folder that is no release stands for the releases and SBOMs below it."""
    seen: set[Path] = set()
    found = []
    for path in paths:
        if not path.exists():
            raise InputError(
                "There is no such file or folder.",
                where=str(path),
                fix="Name releases, SBOMs, or folders that hold them.",
            )
        is_new = not any(path.resolve().is_relative_to(known) for known in seen)
        below = list(_below(path, seen))
        if is_new and not below:
            raise InputError(
                "This folder holds no release or SBOM.", where=str(path), fix="Check the path."
            )
        found += below
    return found


def _below(path: Path, seen: set[Path]) -> Iterator[Path]:
    if path.resolve() in seen:
        return
    seen.add(path.resolve())
    if not path.is_dir() or (path / MANIFEST).is_file() or sbom_file_of(path):
        yield path
        return
    for inner in sorted(path.glob("[!.]*")):
        if inner.is_dir() or _may_be_sbom(inner):
            yield from _below(inner, seen)


def _may_be_sbom(path: Path) -> bool:
    """A damaged SBOM must be reported too, so its name is enough."""
    if not is_document(path) or "vex" in re.split(r"\W", path.name.lower()):
        return False
    with path.open("rb") as file:
        return bool(_SBOM_NAME.search(path.name) or _SBOM_MARK.search(file.read(_MOST_SEARCHED)))


def read_product(path: Path, workspace: Workspace) -> ShippedProduct:
    if (path / MANIFEST).is_file():
        return _read_release(path, workspace)
    file = sbom_file_of(path)
    if not file:
        fix = "Write its SBOM with `cubake sbom`, and name that."
        raise InputError("This is neither a release nor an SBOM.", where=str(path), fix=fix)
    bill = _read_bill(file, workspace)
    if not bill.components:
        raise InputError(
            "This SBOM lists no component.", where=str(file), fix="Get the whole SBOM."
        )
    return ShippedProduct(path, bill.name, bill.version, (bill,))


def _read_release(folder: Path, workspace: Workspace) -> ShippedProduct:
    """Its SBOMs cover what a thin release leaves out, but not its extra files."""
    manifest = manifest_of(folder)
    sboms = list(filter(_RELEASE_SBOM.fullmatch, manifest["files"]))
    extra = [name for name in manifest["files"] if name.startswith(f"{_EXTRA}/")]
    if not sboms:
        raise InputError("The release lists no SBOM.", where=str(folder), fix="Copy it again.")
    for name in (*sboms, *extra):
        file = folder / name
        if not file.is_file() or sha256_of(file) != manifest["files"][name]:
            what = f"It is missing, or differs from its hash in {MANIFEST}."
            raise InputError(what, where=str(file), fix="Copy it again.")
    bills = [_read_bill(folder / name, workspace) for name in sboms]
    if extra:
        inventory = read_path(folder / _EXTRA, workspace.store, target=_EXTRA)
        bills.append(bill_of(inventory, workspace.license_policy))
    return ShippedProduct(folder, manifest["image"], manifest["version"], tuple(bills))


def _read_bill(file: Path, workspace: Workspace) -> Bill:
    return read_sbom(document_bytes(file), str(file), workspace.license_policy).bill
