"""Remembers what the files of a lock were chosen for, so that uv is not asked about them again.

A lock has one hash of all that its image asks for, which does not tell what part has changed.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from cubake.sources import PackageIndex, Platform
from cubake.spec.manifest import Input
from cubake.store import Store, fingerprint


@dataclass(frozen=True)
class Question:
    asked: object
    """The requirements, as JSON-like data."""
    platform: Platform
    index: PackageIndex
    store: Store

    def answer(
        self, locked: tuple[Input, ...], resolve: Callable[[], Iterable[Input]]
    ) -> tuple[Input, ...]:
        """Keeps the `locked` files if they were chosen for this very question."""
        if self.is_answered_by(locked):
            return locked
        files = tuple(resolve())
        self.remember(files)
        return files

    def is_answered_by(self, files: Iterable[Input]) -> bool:
        return not self.index.reads_users_files and self._note(files).exists()

    def remember(self, files: Iterable[Input]) -> None:
        """A user's file can be edited or removed, and can name others that no key would cover."""
        if not self.index.reads_users_files:
            self._note(files).touch()

    def _note(self, files: Iterable[Input]) -> Path:
        machine = (
            self.platform.arch,
            self.platform.python,
            self.platform.glibc,
            self.platform.kernel,
        )
        answer = [file.model_dump(mode="json") for file in files]
        name = fingerprint(self.asked, machine, self.index.settings, answer)
        return self.store.folder("answers") / name
