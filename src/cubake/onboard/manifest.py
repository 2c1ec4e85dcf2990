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
THIN_FORMAT = 2
"""A reader that knows no thin releases would take a left-out layer for a foreign base's."""
THIN_FOLDER = "thin"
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


class _OptionalLayerFields(TypedDict, total=False):
    left_out: bool
    """Whether the release is thin, and holds only what is needed to make this layer again."""


class ReleaseLayer(_OptionalLayerFields):
    recipe: str
    role: str
    sha256: str
    """The hash of the uncompressed tar as it was built, with any files that are `taken`."""
    size: int
    file: str
    """Empty for a layer that the release does not hold: a foreign base's, or one `left_out`."""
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
    if written not in (FORMAT, THIN_FORMAT):
        raise Refusal(
            f"{path} has format {written}, and this program reads {FORMAT} and {THIN_FORMAT}.",
            f"Use that release's own {SCRIPT}, or a newer cubake.",
            BAD_INPUT,
        )
    # These hashes become the names of files.
    if not all(re.fullmatch("[0-9a-f]{64}", layer["sha256"]) for layer in left_out(manifest)):
        raise Refusal(f"{path} has a layer without a sha256.", "Do not use it.", BAD_INPUT)
    return cast(ReleaseManifest, manifest)


def boards_of(manifest: ReleaseManifest) -> list[dict[str, Any]]:
    return manifest.get("boards") or [manifest["board"]]


def left_out(manifest: ReleaseManifest) -> list[ReleaseLayer]:
    return [layer for layer in manifest.get("layers", ()) if layer.get("left_out")]


def is_thin(manifest: ReleaseManifest) -> bool:
    return manifest["format"] == THIN_FORMAT


def layer_file(layer: ReleaseLayer) -> str:
    """Give the layer's file. That of a left-out one is there only once the folder is filled."""
    return f"layers/{layer['sha256']}.tar.gz" if layer.get("left_out") else layer["file"]


def plan_file(layer: ReleaseLayer) -> str:
    return f"{THIN_FOLDER}/{layer['sha256']}.json.gz"


def kept_file(layer: ReleaseLayer) -> str:
    """Name the tar with those files of a left-out layer that no download has."""
    return f"{THIN_FOLDER}/{layer['sha256']}.tar.gz"


def unfilled(folder: Path, manifest: ReleaseManifest) -> list[ReleaseLayer]:
    return [layer for layer in left_out(manifest) if not (folder / layer_file(layer)).is_file()]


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
    unstated = re.compile(rf"(sources|{THIN_FOLDER})/.*\.gz")
    expected: dict[str, str | None] = dict.fromkeys(filter(unstated.fullmatch, manifest["files"]))
    expected |= {layer_file(layer): unpacked_sha256(layer) for layer in manifest["layers"]}
    names = sorted(expected.keys() - {"", *skip, *map(layer_file, unfilled(folder, manifest))})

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
    expected = dict(listed)
    if (folder / MANIFEST).is_file() and sha256_of(folder / MANIFEST) == listed.get(MANIFEST):
        # Only the manifest is signed, so its hashes count where the two lists differ.
        own = {name: listed[name] for name in (MANIFEST, SIGNATURE) if name in listed}
        manifest = read_manifest(folder)
        expected = manifest["files"] | own
        # A layer that was filled in has no checksum. What it unpacks to is checked instead.
        present -= set(map(layer_file, left_out(manifest)))
    found = {name: sha256_of(folder / name) for name in present if (folder / name).is_file()}
    problems = [f"changed: {SUMS}"] if text != sums_text(expected) else []
    for name in sorted({MANIFEST, *present, *expected}):
        if name not in found and (name in expected or name == MANIFEST):
            problems.append(f"missing: {name}")
        elif name not in expected:
            problems.append(f"extra: {name}")
        elif found[name] != expected[name]:
            problems.append(f"changed: {name}")
    return problems
