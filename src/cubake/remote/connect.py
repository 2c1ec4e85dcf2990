"""Creates the client for a repository's name. The SDKs load slowly, so each is imported on use."""

import re

from cubake.errors import InputError
from cubake.remote.hub import Hub
from cubake.remote.registry import Registry
from cubake.spec.image import DESTINATION_PATTERN
from cubake.store import Store


def connect(name: str, store: Store) -> Hub | Registry:
    kind = valid_repository(name).partition(":")[0]
    if kind == "hf":
        from cubake.remote.hugging_face import HuggingFace

        return HuggingFace(name, store)
    if kind == "modelscope":
        from cubake.remote.modelscope import ModelScope

        return ModelScope(name, store)
    return Registry(name, store)


def valid_repository(name: str) -> str:
    """Return `name` if it is a valid repository name, and raise an error otherwise."""
    if not re.fullmatch(DESTINATION_PATTERN, name):
        raise InputError(
            f"{name!r} is not a repository.",
            fix="Write hf:OWNER/NAME, modelscope:OWNER/NAME or oci:REGISTRY/NAME, "
            "the last in lower case and with no tag.",
        )
    return name
