"""Loads an image that `cubake deploy` sends, and tags it `latest` if it passes its checks."""

import json
from collections.abc import Collection, Mapping
from itertools import takewhile
from operator import eq
from pathlib import Path
from typing import Any

from ..checks import receipts
from ..checks.carried import NoChecksCarried
from ..checks.image_checks import check_in_engine
from ..docker_cli import CONTENT_LABEL, engine_info
from ..home import Home
from ..image_loading import (
    image_folder,
    inspect_images,
    load,
    run_docker,
    save_layers,
    uses_containerd_store,
)
from ..manifest import RECEIPTS
from .received import require_space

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
        self._images = inspect_images(*set(run_docker("images", "--quiet", "--no-trunc").split()))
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
                found |= save_layers(image["Id"], sizes, self._scratch)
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
            run_docker("tag", self._loaded, candidate)
        else:
            print(f"Loading {candidate}")
            load(candidate, self._archive(candidate, files))
        try:
            receipt = check_in_engine(
                candidate, config=self._config, boards=self._boards, scratch=self._scratch
            )
        except NoChecksCarried:
            receipt = None
        if receipt:
            receipts.save(receipt, self._home.root / RECEIPTS / receipts.file_name(receipt))
        if not receipts.is_good_enough(receipt, allow_no_gpu=allow_no_gpu):
            print(f"The image stays {candidate}, and {latest} is as it was.")
            return receipt
        if len({image["Id"] for image in inspect_images(candidate, latest)}) > 1:
            run_docker("tag", latest, f"{self._tag}:previous")
        run_docker("tag", candidate, latest)
        run_docker("rmi", candidate)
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
