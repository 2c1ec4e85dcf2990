"""Creates the client for a repository's name. The SDKs load slowly, so each is imported on use."""

from cubake.publish.remote import Remote, valid_repository
from cubake.store import Store


def connect(name: str, store: Store) -> Remote:
    kind = valid_repository(name).partition(":")[0]
    if kind == "hf":
        from cubake.publish.hugging_face import HuggingFace

        return HuggingFace(name, store)
    if kind == "modelscope":
        from cubake.publish.modelscope import ModelScope

        return ModelScope(name, store)
    from cubake.publish.registry import Registry

    return Registry(name, store)
