"""What the checks of one build showed, stored under the image's digest."""

from pathlib import Path
from typing import Literal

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


class CheckResults(Record):
    format: Literal[1] = 1
    image: str
    digest: str
    """BuiltImage.digest of the bytes that were checked."""
    emulated: bool
    """Whether the containers ran under QEMU."""
    results: tuple[CheckResult, ...]

    def count(self, status: Status) -> int:
        return sum(result.status == status for result in self.results)

    def save(self, store: Store) -> None:
        write_whole(_path(store, self.digest), self.model_dump_json(indent=1))

    @classmethod
    def load(cls, store: Store, digest: str) -> "CheckResults | None":
        path = _path(store, digest)
        return cls.model_validate_json(path.read_bytes()) if path.is_file() else None


def _path(store: Store, digest: str) -> Path:
    return store.root / "checks" / f"{digest}.json"
