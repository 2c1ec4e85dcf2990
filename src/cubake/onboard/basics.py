"""Failures, and writing that survives a power cut."""

import hashlib
import os
from pathlib import Path
from typing import IO

FAILED, BAD_INPUT, MACHINE = 1, 2, 3


class Refusal(Exception):
    def __init__(self, what: str, fix: str, code: int = FAILED) -> None:
        super().__init__(f"{what}\n{fix}")
        self.code = code


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return copy_hashing(file, None)


def copy_hashing(source: IO[bytes], copy: IO[bytes] | None) -> str:
    digest = hashlib.sha256()
    while chunk := source.read(1 << 20):
        digest.update(chunk)
        if copy:
            copy.write(chunk)
    return digest.hexdigest()


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def rename(old: Path, new: Path) -> None:
    old.replace(new)
    sync(new.parent)


def write(path: Path, content: bytes) -> None:
    """Whole or not at all. Equal content is left alone, so that going back needs no free space."""
    if path.is_file() and not path.is_symlink() and path.read_bytes() == content:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.draft")
    try:
        draft.write_bytes(content)
        sync(draft)
        rename(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def link(path: Path, target: str) -> None:
    if path.is_symlink() and str(path.readlink()) == target:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.draft")
    draft.unlink(missing_ok=True)
    draft.symlink_to(target)
    rename(draft, path)
