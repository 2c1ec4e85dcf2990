"""Stores the record of a finished build, and the origin of each layer that a shared cache gave."""

import hashlib
import json
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError

from cubake.errors import InputError
from cubake.spec.manifest import Record
from cubake.store import Store, fingerprint, sha256_of_json, write_whole

NOTICE_LAYER = "cubake-notice"
"""The `recipe` of an image's last layer, which holds NOTICE.md."""
CHECKS_LAYER = "cubake-checks"
"""The `recipe` of the layer below that, which holds the image's checks."""
ADDED_LAYERS = (CHECKS_LAYER, NOTICE_LAYER)


class CacheOrigin(Record):
    """The entry of a shared cache that gave a layer, or the compiler's results for it."""

    kind: Literal["layer", "compiler cache"]
    place: str
    entry: str
    signer: str = ""
    """The sha256 of the public key, in DER, that verified it. Empty for a folder."""
    made_from: dict[str, str] = {}


class BuiltLayer(Record):
    recipe: str
    sha256: str
    """The hash of the uncompressed tar. It is also its name in the store, and Docker's diff ID."""
    size: int
    role: Literal["inherited", "base", "layer", "links", "files"] = "layer"
    """Only a `layer` has all its files under /opt/cubake. A foreign base's are `inherited`, and
    more Debian packages are `base`.
    """
    made_from: dict[str, str] = {}
    """For a compiled layer, the sha256 of its source.tar and patches.tar in the store.

    If the layer came from a shared cache, they may not be there until it is released.
    """
    from_cache: CacheOrigin | None = None
    is_reproducible: bool = Field(default=True, exclude_if=bool)
    """False for a `run` step with the network, and for each layer that rests on one."""


class BuildOrigin(Record):
    """The project that a build belongs to, and what it was made from."""

    project: str
    """The project's folder."""
    spec: dict[str, Any] = {}
    """The image's settings and each layer's key document. Empty for an image that was pulled."""
    spec_sha256: str = ""
    replacements: dict[str, str] = {}
    """The paths that --source gave, by recipe."""


class BuiltImage(Record):
    format: Literal[1] = 1
    name: str
    version: str
    board: str
    further_boards: tuple[str, ...] = Field(default=(), exclude_if=lambda boards: not boards)
    config: str
    """The image's OCI config, byte for byte."""
    layers: tuple[BuiltLayer, ...]
    """From the bottom layer to the top one."""
    outputs: tuple[str, ...] = ("image",)
    locks: dict[str, str] = {}
    """The text of the locks that were used, by file name."""
    origin: BuildOrigin | None = None
    """None in a record of cubake 0.1.0."""

    @property
    def boards(self) -> tuple[str, ...]:
        return (self.board, *self.further_boards)

    @property
    def tag(self) -> str:
        return f"cubake/{self.name}"

    @property
    def digest(self) -> str:
        """The sha256 of the config, which covers every layer."""
        return hashlib.sha256(self.config.encode()).hexdigest()

    @property
    def size(self) -> int:
        return sum(layer.size for layer in self.layers)

    @property
    def has_spec(self) -> bool:
        """False for an image that was pulled, or built by cubake 0.1.0."""
        return bool(self.origin and self.origin.spec)

    @property
    def blobs(self) -> list[str]:
        """The sha256 of each of its files in the store."""
        return [blob for layer in self.layers for blob in (layer.sha256, *layer.made_from.values())]

    def save(self, store: Store) -> None:
        """Records it as the last build of this name, and as the last one of its project."""
        text = self.model_dump_json(indent=1)
        if self.origin:
            write_whole(record_path(store, self.name, Path(self.origin.project)), text)
        write_whole(record_path(store, self.name), text)

    @classmethod
    def load(cls, store: Store, name: str, project: Path | None = None) -> "BuiltImage":
        """Loads the last good build of the image in `project`, or else in any folder."""
        built = cls.read(store, name, project)
        if built and all(store.has(layer.sha256) for layer in built.layers):
            return built
        problem = "has lost a layer in the cache" if built else "has not been built here"
        raise InputError(f"The image '{name}' {problem}.", fix=f"Run `cubake build {name}`.")

    @classmethod
    def read(cls, store: Store, name: str, project: Path | None = None) -> "BuiltImage | None":
        """Reads the record that `load` would take, whether or not its layers are still there."""
        built = None
        for record in (record_path(store, name), record_path(store, name, project)):
            try:
                built = cls.model_validate_json(record.read_bytes()) if record.is_file() else built
            except ValidationError:
                built = None
            if record.is_file() and not (built and built._is_consistent()):
                raise InputError(
                    f"The cache's record of the build of '{name}' is damaged.",
                    where=str(record),
                    fix=f"Run `cubake build {name}`, which writes it again.",
                )
        return built

    def _is_consistent(self) -> bool:
        """A changed byte may leave valid JSON, but not the hashes that the record repeats."""
        origin = self.origin
        if origin and origin.spec and sha256_of_json(origin.spec) != origin.spec_sha256:
            return False
        try:
            diff_ids = json.loads(self.config).get("rootfs", {}).get("diff_ids")
        except (ValueError, AttributeError):
            return False
        return diff_ids in (None, [f"sha256:{layer.sha256}" for layer in self.layers])


def record_path(store: Store, name: str, project: Path | None = None) -> Path:
    suffix = f"@{fingerprint(str(project.resolve()))[:16]}" if project else ""
    return store.root / "images" / f"{name}{suffix}.json"


def remember_origin(store: Store, key: str, origin: CacheOrigin | None) -> None:
    """Call it before the store learns the key, so that no layer is there without its origin."""
    if origin:
        write_whole(_origin_path(store, key), origin.model_dump_json(indent=1))
    else:
        _origin_path(store, key).unlink(missing_ok=True)


def recall_origin(store: Store, key: str) -> CacheOrigin | None:
    """A damaged note takes its layer's key along, so that the layer is fetched or made again."""
    try:
        return CacheOrigin.model_validate_json(_origin_path(store, key).read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError:
        store.forget(key)
        return None


def _origin_path(store: Store, key: str) -> Path:
    return store.root / "from-cache" / key
