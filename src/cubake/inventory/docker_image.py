"""Makes the inventory of an image that is in the Docker engine."""

import re
from contextlib import closing
from dataclasses import replace
from typing import Any

from cubake import engine
from cubake.errors import MachineError
from cubake.files.archives.content import CHUNK, ChunkStream
from cubake.files.archives.tar import Tar
from cubake.inventory import cache
from cubake.inventory.image_config import ImageConfig
from cubake.inventory.model import Inventory
from cubake.inventory.readers.image_archive import read_image_archive
from cubake.store import Store


def read_docker_image(reference: str, store: Store) -> Inventory | None:
    """Return None if the engine does not have the image. Nothing is pulled."""
    from docker.errors import APIError
    from requests import RequestException

    with closing(engine.connect()) as client:
        try:
            facts = engine.inspect_image(client, reference)
            if facts is None:
                return None
            if known := _from_store(reference, facts, store):
                return known
            saved = ChunkStream(client.api.get_image(facts["Id"], chunk_size=CHUNK))
            members = Tar(saved, store.folder("scratch")).members()
            inventory = read_image_archive(members, reference, store, facts.get("Architecture", ""))
            return replace(inventory, digest=_id(facts))
        except (APIError, RequestException) as error:
            raise MachineError(
                f"The Docker engine did not hand over the image: {error}",
                where=reference,
                fix="Check the name and the engine's free space, or name a `docker save` archive.",
            ) from None


def _from_store(reference: str, facts: dict[str, Any], store: Store) -> Inventory | None:
    """Spare the engine an export, if each layer was read before or is a file in the store."""
    diff_ids = facts["RootFS"].get("Layers") or []
    if not all(re.fullmatch("sha256:[0-9a-f]{64}", diff_id) for diff_id in diff_ids):
        return None
    digests = [diff_id.removeprefix("sha256:") for diff_id in diff_ids]
    known = {digest: cache.recall(store, digest) for digest in digests}
    if not all(layer or store.blob(digest).is_file() for digest, layer in known.items()):
        return None
    layers = [known[digest] or cache.stored_layer(store, digest) for digest in digests]
    config = ImageConfig.model_validate(
        {
            "architecture": facts.get("Architecture"),
            "os": facts.get("Os"),
            "created": facts.get("Created"),
            "config": facts.get("Config"),
            "rootfs": {"diff_ids": diff_ids},
        }
    )
    return Inventory(reference, "image", tuple(layers), config, _id(facts))


def _id(facts: dict[str, Any]) -> str:
    """Return the image ID: its config's digest, or its manifest's in containerd's image store."""
    return str(facts["Id"]).partition(":")[2]
