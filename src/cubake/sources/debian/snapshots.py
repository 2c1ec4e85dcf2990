"""Looks up files in Debian's snapshot archive, which keeps every version that has left the mirrors.

It is asked by a package's name and version, which every lock and manifest has. Its answers only say
where to look: a file's hash comes from the lock, or from a list that Debian signed.
"""

import shutil
import threading
from collections.abc import Callable
from contextlib import closing
from functools import cached_property
from typing import Annotated
from urllib.parse import quote, urlsplit

from pydantic import Field, ValidationError

from cubake import process
from cubake.errors import MachineError
from cubake.remote.download import Downloader, MissingDownloadError
from cubake.spec.manifest import Input, Record
from cubake.spec.mirrors import Mirrors
from cubake.store import Store
from cubake.terminal import err

_LARGEST_ANSWER = 8 << 20


class Sighting(Record):
    """A name under which the archive has seen a file."""

    name: str
    size: int
    first_seen: Annotated[str, Field(pattern=r"^\d{8}T\d{6}Z$")]


class _Answer(Record):
    fileinfo: dict[str, list[Sighting]] = {}
    """By the SHA-1 under which the archive keeps each file."""


class Snapshots:
    def __init__(self, store: Store, mirrors: Mirrors, usual_mirror: Callable[[], str]) -> None:
        self._store, self._mirrors, self._usual_mirror = store, mirrors, usual_mirror
        self._answers: dict[str, _Answer] = {}
        self._failure: MachineError | None = None
        # The archive throttles clients, so questions are asked one at a time.
        self._asking = threading.Lock()

    def address(self, locked: Input) -> str | None:
        """Return where the archive has this binary package or file of a source package."""
        file = locked.file.rpartition("/")[2]
        answer = self._files_of(locked.name, locked.version, binary=file.endswith(".deb"))
        for sha1, sightings in answer.fileinfo.items():
            if any((seen.name, seen.size) == (file, locked.size) for seen in sightings):
                return f"{self._root}/file/{quote(sha1)}"
        return None

    def times_of(self, source: str, version: str) -> set[str]:
        """Return the times at which a source package entered the main or the security archive."""
        files = self._files_of(source, version, binary=False).fileinfo.values()
        return {seen.first_seen for file in files for seen in file if seen.name.endswith(".dsc")}

    def mirror(self, repository: str, time: str) -> str:
        """Return the address of `debian` or `debian-security` as it was at that time."""
        return f"{self._root}/archive/{repository}/{time}"

    def _files_of(self, name: str, version: str, *, binary: bool) -> _Answer:
        kind, files = ("binary", "binfiles") if binary else ("package", "srcfiles")
        question = f"mr/{kind}/{quote(name, safe='')}/{quote(version, safe='')}/{files}?fileinfo=1"
        with self._asking:
            if question not in self._answers and not self._failure:
                err.print(f"Looking for {name} {version} in Debian's snapshot archive")
                try:
                    self._answers[question] = self._ask(question)
                except MachineError as error:
                    self._failure = error  # An archive that is out of reach is tried only once.
            if self._failure and question not in self._answers:
                raise self._failure
            return self._answers[question]

    def _ask(self, question: str) -> _Answer:
        try:
            with self._store.scratch() as scratch, closing(Downloader(self._store)) as downloader:
                file = scratch / "fileinfo"
                downloader.save(f"{self._root}/{question}", file, largest=_LARGEST_ANSWER)
                return _Answer.model_validate_json(file.read_bytes())
        except MissingDownloadError:
            return _Answer()
        except ValidationError:
            raise MachineError("Its answer is not a list of files.") from None

    @cached_property
    def _root(self) -> str:
        root = self._mirrors.debian_snapshot or _known_to_apt() or _beside(self._usual_mirror())
        return self._mirrors.redirect(f"{root.rstrip('/')}/").rstrip("/")


def _known_to_apt() -> str:
    """apt has the address since 2.7, as ROOT/archive/debian/@SNAPSHOTID@/."""
    if not shutil.which("apt-config"):
        return ""
    keys = (f"Acquire::Snapshots::URI::{key}Origin::Debian" for key in ("Override::", ""))
    values = process.run(["apt-config", "dump", "--format", "%v%n", *keys]).stdout.split()
    return next((url.rpartition("/archive/")[0] for url in values if "/archive/" in url), "")


def _beside(mirror: str) -> str:
    """The archive is in the same domain as Debian's own mirror."""
    return f"https://snapshot.{urlsplit(mirror).netloc.partition('.')[2]}"
