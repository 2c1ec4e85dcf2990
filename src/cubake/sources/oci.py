"""A foreign base. The engine pulls it, with the user's logins, and the store keeps its layers."""

import io
import json
import posixpath
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cubake import engine
from cubake.archives.compression import decompressed
from cubake.archives.content import DamageError, Readable, Window
from cubake.archives.tar import Tar
from cubake.errors import InputError, MachineError
from cubake.sources.local import changed_while_read
from cubake.sources.mirrors import Mirrors
from cubake.spec.manifest import Input, Record
from cubake.store import Store, fingerprint, sha256_of
from cubake.terminal import err

if TYPE_CHECKING:
    from docker import DockerClient


class BaseImage(Record):
    config: str
    layers: tuple[str, ...]
    """The sha256 of each plain tar in the store, bottom first."""


def resolve(reference: str, mirrors: Mirrors) -> Input:
    tagged, _, digest = reference.partition("@")
    if not digest:
        with _registry(tagged) as client:
            digest = client.images.get_registry_data(mirrors.redirect(tagged)).id
    name, _, tag = tagged.rpartition(":")
    sha256 = digest.removeprefix("sha256:")
    return Input(kind="image", name=name, version=tag, file=reference, size=0, sha256=sha256)


def by_digest(locked: Input, mirrors: Mirrors) -> str:
    return f"{mirrors.redirect(locked.name)}@sha256:{locked.sha256}"


def pulled(
    locked: Input, platform: str, store: Store, mirrors: Mirrors, *, offline: bool
) -> BaseImage:
    def pull(scratch: Path) -> BaseImage:
        if offline:
            raise MachineError(
                f"The store lacks the base {locked.file}.",
                fix="Run `cubake fetch IMAGE` with a network first, or leave out --offline.",
            )
        err.print(f"Pulling {locked.file}")
        with _registry(locked.file) as client:
            reference = by_digest(locked, mirrors)
            for event in client.api.pull(reference, platform=platform, stream=True, decode=True):
                if "error" in event:
                    raise _unreachable(locked.file, event["error"])
                if event.get("status") == "Pull complete":
                    err.print(f"  layer {event.get('id')}")
            image = client.images.get(reference)
            store.require_space(image.attrs["Size"], "The base's copy in the store")
            return _take_in(io.BufferedReader(_Chunks(image.save())), scratch, platform, store)

    return _kept(store, fingerprint("base", locked.sha256, platform), pull)


def from_archive(path: Path, sha256: str, platform: str, store: Store) -> BaseImage:
    """From the output of `docker save`."""

    def read(scratch: Path) -> BaseImage:
        try:
            with path.open("rb") as file:
                base = _take_in(Window.of_file(file), scratch, platform, store)
        except (DamageError, KeyError, ValueError, IsADirectoryError):
            raise InputError(
                "This is not the archive of one image.",
                where=str(path),
                fix="Make one with `docker save IMAGE -o FILE`.",
            ) from None
        # The archive is too large to copy first, so it is hashed again instead.
        if sha256_of(path) != sha256:
            raise changed_while_read(path)
        return base

    return _kept(store, fingerprint("base", sha256, platform), read)


def _kept(store: Store, key: str, obtain: Callable[[Path], BaseImage]) -> BaseImage:
    def make(result: Path) -> None:
        result.write_text(obtain(result.parent).model_dump_json(), encoding="utf-8")

    record = store.blob(store.derive(key, make, verify=True))
    base = BaseImage.model_validate_json(record.read_bytes())
    if all(map(store.has, base.layers)):
        return base
    record.unlink()  # One of its layers was damaged and removed, so the base is read again.
    return _kept(store, key, obtain)


def _take_in(saved: Window | Readable, scratch: Path, platform: str, store: Store) -> BaseImage:
    """The index may come last, so every member is first put aside."""
    members: dict[str, Path] = {}
    links: dict[str, str] = {}
    for member in Tar(saved, scratch).members():
        if member.kind == "link":
            links[member.path] = posixpath.normpath(f"{member.path}/../{member.link}")
        elif member.content:
            members[member.path] = scratch / f"member-{len(members)}"
            with members[member.path].open("wb") as copy:
                copy.writelines(member.content.chunks())
    [index] = json.loads(members["manifest.json"].read_bytes())
    config = members[index["Config"]].read_text(encoding="utf-8")
    facts = json.loads(config)
    if (found := f"{facts['os']}/{facts['architecture']}") != platform:
        raise InputError(
            f"The base is for {found}, and the board needs {platform}.",
            fix="Name an image that has the board's platform.",
        )
    names = [links.get(name, name) for name in index["Layers"]]
    stored = {name: store.adopt(_plain(members[name])) for name in dict.fromkeys(names)}
    layers = tuple(stored[name] for name in names)
    if [f"sha256:{layer}" for layer in layers] != facts["rootfs"]["diff_ids"]:
        raise InputError("The base's layers do not match its config.", fix="Fetch it again.")
    return BaseImage(config=config, layers=layers)


def _plain(layer: Path) -> Path:
    with layer.open("rb") as raw:
        if not (content := decompressed(raw)):
            return layer
        with layer.with_suffix(".tar").open("wb") as plain:
            shutil.copyfileobj(content, plain, 1 << 20)
    layer.unlink()
    return layer.with_suffix(".tar")


@contextmanager
def _registry(reference: str) -> Iterator["DockerClient"]:
    from docker.errors import APIError

    with closing(engine.connect()) as client:
        try:
            yield client
        except APIError as error:
            raise _unreachable(reference, str(error.explanation)) from None
        except DamageError as error:
            raise MachineError(
                f"The Docker engine handed over a damaged archive of this image: {error}.",
                where=reference,
                fix="Check the engine's free space, and run the command again.",
            ) from None


def _unreachable(reference: str, cause: str) -> MachineError:
    return MachineError(
        f"The registry did not supply this image: {cause}",
        where=reference,
        fix="Check the tag, the network and `docker login`. Or name a mirror under `rewrite` in "
        "mirrors.yaml; or build from a `docker save` archive with --source BASE=PATH.",
    )


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self.chunks = chunks
        self.rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self.rest = self.rest or memoryview(next(self.chunks, b""))
        size = min(len(buffer), len(self.rest))
        buffer[:size], self.rest = self.rest[:size], self.rest[size:]
        return size
