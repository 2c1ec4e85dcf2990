"""Reads release.json, and checks a release's folder against it and against SHA256SUMS.txt."""

import json
import re
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypedDict, cast

from .archives import damage_in
from .basics import BAD_INPUT, Refusal, sha256_of

FORMAT = 1
MANIFEST, SUMS, SIGNATURE = "release.json", "SHA256SUMS.txt", "release.json.sigstore.json"
SCRIPT = "board.pyz"
PREFIX = "opt/cubake"
FOR_THE_BOARD = "board"
"""The folder of units, run scripts and checks, which is copied into each install."""
RECEIPTS = "receipts"


class OmittedDriver(TypedDict):
    """Files that a release leaves out, and the package that they are taken from."""

    url: str
    file: str
    sha256: str
    files: dict[str, str]
    """The sha256 of each file, by its path under the prefix."""


class ReleaseLayer(TypedDict):
    recipe: str
    role: str
    sha256: str
    """The hash of the uncompressed tar as it was built, with any files that are `taken`."""
    size: int
    file: str
    """Empty for a layer of a foreign base image, which the release does not hold."""
    taken: OmittedDriver | None


class ReleaseModel(TypedDict):
    source: str
    sha256: str


class Service(TypedDict):
    host: str
    port: int
    command: list[str]
    models: dict[str, str]
    """Each word of the command that stands for a model, and that model's file."""
    env: dict[str, str]
    after: list[str]
    health: str
    health_timeout: int
    huge_pages: int
    """How much of the huge-page pool the service needs, in bytes."""
    request: dict[str, Any]


class _OptionalCheckFields(TypedDict, total=False):
    boards: list[str]
    """The boards that it runs on, if not on all of the release's."""


class GpuCheck(_OptionalCheckFields):
    recipe: str
    name: str
    run: list[str]
    expect: str
    timeout: int


class _OptionalFields(TypedDict, total=False):
    executable: list[str]
    """The files that have the executable bit."""
    boards: list[dict[str, Any]]
    """All the boards that it was built for, if there are several. `board` is the first."""


class ReleaseManifest(_OptionalFields):
    format: int
    image: str
    version: str
    digest: str
    """The digest of the image's config, which is Docker's image ID."""
    outputs: list[str]
    board: dict[str, Any]
    layers: list[ReleaseLayer]
    env: dict[str, str]
    wrappers: list[str]
    """A launcher and its arguments, which are put in front of every command."""
    services: dict[str, Service]
    """The services, in the order in which they start."""
    models: dict[str, ReleaseModel]
    gpu_checks: list[GpuCheck]
    files: dict[str, str]


def read_manifest(folder: Path) -> ReleaseManifest:
    path = folder / MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
        written = manifest["format"]
    except (OSError, ValueError, KeyError, TypeError):
        raise Refusal(
            f"{path} is missing or damaged.",
            "Name a release's folder, or copy it again.",
            BAD_INPUT,
        ) from None
    if written != FORMAT:
        raise Refusal(
            f"{path} has format {written}, and this program reads {FORMAT}.",
            f"Use that release's own {SCRIPT}, or a newer cubake.",
            BAD_INPUT,
        )
    return cast(ReleaseManifest, manifest)


def boards_of(manifest: ReleaseManifest) -> list[dict[str, Any]]:
    return manifest.get("boards") or [manifest["board"]]


def sums_text(hashes: dict[str, str]) -> str:
    return "".join(f"{sha256}  {name}\n" for name, sha256 in sorted(hashes.items()))


def problems_in(folder: Path, *, unpack: bool = True) -> list[str]:
    """Give a line for each file that is missing, changed, extra or damaged.

    Finding damage means decompressing the layers and sources, which `unpack=False` leaves out.
    """
    problems = _checksum_problems(folder)
    return problems or (damaged_archives(folder, read_manifest(folder)) if unpack else [])


def unpacked_sha256(layer: ReleaseLayer) -> str:
    """Give the hash of the tar that ships. If files were left out, only its file name has it."""
    in_name = Path(layer["file"]).name.removesuffix(".tar.gz")
    return in_name if layer["taken"] else layer.get("sha256", "")


def damaged_archives(
    folder: Path, manifest: ReleaseManifest, skip: Collection[str] = ()
) -> list[str]:
    """Give a line for each layer or source that does not unpack to what the release states."""
    # The release states no hash for an unpacked source, so gzip's own checksum has to do.
    expected: dict[str, str | None] = {
        name: None for name in manifest["files"] if re.fullmatch(r"sources/.*\.gz", name)
    }
    expected |= {layer["file"]: unpacked_sha256(layer) for layer in manifest["layers"]}
    names = sorted(expected.keys() - {"", *skip})

    def problem_with(name: str) -> str | None:
        if not (folder / name).is_file():
            return f"missing: {name}"
        damage = damage_in(folder / name, expected[name])
        return damage and f"damaged: {name} {damage}"

    with ThreadPoolExecutor() as pool:
        return list(filter(None, pool.map(problem_with, names)))


def _checksum_problems(folder: Path) -> list[str]:
    if not (folder / SUMS).is_file():
        return [f"missing: {SUMS}"]
    text = (folder / SUMS).read_bytes().decode(errors="replace")
    listed = {name: sha256 for sha256, name in re.findall(r"([0-9a-f]{64})  ([^\r\n]+)", text)}
    names = (path.relative_to(folder) for path in folder.rglob("*") if not path.is_dir())
    present = {name.as_posix() for name in names if name.parts[0] != RECEIPTS} - {SUMS}
    found = {name: sha256_of(folder / name) for name in present if (folder / name).is_file()}
    expected = dict(listed)
    if MANIFEST in found and found[MANIFEST] == listed.get(MANIFEST):
        # Only the manifest is signed, so its hashes count where the two lists differ.
        own = {name: listed[name] for name in (MANIFEST, SIGNATURE) if name in listed}
        expected = read_manifest(folder)["files"] | own
    problems = [f"changed: {SUMS}"] if text != sums_text(expected) else []
    for name in sorted({MANIFEST, *present, *expected}):
        if name not in found and (name in expected or name == MANIFEST):
            problems.append(f"missing: {name}")
        elif name not in expected:
            problems.append(f"extra: {name}")
        elif found[name] != expected[name]:
            problems.append(f"changed: {name}")
    return problems
