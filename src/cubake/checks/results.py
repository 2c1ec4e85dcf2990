"""Prints the results of checks, and stores those of a build under the image's digest."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, ValidationError
from rich.text import Text

from cubake.checks.definitions import differing
from cubake.errors import FailedError
from cubake.spec.manifest import Record
from cubake.spec.recipe import Check
from cubake.store import Store, write_whole
from cubake.terminal import out
from cubake.text import printable

Status = Literal["passed", "failed", "not run"]
_STYLES = {"passed": "green", "failed": "red", "not run": "yellow"}


class EarlierRun(Record):
    """The run in which a remembered pass was seen."""

    digest: str
    """BuiltImage.digest of the image that ran."""
    time: str


class CheckResult(Record):
    recipe: str
    name: str
    gpu: bool
    status: Status
    detail: str
    """The last output, or why the check failed or was not run."""
    seconds: float = 0
    remembered: EarlierRun | None = Field(default=None, exclude_if=lambda run: run is None)
    """None if the check was run for these results. Else `detail` and `seconds` are of that run."""

    @classmethod
    def of(cls, recipe: str, check: Check, status: Status, detail: str, seconds: float = 0) -> Self:
        name, gpu = check.name, check.gpu
        return cls(recipe=recipe, name=name, gpu=gpu, status=status, detail=detail, seconds=seconds)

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

    @property
    def seen_elsewhere(self) -> list[str]:
        """Names the checks whose pass is remembered from another image."""
        remembered = ((result.label, result.remembered) for result in self.results)
        return [label for label, run in remembered if run and run.digest != self.digest]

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


def print_heading(image: str, *, emulated: bool) -> None:
    out.print(f"Checking {printable(image)}{', under QEMU' if emulated else ''}", style="bold")


def print_result(result: CheckResult) -> None:
    if run := result.remembered:
        detail = f"remembered from image {run.digest[:12]}, {run.time[:10]}"
        print_outcome(result.status, result.label, detail, None)
    else:
        print_outcome(result.status, result.label, result.detail, result.seconds)


def print_outcome(status: Status, label: str, detail: str, seconds: float | None) -> None:
    detail = "\n".join(printable(line.expandtabs()) for line in detail.splitlines())
    if status == "failed":
        ending = f"\n{textwrap.indent(detail, ' ' * 12)}"
    else:
        ending = f": {detail}" if status == "not run" or seconds is None else f" ({seconds} s)"
    out.print(Text.assemble((f"  {status:8}", _STYLES[status]), printable(label), ending))


def print_totals(statuses: Sequence[Status]) -> None:
    out.print(f"Checks: {', '.join(f'{statuses.count(kind)} {kind}' for kind in _STYLES)}")


def require_no_failure(image: str, statuses: Sequence[Status], result: object = None) -> None:
    if "failed" in statuses:
        raise FailedError(
            f"{statuses.count('failed')} of the checks of {printable(image)} failed.",
            fix="Their last output is above.",
            result=result,
        )
