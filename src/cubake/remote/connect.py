"""Creates the client for a repository's name. The SDKs load slowly, so each is imported on use."""

from cubake.remote.repository import Remote, valid_repository
from cubake.store import Store


def connect(name: str, store: Store) -> Remote:
    kind = valid_repository(name).partition(":")[0]
    if kind == "hf":
        from cubake.remote.hugging_face import HuggingFace

        return HuggingFace(name, store)
    if kind == "modelscope":
        from cubake.remote.modelscope import ModelScope

        return ModelScope(name, store)
    from cubake.remote.registry import Registry

    return Registry(name, store)
