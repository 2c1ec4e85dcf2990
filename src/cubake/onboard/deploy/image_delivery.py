"""Loads an image that `cubake deploy` sends, and tags it `latest` if it passes its checks."""

import gzip
import json
import re
import shutil
import subprocess
import tarfile
import tempfile
import zlib
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import takewhile
from operator import eq
from pathlib import Path
from typing import IO, Any, cast

from ..basics import MACHINE, Refusal, copy_hashing
from ..checks import receipts
from ..checks.carried import NoChecksCarried
from ..checks.image_checks import check_in_engine
from ..docker_cli import (
    CONTENT_LABEL,
    EngineImage,
    docker,
    engine_info,
    image_folder,
    saved_files,
    uses_containerd_store,
)
from ..home import Home
from ..manifest import RECEIPTS
from .received import require_space

_GZIP_MAGIC = b"\x1f\x8b"
# Saving an image reads all of it. To get less than this share of it, the network is quicker.
_SHARE_WORTH_SAVING = 1 / 20


class ImageDelivery:
    def __init__(
        self,
        home: Home,
        scratch: Path,
        tag: str,
        config: str,
        sizes: dict[str, int],
        boards: list[dict[str, Any]],
    ) -> None:
        """`sizes` gives the size of each layer's tar, by its sha256."""
        self._home, self._scratch, self._tag = home, scratch, tag
        self._config, self._sizes, self._boards = config, sizes, boards
        facts = json.loads(config)
        self.layers = _hashes(facts["rootfs"]["diff_ids"])
        engine = engine_info()
        self._data_folder = image_folder(engine)
        self._is_classic = "Driver" in engine and not uses_containerd_store(engine)
        self._images = _inspect_images(*set(_run_docker("images", "--quiet", "--no-trunc").split()))
        content = facts["config"]["Labels"][CONTENT_LABEL]
        same = (
            image["Id"]
            for image in self._images
            if _layers_of(image) == self.layers
            and ((image.get("Config") or {}).get("Labels") or {}).get(CONTENT_LABEL) == content
        )
        self._loaded: str = next(same, "")

    def needed_layers(self) -> list[str]:
        """Docker's classic store reuses a layer only if it has all those below it too.

        The containerd store, and engines that imitate Docker, want every layer in each load.
        """
        if self._loaded:
            return []
        return list(dict.fromkeys(self._layers_to_unpack() if self._is_classic else self.layers))

    def copy_from_engine(self, layers: Collection[str]) -> dict[str, Path]:
        """Get layers that the engine has in some image, but would not reuse by itself."""
        found: dict[str, Path] = {}
        for image in sorted(self._images, key=lambda image: image.get("Size", 0)):
            held = (set(layers) - found.keys()).intersection(_layers_of(image))
            sizes = {sha256: self._sizes[sha256] for sha256 in held}
            if sizes and sum(sizes.values()) >= image.get("Size", 0) * _SHARE_WORTH_SAVING:
                require_space({self._scratch: sum(sizes.values())})
                print(f"Copying layers out of the image {image['Id'][:19]}")
                found |= _save_layers(image["Id"], sizes, self._scratch)
        return found

    def space_needed(self, file_sizes: Mapping[str, int]) -> dict[Path, int]:
        """The engine holds a new layer twice: as the file that it is given, and unpacked."""
        if not self._data_folder:
            return {}
        held = {sha256 for image in self._images for sha256 in _layers_of(image)}
        packed = sum(size for sha256, size in file_sizes.items() if sha256 not in held)
        unpacked = sum(self._sizes[sha256] for sha256 in self._layers_to_unpack())
        return {self._data_folder: packed + unpacked}

    def activate(self, files: Mapping[str, Path], *, allow_no_gpu: bool) -> receipts.Receipt | None:
        """Return None for an image that carries no checks."""
        candidate, latest = f"{self._tag}:candidate", f"{self._tag}:latest"
        if self._loaded:
            _run_docker("tag", self._loaded, candidate)
        else:
            print(f"Loading {candidate}")
            _load(candidate, self._archive(candidate, files))
        image = EngineImage.named(candidate)
        try:
            receipt = check_in_engine(
                image, config=self._config, boards=self._boards, scratch=self._scratch
            )
        except NoChecksCarried:
            receipt = None
        if receipt:
            receipts.save(receipt, self._home.root / RECEIPTS / receipts.file_name(receipt))
        if not receipts.is_good_enough(receipt, allow_no_gpu=allow_no_gpu):
            print(f"The image stays {candidate}, and {latest} is as it was.")
            return receipt
        if len({image["Id"] for image in _inspect_images(candidate, latest)}) > 1:
            _run_docker("tag", latest, f"{self._tag}:previous")
        _run_docker("tag", candidate, latest)
        _run_docker("rmi", candidate)
        print(f"The image is {latest}.")
        return receipt

    def _layers_to_unpack(self) -> list[str]:
        stacks = map(_layers_of, self._images)
        shared = (sum(takewhile(bool, map(eq, self.layers, stack))) for stack in stacks)
        return self.layers[max(shared, default=0) :]

    def _archive(self, tag: str, files: Mapping[str, Path]) -> dict[str, Path]:
        """List the members of a tar in the format of `docker save`."""
        names = [f"{sha256}.tar" for sha256 in self.layers]
        index = [{"Config": "config.json", "RepoTags": [tag], "Layers": names}]
        texts = {"manifest.json": json.dumps(index), "config.json": self._config}
        for name, text in texts.items():
            (self._scratch / name).write_bytes(text.encode())
        members = {name: self._scratch / name for name in texts}
        return members | {f"{sha256}.tar": path for sha256, path in files.items()}


def _layers_of(image: Mapping[str, Any]) -> list[str]:
    return _hashes(image.get("RootFS", {}).get("Layers") or ())


def _hashes(digests: Collection[str]) -> list[str]:
    return [digest.removeprefix("sha256:") for digest in digests]


def _run_docker(*words: str) -> str:
    done = docker(*words)
    if done.returncode:
        raise _engine_refusal(words[0], done.stderr)
    return done.stdout.decode()


def _inspect_images(*references: str) -> list[dict[str, Any]]:
    """Describe those of the images that exist."""
    found = docker("image", "inspect", *references).stdout if references else b""
    return list(json.loads(found or b"[]"))


def _load(tag: str, members: Mapping[str, Path]) -> None:
    """Stream a tar of these files, which names the image `tag`, into `docker load`."""
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen(
            ["docker", "load", "--quiet"],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            bufsize=0,
        ) as child,
    ):
        with (
            suppress(BrokenPipeError),
            tarfile.open(fileobj=child.stdin, mode="w|", bufsize=1 << 16) as archive,
        ):
            for name, path in members.items():
                archive.add(path, name)
        child.communicate()
        output.seek(0)
        said = output.read()
    # The containerd store keeps an image that it could not unpack, and Docker 28 even exits with 0.
    not_unpacked = re.search(rb"Error unpacking|failed to unpack", said)
    if not_unpacked:
        docker("rmi", tag)
    if not_unpacked or child.returncode:
        raise _engine_refusal("load", said)


def _save_layers(image: str, sizes: Mapping[str, int], folder: Path) -> dict[str, Path]:
    """Copy layers out of an image. `sizes` gives the size of each one's tar, by its sha256.

    Engines name and compress the files of `docker save` in different ways, so a layer is known by
    its content. One that does not turn up, for whatever reason, is left out of the result.
    """
    found: dict[str, Path] = {}
    draft = folder / "saved"
    with suppress(OSError, tarfile.TarError):
        for member, content in saved_files(image):
            head = content.read(2)
            if head != _GZIP_MAGIC and member.size not in sizes.values():
                continue
            with draft.open("wb") as copy:
                copy.write(head)
                shutil.copyfileobj(content, copy, 1 << 20)
            sha256 = _plain_sha256(draft, is_packed=head == _GZIP_MAGIC)
            if sha256 in sizes:
                found[sha256] = draft.replace(folder / sha256)
            if len(found) == len(sizes):
                break
    draft.unlink(missing_ok=True)
    return found


def _plain_sha256(path: Path, *, is_packed: bool) -> str:
    try:
        with gzip.open(path) if is_packed else path.open("rb") as file:
            return copy_hashing(cast(IO[bytes], file), None)
    except (EOFError, gzip.BadGzipFile, zlib.error):
        return ""


def _engine_refusal(command: str, output: bytes) -> Refusal:
    complaint = " ".join(output.decode(errors="replace").split())[-500:]
    return Refusal(
        f"`docker {command}` failed: {complaint}",
        "Check the engine, and the free space of its data folder. Then deploy again.",
        MACHINE,
    )
