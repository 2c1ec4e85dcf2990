"""Finds the app's folders that a check of one of cubake's own recipes cannot get into.

Such a check works in /tmp, and runs only published software. That knows nothing of a folder such
as /app, unless the image tells it: by a variable, a link, a path for Python or the loader, or a
file that the project has put elsewhere. Whatever is in doubt counts as leading there.
"""

import hashlib
import json
import posixpath
import re
import tarfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO

from cubake.layers import ADDED_LAYERS, WHEEL_LAYER, BuiltImage, BuiltLayer
from cubake.onboard.checks.carried import WORKING_FOLDER
from cubake.spec.catalog import shipped_root
from cubake.spec.manifest import MANIFEST_FOLDER, PREFIX
from cubake.spec.stack import Stack
from cubake.store import Store, fingerprint, sha256_of

_FOLDER = re.compile(r"((opt|srv|usr/src)/)?[^/]+")
_NO_APPS = re.compile(rf"s?bin|boot|etc|home|lib.*|opt|root|run|srv|tmp|usr|var|{PREFIX}|\..*")
_SEARCH_SETTINGS = re.compile(r"^etc/ld\.so\.|\.(pth|egg-link)$|(site|user)customize|__editable__")
# Python runs these at each start.
_HOOKS = re.compile(r"\.pth$|(site|user)customize")
_MANIFEST = re.compile(rf"{PREFIX}/{MANIFEST_FOLDER}/[^/]+\.json")
_WORD = re.compile(r"[^\s:;,=\"']+")
_CHUNK, _OVERLAP = 1 << 22, 1 << 10


def is_shipped(file: Path) -> bool:
    return file.is_relative_to(shipped_root() / "recipes")


class AppFolders:
    def __init__(self, built: BuiltImage, stack: Stack, store: Store) -> None:
        self._built, self._stack, self._store = built, stack, store
        own = {layer.name for layer in stack.own if layer.is_users_code}
        self._members = {
            layer.sha256: _members(store.blob(layer.sha256))
            for layer in built.layers
            if layer.recipe in own
        }
        files = (one for members in self._members.values() for one in members if not one.isdir())
        found = {folder[0] for file in files if (folder := _FOLDER.match(file.name))}
        self._folders = sorted(folder for folder in found if not _NO_APPS.fullmatch(folder))
        self._mention = _mention_of(self._folders)

    def are_named_in(self, texts: Iterable[str]) -> bool:
        """`texts` are variables or the words of a command."""
        text = " ".join(texts)
        has_path = any(self._is_way_in(WORKING_FOLDER, word) for word in _WORD.findall(text))
        return has_path or bool(self._mention.search(text.encode()))

    def are_out_of_reach(self) -> bool:
        return bool(self._folders) and not any(map(self._leads_in, self._built.layers))

    def layers_without_their_content(self) -> list[str]:
        """Hashes each layer. Of a file in the folders, only the name, mode and owner count."""
        return [self._without_content(layer.sha256) for layer in self._built.layers]

    def _without_content(self, layer: str) -> str:
        if layer not in self._members:
            return layer
        facts = []
        with tarfile.open(self._store.blob(layer)) as archive:
            for one in self._members[layer]:
                counts = one.isfile() and not self._has(one.name)
                file = archive.extractfile(one) if counts else None
                content = _sha256(file) if file else ""
                kind = one.type.decode()
                facts.append((one.name, kind, one.mode, one.uid, one.gid, one.linkname, content))
        return fingerprint(facts)

    def _leads_in(self, layer: BuiltLayer) -> bool:
        is_published = self._is_published(layer)

        def search(result: Path) -> None:
            with tarfile.open(self._store.blob(layer.sha256)) as archive:
                ways = (self._member_leads_in(archive, one, layer, is_published) for one in archive)
                result.write_text(json.dumps(any(ways)))

        rule = sha256_of(Path(__file__))
        key = fingerprint(rule, layer.sha256, layer.role, is_published, self._folders)
        return self._store.blob(self._store.derive(key, search)).read_text() != "false"

    def _member_leads_in(
        self, archive: tarfile.TarFile, one: tarfile.TarInfo, layer: BuiltLayer, is_published: bool
    ) -> bool:
        name, is_system = posixpath.normpath(one.name), layer.role in ("inherited", "base")
        if self._has(name):
            # If the system has files there, the folder is not the app's alone.
            return is_system and not one.isdir()
        if one.issym():
            return self._is_way_in(f"/{posixpath.dirname(name)}", one.linkname)
        if one.islnk():
            return self._is_way_in("/", one.linkname)
        if not (is_published or is_system) and _HOOKS.search(name):
            return True  # Its code may put a path together that no search would find.
        is_read = _SEARCH_SETTINGS.search(name) if is_published else not _MANIFEST.fullmatch(name)
        file = archive.extractfile(one) if is_read and one.isfile() else None
        return bool(file and _is_found(self._mention, file))

    def _is_published(self, layer: BuiltLayer) -> bool:
        """False where the project may have written the layer's files, which are then all read."""
        if layer.role == "inherited":
            return False
        for recipe in (self._stack.base, *self._stack.recipes):
            if recipe.name == layer.recipe:
                return is_shipped(recipe.file) and not recipe.replacement
        for own in self._stack.own:
            if own.name == layer.recipe:
                is_locked = own.requirements or own.debian_packages or own.downloads
                return bool(is_locked) and not own.is_users_code
        return layer.recipe in ADDED_LAYERS or layer.recipe.startswith(WHEEL_LAYER)

    def _has(self, name: str) -> bool:
        return any(f"{name}/".startswith(f"{folder}/") for folder in self._folders)

    def _is_way_in(self, start: str, path: str) -> bool:
        """A folder above one of the app's is a way in too."""
        name = posixpath.normpath(posixpath.join(start, path)).lstrip("/")
        is_above = any(f"/{folder}".startswith(f"/{name}/") for folder in self._folders)
        return not name or is_above or self._has(name)


def _members(layer: Path) -> list[tarfile.TarInfo]:
    """Leaves out the manifest, which only repeats the hashes of the other files."""
    with tarfile.open(layer) as archive:
        return [member for member in archive if not _MANIFEST.fullmatch(member.name)]


def _sha256(file: IO[bytes]) -> str:
    digest = hashlib.sha256()
    while chunk := file.read(_CHUNK):
        digest.update(chunk)
    return digest.hexdigest()


def _mention_of(folders: Sequence[str]) -> re.Pattern[bytes]:
    """/home/app and /application do not mention /app, but ../app and -I/app do."""
    paths = (re.escape(f"/{folder}") for folder in folders)
    # The path comes first, since a pattern that starts with a look back is many times slower.
    forms = (rf"{path}(?:(?<!\w{path})|(?<=-\w{path}))(?![\w-])" for path in paths)
    return re.compile("|".join(forms).encode())


def _is_found(pattern: re.Pattern[bytes], file: IO[bytes]) -> bool:
    tail = b""
    while chunk := file.read(_CHUNK):
        if pattern.search(tail + chunk):
            return True
        tail = chunk[-_OVERLAP:]
    return False
