"""Defines the plan from which a layer that a thin release leaves out is made again.

Somebody else may have written it, so whatever reaches a path or a command line is validated.
"""

import gzip
import re
import zlib
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, NonNegativeInt, ValidationError, model_validator

from cubake.errors import InputError
from cubake.sources import kind_of
from cubake.spec.manifest import Input, Record, first_fault
from cubake.spec.reading.model import Name, matching
from cubake.text import printable


def is_download(locked: Input) -> bool:
    """Whether another machine can fetch it from what its lock entry says."""
    kind = kind_of(locked)
    if not (kind.is_public and locked.has_hash):
        return False
    if locked.url or kind.needs_url:
        return locked.url.startswith(("http://", "https://"))
    return bool(re.fullmatch(r"\w[\w./-]* [\w.+!-]+", f"{locked.name} {locked.version}"))


def _download(locked: Input) -> Input:
    if not is_download(locked):
        raise ValueError("expected a download that is pinned by its sha256")
    return locked


class UnpackedFile(Record):
    download: NonNegativeInt
    """Its position in the plan's `downloads`."""
    member: str
    """The file's path once the download is unpacked. Empty if it is the download itself."""
    mode: NonNegativeInt = 0o644
    owner: tuple[NonNegativeInt, NonNegativeInt] | None = None
    """None stands for root."""


class BytecodePython(Record):
    """The image's Python. It names no file, because whoever makes the layer again runs it."""

    version: Annotated[str, matching(r"\d+\.\d+", "a version such as 3.13")]
    suite: Name
    packages: tuple[Annotated[str, matching(r"[a-z0-9][a-z0-9.+-]+", "a Debian package")], ...]
    conda: Annotated[str, matching(r"\d+\.\d+\.\d+", "a version such as 3.12.13")] | None = None
    """The release of conda-forge's Python, if the image has that in place of the base's."""


MemberOrigin = Literal["folder", "kept", "bytecode"] | UnpackedFile


class RemakePlan(Record):
    format: Literal[1, 2] = 1
    """It is 2 if `python` is conda-forge's, which an older cubake cannot run."""
    downloads: tuple[Annotated[Input, AfterValidator(_download)], ...]
    """The lock's entries."""
    python: BytecodePython | None = None
    members: dict[str, MemberOrigin]
    """Each member of the layer's tar, in its order, and where it comes from."""

    @model_validator(mode="after")
    def _is_complete(self) -> "RemakePlan":
        origins = self.members.values()
        used = {origin.download for origin in origins if isinstance(origin, UnpackedFile)}
        if used != set(range(len(self.downloads))):
            raise ValueError("expected exactly the downloads that the members come from")
        if "bytecode" in origins and not self.python:
            raise ValueError("expected the Python that writes the .pyc files")
        return self

    def as_bytes(self) -> bytes:
        return self.model_dump_json(exclude_none=True).encode() + b"\n"

    @classmethod
    def read(cls, path: Path) -> "RemakePlan":
        try:
            return cls.model_validate_json(gzip.decompress(path.read_bytes()))
        except ValidationError as error:
            cause = first_fault(error)
        except (FileNotFoundError, gzip.BadGzipFile, EOFError, zlib.error):
            cause = "it is missing or damaged"
        raise InputError(
            printable(f"The plan of a left-out layer cannot be read ({cause})."),
            where=str(path),
            fix="If a newer cubake released it, upgrade cubake. Otherwise tell its publisher.",
        )
