"""Names the files of a release's folder, writes it whole or not at all, and verifies one."""

import hashlib
import json
import shutil
import stat
from collections.abc import Collection, Mapping
from pathlib import Path

from cubake.command_results import VerifyResult
from cubake.drafts import draft_in, remove_dead_drafts
from cubake.errors import FailedError, InputError
from cubake.files.folders.taking import take_folder
from cubake.onboard.basics import Refusal
from cubake.onboard.manifest import (
    MANIFEST,
    SIGNATURE,
    SUMS,
    ReleaseManifest,
    is_thin,
    problems_in,
    sums_text,
    unfilled,
)
from cubake.remote.signing import require_signed, sign_file
from cubake.spec.image import Image
from cubake.store import sha256_of
from cubake.terminal import human_size, out
from cubake.text import listed, printable

CHECKS_FILE = "checks.json"
AUDIT_FILE = "audit.json"
PROVENANCE_FILE = "provenance.intoto.json"
DOCKER_CONFIG = "config.json"
EXTRA_FOLDER = "extra"
ReleaseContent = Mapping[str, bytes | Path]


def extra_files(project: Path, image: Image, *, quiet: bool = False) -> dict[str, Path]:
    """The keys are the files' names in the release."""
    files = {}
    for name in image.extra_files:
        top = project / name
        if not top.exists():
            raise InputError(f"`extra_files` names {name}, which is not there.", fix="Correct it.")
        paths = [top]
        if top.is_dir():
            taken = take_folder(top, as_is=True)
            paths = [top / inner for inner in taken.tree]
            if not quiet:
                taken.report()
        for path in filter(Path.is_file, paths):
            relative = path.relative_to(project).as_posix()
            if not relative.isprintable() or "\\" in relative:
                raise InputError(f"{relative!a} cannot be listed in {SUMS}.", fix="Rename it.")
            files[f"{EXTRA_FOLDER}/{relative}"] = path
    return files


def executables(content: ReleaseContent) -> list[str]:
    return sorted(
        name
        for name, source in content.items()
        if isinstance(source, Path) and source.stat().st_mode & stat.S_IXUSR
    )


def restore_modes(folder: Path, manifest: ReleaseManifest) -> None:
    """Sets the executable bits that the manifest lists. A hub or a registry stores no modes."""
    for name in set(manifest.get("executable", ())) & set(manifest["files"]):
        mode = (folder / name).stat().st_mode
        (folder / name).chmod(mode | (mode & 0o444) >> 2)


def write_release(
    folder: Path,
    manifest: ReleaseManifest,
    content: ReleaseContent,
    key: str | None,
    hashed: Collection[str],
) -> bool:
    """Returns False, and writes nothing, if the folder already holds this release."""
    text = json.dumps(manifest, indent=1).encode() + b"\n"
    remove_dead_drafts(folder.parent)
    if folder.is_dir() and any(folder.iterdir()):
        if problems(folder, unpack=False) or (folder / MANIFEST).read_bytes() != text:
            raise InputError(
                "The folder holds something other than this release.",
                where=str(folder),
                fix="`cubake verify` shows what differs. Remove the folder, or give another -o.",
            )
        if not key or (folder / SIGNATURE).exists():
            return False
    with draft_in(folder.parent) as draft:
        for name, source in {**content, MANIFEST: text}.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(source, bytes):
                (draft / name).write_bytes(source)
            else:
                shutil.copyfile(source, draft / name)
        restore_modes(draft, manifest)
        own = [MANIFEST, *([sign_file(draft / MANIFEST, key).name] if key else [])]
        sums = manifest["files"] | {name: sha256_of(draft / name) for name in own}
        (draft / SUMS).write_text(sums_text(sums), encoding="utf-8", newline="\n")
        # A file of the store never changes, but one of the project may be edited meanwhile.
        for name in sorted(content.keys() - hashed):
            if sha256_of(draft / name) != sums[name]:
                raise FailedError(f"{name} changed while it was copied.", fix="Try again.")
        if (folder / MANIFEST).exists():
            for name in (SIGNATURE, SUMS):
                (draft / name).replace(folder / name)
        else:
            draft.replace(folder)
    return True


def is_release(folder: Path) -> bool:
    """A release that has lost a file is still one, so that it is refused and not read as files."""
    others = (SUMS, AUDIT_FILE, PROVENANCE_FILE)
    own = sum((folder / name).is_file() for name in (MANIFEST, CHECKS_FILE))
    return own == 2 or own + sum((folder / name).is_file() for name in others) >= 3


def problems(folder: Path, *, unpack: bool = True) -> list[str]:
    try:
        return problems_in(folder, unpack=unpack)
    except Refusal as refusal:
        raise InputError(str(refusal)) from None


def require_intact(folder: Path, *, unpack: bool = True) -> None:
    """Prints each missing, changed or extra file, and fails if there is one."""
    if not (folder / SUMS).exists() and not (folder / MANIFEST).exists():
        raise InputError(
            "This folder does not hold a release.",
            where=str(folder),
            fix=f"Name the folder that has {SUMS}.",
        )
    if found := problems(folder, unpack=unpack):
        out.print(*map(printable, found), sep="\n")
        raise FailedError(
            "The release is not intact.",
            where=str(folder),
            fix="Copy it again.",
            result=VerifyResult(tuple(found)),
        )


def content_sha256(source: bytes | Path) -> str:
    return hashlib.sha256(source).hexdigest() if isinstance(source, bytes) else sha256_of(source)


def check_signature(folder: Path, key: str) -> None:
    """Raise an error unless the release in `folder` was signed by the owner of this public key."""
    require_signed(folder / MANIFEST, key, "release")


def print_left_out(folder: Path, manifest: ReleaseManifest) -> None:
    if layers := unfilled(folder, manifest):
        size = human_size(sum(layer["size"] for layer in layers))
        names = printable(listed(layer["recipe"] for layer in layers))
        out.print(
            f"It is thin: it leaves out {names} ({size} unpacked), which `cubake pull`, "
            "`deploy` and `fill` make again."
        )
    elif is_thin(manifest):
        out.print("It is thin, and has been filled. `publish` sends none of the filled-in layers.")
