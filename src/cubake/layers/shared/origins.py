"""Remembers which of the store's layers came from a shared cache, for later builds' records."""

from pathlib import Path

from pydantic import ValidationError

from cubake.layers.record import CacheOrigin
from cubake.store import Store, write_whole

ORIGINS_FOLDER = "from-cache"


def remember_origin(store: Store, key: str, origin: CacheOrigin | None) -> None:
    """Call it before the store learns the key, so that no layer is there without its origin."""
    if origin:
        write_whole(_path(store, key), origin.model_dump_json(indent=1))
    else:
        _path(store, key).unlink(missing_ok=True)


def recall_origin(store: Store, key: str) -> CacheOrigin | None:
    """A damaged note takes its layer's key along, so that the layer is fetched or made again."""
    try:
        return CacheOrigin.model_validate_json(_path(store, key).read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError:
        store.forget(key)
        return None


def _path(store: Store, key: str) -> Path:
    return store.root / ORIGINS_FOLDER / key
