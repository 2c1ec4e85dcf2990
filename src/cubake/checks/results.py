"""Stores and loads the results of a build's checks, under the image's digest."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from cubake.checks.definitions import differing
from cubake.spec.manifest import Record
from cubake.store import Store, write_whole

Status = Literal["passed", "failed", "not run"]


class CheckResult(Record):
    recipe: str
    name: str
    gpu: bool
    status: Status
    detail: str
    """The last output, or why the check failed or was not run."""
    seconds: float = 0

    @property
    def label(self) -> str:
        return f"{self.recipe}/{self.name}"


class CheckResults(Record):
    format: Literal[1] = 1
    image: str
    digest: str
    """BuiltImage.digest of the bytes that were checked."""
    emulated: bool
    """Whether the containers ran under QEMU."""
    results: tuple[CheckResult, ...]
    checks: dict[str, str] | None = None
    """The hash of each check's definition when it ran. None in a record of cubake 0.1.0."""

    def changed_checks(self, now: Mapping[str, str]) -> list[str]:
        """Names the checks that were added, removed or edited since these results."""
        return differing(now if self.checks is None else self.checks, now)

    def count(self, status: Status) -> int:
        return sum(result.status == status for result in self.results)

    def save(self, store: Store) -> None:
        write_whole(_path(store, self.digest), self.model_dump_json(indent=1))

    @classmethod
    def load(cls, store: Store, digest: str) -> "CheckResults | None":
        return cls.read(_path(store, digest))

    @classmethod
    def read(cls, path: Path) -> "CheckResults | None":
        """A damaged record counts as absent: running the checks again replaces it."""
        try:
            return cls.model_validate_json(path.read_bytes()) if path.is_file() else None
        except ValidationError:
            return None


def _path(store: Store, digest: str) -> Path:
    return store.root / "checks" / f"{digest}.json"
