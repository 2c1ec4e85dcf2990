"""Reads and writes lock files: one for each image, and one of Debian packages for all images."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeVar

import yaml

from cubake import consulted
from cubake.errors import InputError, MachineError
from cubake.memos import Memo
from cubake.spec.bases import BaseFacts
from cubake.spec.build_knowledge import BuildKnowledge
from cubake.spec.manifest import Input, Record
from cubake.spec.reading.model import parse
from cubake.spec.reading.yaml_reader import read_table, read_text
from cubake.store import Store, write_whole

DEBIAN_LOCK = "images/debian.lock.yaml"
_Dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
_HEADER = "# Written by `cubake lock`. Do not edit.\n"


class ImageLock(Record):
    format: Literal[1] = 1
    spec: str
    """A hash of the recipes' requirements, which shows whether the lock is out of date."""
    python: str = ""
    """The Python that the packages were chosen for, if a project had a say in it."""
    python_reason: str = ""
    """Why the lock chose another Python than the base's."""
    projects: str = ""
    """A hash of what `spec` lacks of the Python projects: their groups, members and own locks."""
    base: BaseFacts | None = None
    """What was read from a foreign base's files."""
    inputs: dict[str, dict[str, tuple[Input, ...]]] = {}
    """The locked files by recipe, then by machine: `board`, or a builder's architecture."""
    gave_way: tuple[str, ...] = ()
    """The recipes whose usual versions did not fit the software above them."""
    addresses: tuple[str, ...] = ()
    """A hash of each requirement's address that variables filled in."""
    kernel: str = ""
    """The board's kernel, if a marker makes the choice of Python packages depend on it."""
    licenses: dict[str, str] = {}
    """The licence that the card of each baked model states, by layer."""
    models: dict[str, str] = {}
    """A hash of what was asked of each baked model, by layer. Its files are kept while that is."""
    builds: dict[str, BuildKnowledge] = {}
    """What was known of each package that is built from its source, by layer."""
    tiers: dict[str, dict[Literal["large", "medium"], int]] = {}
    """By layer, the sizes in bytes from which its wheels go into each layer that lies below it."""

    @property
    def files(self) -> list[Input]:
        return [
            file for layer in self.inputs.values() for files in layer.values() for file in files
        ]


class DebianLock(Record):
    format: Literal[1] = 1
    sets: dict[str, tuple[Input, ...]] = {}

    @property
    def files(self) -> list[Input]:
        return [package for packages in self.sets.values() for package in packages]


LockT = TypeVar("LockT", ImageLock, DebianLock)


def image_lock_path(image: str) -> str:
    return f"images/{image}/lock.yaml"


def without_hash(files: Iterable[Input]) -> list[Input]:
    return [file for file in files if not file.has_hash]


def read_lock(model: type[LockT], path: Path, text: str | None = None) -> LockT:
    table = read_table(path, text)
    if (written := table.get("format", "1")) != "1":
        raise InputError(
            f"This lock has format {written}, and this cubake reads format 1.",
            where=str(path),
            fix="Upgrade cubake.",
        )
    table.pop("format", None)
    return parse(model, table)


def recall_lock(model: type[LockT], path: Path, store: Store) -> LockT:
    """As `read_lock`, by way of a copy in JSON, which is read twenty times as fast."""
    text = read_text(path)
    copy = Memo(store, model.__name__, text)
    with suppress(OSError, ValueError):
        return model.model_validate_json(copy.read())
    lock = read_lock(model, path, text)
    copy.write(lock.model_dump_json(exclude_unset=True))
    return lock


def base_facts_in(files: Mapping[str, str]) -> BaseFacts | None:
    """`files` are the texts of the lock files that a build keeps."""
    facts = (yaml.safe_load(files.get("lock.yaml", "")) or {}).get("base")
    return BaseFacts.model_validate(facts) if facts else None


def lock_text(lock: ImageLock | DebianLock) -> str:
    data = {"format": lock.format, **lock.model_dump(mode="json", exclude_defaults=True)}
    return _HEADER + yaml.dump(
        data, Dumper=_Dumper, sort_keys=False, default_flow_style=None, width=1000
    )


def write_lock(lock: ImageLock | DebianLock, path: Path) -> None:
    if unpinned := without_hash(lock.files):
        raise MachineError(
            f"There is no valid sha256 for {unpinned[0].file}, so the lock was not written.",
            where=str(path),
            fix="Run `cubake lock IMAGE --update`, against a server that publishes hashes.",
        )
    write_whole(path, lock_text(lock))
    consulted.note_written(path)
