"""Opens the place that a user names. The hubs' code loads slowly, so it is imported on use."""

import re
from pathlib import Path

from cubake.errors import InputError
from cubake.layers.shared.in_folder import FolderPlace
from cubake.layers.shared.place import CachePlace
from cubake.store import Store

# What comes first in localhost/acme/cache, ghcr.io/acme, 10.0.0.1:5000/acme and me@server:cache.
_HOST = re.compile(r"localhost(?=/)|\w[\w-]*(\.[\w-]+)+(?=/)|[\w\[][^/\\]+:[^/\\]*")
_KINDS = "A cache is in a folder, hf:OWNER/NAME, modelscope:OWNER/NAME or oci:REPO."


def is_remote(name: str) -> bool:
    """A mistyped `hg:me/cache` must not become a folder, so every such prefix counts."""
    return bool(re.match(r"[A-Za-z][\w+.-]+:", name))


def open_place(name: str, relative_to: Path, store: Store) -> CachePlace:
    if not is_remote(name):
        folder = relative_to / Path(name).expanduser()
        if not name.strip() or (folder.exists() and not folder.is_dir()):
            raise InputError(f"{name!r} is not a folder.", fix=_KINDS)
        host = _HOST.match(name)
        if host and not (relative_to / host[0]).is_dir():
            raise InputError(
                f"{name!r} looks like an address, but would be taken for a folder.",
                fix=f"Write oci:{name} for a registry, or ./{name} for a folder. {_KINDS}",
            )
        return FolderPlace(folder)

    from cubake.layers.shared.in_registry import RegistryPlace
    from cubake.layers.shared.on_hub import HubPlace
    from cubake.remote.connect import connect
    from cubake.remote.hub import Hub
    from cubake.remote.registry import Registry

    try:
        remote = connect(name, store)
    except InputError as error:
        error.fix += " Begin a folder's path with ./ if it holds a colon."
        raise
    if isinstance(remote, Hub):
        return HubPlace(remote)
    assert isinstance(remote, Registry)
    return RegistryPlace(remote)
