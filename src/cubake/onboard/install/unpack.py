"""Unpacks a release into a new version's folder, and refuses any path that leads out of it."""

import io
import os
import posixpath
import shlex
import shutil
import subprocess
import tarfile
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..archives import DamagedArchiveError, open_layer
from ..basics import MACHINE, Refusal, copy_hashing, rename, sha256_of, sync
from ..home import Install
from ..manifest import (
    FOR_THE_BOARD,
    MANIFEST,
    PREFIX,
    SCRIPT,
    OmittedDriver,
    ReleaseLayer,
    ReleaseManifest,
    layer_file,
    unpacked_sha256,
)
from .owner_files import record_contents
from .preflight import damaged_release


def unpack(release: Path, manifest: ReleaseManifest, prefix: Path, package: Path | None) -> None:
    """Create `prefix` in one step, once every layer has been unpacked and found intact.

    `package` is a local copy of the package with the files that the release leaves out.
    """
    draft = prefix.with_name(f".{prefix.name}.draft")
    shutil.rmtree(draft, ignore_errors=True)
    try:
        draft.mkdir()
        for layer in manifest["layers"]:
            if layer["role"] == "layer":
                print(f"Unpacking {layer['recipe']}", flush=True)
                _extract_layer(release, layer, draft)
            if layer["taken"]:
                _take_from_package(layer["taken"], package, draft)
        for path in draft.rglob("*"):
            # Links that each look harmless can still lead out together.
            if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(draft):
                raise _unsafe_path(str(path.relative_to(draft)))
        for path in (release / MANIFEST, release / SCRIPT, *(release / FOR_THE_BOARD).rglob("*")):
            if path.is_file():
                copy = _make_room(draft, path.relative_to(release).as_posix())
                copy.write_bytes(path.read_bytes())
                # A download loses the executable bit.
                copy.chmod(0o755 if path.parent.name == "run" else 0o644)
        _make_room(draft, "env").write_text(_env_file(Install(prefix, manifest)), encoding="utf-8")
        record_contents(draft)
        for path in (draft, *draft.rglob("*")):
            if not path.is_symlink():
                sync(path)
        rename(draft, prefix)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _extract_layer(release: Path, layer: ReleaseLayer, prefix: Path) -> None:
    try:
        _extract_members(release / layer_file(layer), unpacked_sha256(layer), prefix)
    except DamagedArchiveError as error:
        raise damaged_release([f"damaged: {layer_file(layer)} {error}"]) from None


def _extract_members(layer: Path, sha256: str, prefix: Path) -> None:
    with open_layer(layer, sha256) as archive:
        for member in archive:
            if member.isdir() and f"{PREFIX}/".startswith(f"{member.name}/"):
                continue
            if not member.name.startswith(f"{PREFIX}/"):
                raise _unsafe_path(member.name)
            name = member.name.removeprefix(f"{PREFIX}/")
            path = _make_room(prefix, name)
            if member.isdir():
                path.mkdir(exist_ok=True)
            elif member.issym():
                target = posixpath.normpath(
                    posixpath.join(posixpath.dirname(name), member.linkname)
                )
                if target.startswith("/") or target.split("/")[0] == "..":
                    raise _unsafe_path(f"{name} -> {member.linkname}")
                path.symlink_to(member.linkname)
            elif member.isfile() and (content := archive.extractfile(member)):
                with path.open("wb") as copy:
                    shutil.copyfileobj(content, copy, 1 << 20)
                path.chmod(0o755 if member.mode & 0o100 else 0o644)
                # A .pyc is valid only while its source has the time that it records.
                os.utime(path, (member.mtime, member.mtime))
            else:
                raise _unsafe_path(name)


def _make_room(prefix: Path, name: str) -> Path:
    """Make the folders for `name` and return its path, which must not pass through a link."""
    path = prefix / name
    if name.startswith("/") or ".." in name.split("/"):
        raise _unsafe_path(name)
    if os.path.realpath(path.parent) != str(path.parent):
        raise _unsafe_path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_symlink() or path.is_file():
        path.unlink()
    return path


def _unsafe_path(name: str) -> Refusal:
    return Refusal(
        f"A layer has {name!a}, which is a special file or could lead out of the install's folder.",
        "Nothing was changed. Do not use this release.",
    )


def _take_from_package(taken: OmittedDriver, package: Path | None, prefix: Path) -> None:
    """Copy the left-out files from their package, where they are found by hash and not by name."""
    downloaded, member_copy = _make_room(prefix, ".package"), _make_room(prefix, ".member")
    package = package or _download(taken, downloaded)
    if sha256_of(package) != taken["sha256"]:
        raise Refusal(
            f"The compat package does not have the sha256 {taken['sha256']}.",
            f"Give {taken['file']} with --compat.",
        )
    lacking = dict(taken["files"])
    with _open_package(package) as archive:
        for member in archive:
            if member.isfile() and (content := archive.extractfile(member)):
                with member_copy.open("wb") as copy:
                    sha256 = copy_hashing(content, copy)
                for name in [name for name, wanted in lacking.items() if wanted == sha256]:
                    shutil.copyfile(member_copy, _make_room(prefix, name))
                    del lacking[name]
    if lacking:
        raise Refusal(
            f"{taken['file']} lacks {min(lacking)}.",
            "Use a release that was made without --without-compat.",
        )
    for leftover in (downloaded, member_copy):
        leftover.unlink(missing_ok=True)


def _download(taken: OmittedDriver, path: Path) -> Path:
    fix = f"Copy {taken['file']} to the board, and give it with --compat."
    if not taken["url"].startswith(("http://", "https://")):
        raise Refusal("This release leaves the compat driver out.", fix, MACHINE)
    print(f"Downloading {taken['url']}", flush=True)
    try:
        response = urllib.request.urlopen(taken["url"], timeout=30)
    except OSError as error:
        raise Refusal(
            f"The compat driver could not be downloaded: {error}.", fix, MACHINE
        ) from None
    with response, path.open("wb") as copy:
        shutil.copyfileobj(response, copy)
    return path


@contextmanager
def _open_package(package: Path) -> Iterator[tarfile.TarFile]:
    with package.open("rb") as file:
        if file.read(8) != b"!<arch>\n":
            file.seek(0)
            with tarfile.open(fileobj=file, mode="r|*") as archive:
                yield archive
            return
    # A .deb may use zstd, which Python lacks. Every board's OS has dpkg.
    plain = subprocess.check_output(["dpkg-deb", "--fsys-tarfile", str(package)])
    with tarfile.open(fileobj=io.BytesIO(plain)) as archive:
        yield archive


def _env_file(install: Install) -> str:
    lines = ["# Source this file to give other programs this install's driver and libraries."]
    for name, value in install.manifest["env"].items():
        lines.append(f'[ -n "${{{name}:-}}" ] || export {name}={shlex.quote(install.moved(value))}')
    for name, folder in install.search_paths().items():
        lines.append(f'export {name}={shlex.quote(folder)}"${{{name}:+:${name}}}"')
    if install.manifest["wrappers"]:
        ask = shlex.join(install.command(["printenv", "LD_LIBRARY_PATH"]))
        lines.append(f'LD_LIBRARY_PATH="$({ask})"')
    return "\n".join(lines) + "\n"
