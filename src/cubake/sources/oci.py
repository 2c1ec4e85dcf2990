"""Pulls a foreign base through the engine, with the user's logins, and stores its layers."""

import itertools
import json
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from cubake import engine
from cubake.errors import InputError, MachineError
from cubake.files.archives.compression import decompressed
from cubake.files.archives.content import CHUNK, ChunkStream, Content, DamageError, Readable, Window
from cubake.files.archives.tar import Tar
from cubake.files.saved_image import SavedImages
from cubake.sources.kinds import Purl, SourceKind
from cubake.sources.local import changed_while_read
from cubake.spec.manifest import Input, Record
from cubake.spec.mirrors import Mirrors
from cubake.store import Store, fingerprint, sha256_of
from cubake.terminal import err

if TYPE_CHECKING:
    from docker import DockerClient

_OTHER_PLATFORM = re.compile("no matching manifest|does not match the specified platform")


class RegistryImage(SourceKind):
    """A base is locked by `resolve` and fetched by `pulled`, since it is no single file."""

    purl_in_pedigree = True

    def purl(self, locked: Input) -> Purl:
        name, digest = locked.name.rpartition("/")[2], f"sha256:{locked.sha256}"
        origin = {"repository_url": locked.name, "tag": locked.version}
        return Purl("oci", name, digest, qualifiers=origin)


class BaseImage(Record):
    config: str
    layers: tuple[str, ...]
    """The sha256 of each plain tar in the store, bottom first."""


def resolve(reference: str, mirrors: Mirrors, platform: str = "") -> Input:
    """With `platform`, an image for other CPUs alone is refused before it is pulled."""
    tagged, _, digest = reference.partition("@")
    name, _, tag = tagged.rpartition(":")
    if not name or "/" in tag:  # That colon was the registry's port.
        name, tag = tagged, "" if digest else "latest"
    if not digest:
        with _registry(tagged) as client:
            listed = client.images.get_registry_data(mirrors.redirect(f"{name}:{tag}"))
        digest = listed.id
        offered = {f"{one['os']}/{one['architecture']}" for one in listed.attrs["Platforms"] or ()}
        offered.discard("unknown/unknown")  # An index lists its attestations so.
        if platform and offered and platform not in offered:
            raise _other_cpu(", ".join(sorted(offered)), platform)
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
        with _registry(locked.file) as client:
            _require_exportable(client, locked.file, platform)
            err.print(f"Pulling {locked.file}")
            reference = by_digest(locked, mirrors)
            for event in client.api.pull(reference, platform=platform, stream=True, decode=True):
                if _OTHER_PLATFORM.search(event.get("error", "")):
                    raise _other_cpu("other CPUs", platform)
                if "error" in event:
                    raise _pull_error(locked.file, reference, event["error"])
                if event.get("status") == "Pull complete":
                    err.print(f"  layer {event.get('id')}")
            return _copy_from_engine(client, reference, platform, scratch, store)

    return _cached(store, fingerprint("base", locked.sha256, platform), pull)


def from_archive(path: Path, sha256: str, platform: str, store: Store) -> BaseImage:
    """Read a base from the output of `docker save`, instead of pulling it."""

    def read(scratch: Path) -> BaseImage:
        try:
            with path.open("rb") as file:
                base = _store_saved(Window.of_file(file), str(path), scratch, platform, store)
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

    return _cached(store, fingerprint("base", sha256, platform), read)


def _require_exportable(client: "DockerClient", base: str, platform: str) -> None:
    """Refuse before the pull, which may be tens of gigabytes."""
    if not engine.saves_other_cpus(client) and platform != f"linux/{client.version()['Arch']}":
        raise MachineError(
            f"With the containerd image store, this Docker cannot export an image for {platform}.",
            where=base,
            fix=engine.UPGRADE_FOR_OTHER_CPUS,
        )


def _other_cpu(found: str, platform: str) -> InputError:
    return InputError(
        f"The base is for {found}, and the board needs {platform}.",
        fix="Name an image that has the board's platform.",
    )


def _pull_error(base: str, reference: str, cause: str) -> MachineError:
    if "cannot overwrite digest" not in cause.lower():
        return _unreachable(base, cause)
    return MachineError(
        "Docker already holds this image for another CPU, and can keep only one for each digest.",
        where=base,
        fix=f"Run `docker rmi {reference}`, and try again.",
    )


def _copy_from_engine(
    client: "DockerClient", reference: str, platform: str, scratch: Path, store: Store
) -> BaseImage:
    # The containerd store keeps all of an image's platforms under one ID. Unless it is told which
    # one is meant, it answers for the engine's own.
    query = {}
    if engine.uses_containerd_store(client):
        system, architecture = platform.split("/")
        query["platform"] = json.dumps({"os": system, "architecture": architecture})
    image = engine.api_get(client, f"/images/{reference}/json", query).json()
    store.require_space(image["Size"], "The base's copy in the store")
    with engine.api_get(client, f"/images/{reference}/get", query, stream=True) as saved:
        stream = ChunkStream(saved.iter_content(CHUNK))
        return _store_saved(stream, reference, scratch, platform, store)


def _cached(store: Store, key: str, obtain: Callable[[Path], BaseImage]) -> BaseImage:
    def make(result: Path) -> None:
        result.write_text(obtain(result.parent).model_dump_json(), encoding="utf-8")

    record = store.blob(store.derive(key, make, verify=True))
    base = BaseImage.model_validate_json(record.read_bytes())
    if all(map(store.has, base.layers)):
        return base
    record.unlink()  # One of its layers was damaged and removed, so the base is read again.
    return _cached(store, key, obtain)


def _store_saved(
    archive: Window | Readable, where: str, scratch: Path, platform: str, store: Store
) -> BaseImage:
    numbers = itertools.count()

    def copy_layer(_: str, content: Content) -> tuple[None, Path]:
        copy = scratch / f"layer-{next(numbers)}"
        with copy.open("wb") as file:
            file.writelines(content.chunks())
        return None, copy

    saved = SavedImages(Tar(archive, scratch).members(), where, copy_layer)
    [image] = saved.docker_images()
    config = saved.document(image.config).decode()
    facts = json.loads(config)
    if (found := f"{facts['os']}/{facts['architecture']}") != platform:
        raise _other_cpu(found, platform)
    copies = [saved.layer(path) for path in image.layers]
    stored = {copy: store.adopt(_plain(copy)) for copy in dict.fromkeys(copies)}
    layers = tuple(stored[copy] for copy in copies)
    if [f"sha256:{layer}" for layer in layers] != facts["rootfs"]["diff_ids"]:
        raise InputError("The base's layers do not match its config.", fix="Fetch it again.")
    return BaseImage(config=config, layers=layers)


def _plain(layer: Path) -> Path:
    with layer.open("rb") as raw:
        if not (content := decompressed(raw)):
            return layer
        with layer.with_suffix(".tar").open("wb") as plain:
            shutil.copyfileobj(content, plain, CHUNK)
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
        "mirrors.yaml; or give a `docker save` archive to `cubake build --source BASE=PATH`.",
    )
