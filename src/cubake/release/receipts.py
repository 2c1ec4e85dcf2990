"""Finds the receipts that belong to a release's very bytes, and says where it has run.

Receipts come after a release is written, so they lie beside what release.json covers. They are
text from a board, and nothing in them is trusted to be short, plain or consistent.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime, NonNegativeInt, ValidationError

from cubake.inventory.release import manifest_of
from cubake.onboard.manifest import MANIFEST, RECEIPTS
from cubake.spec.manifest import Record
from cubake.store import sha256_of, write_whole
from cubake.terminal import out, warn
from cubake.text import counted, printable

ReceiptStatus = Literal["passed", "failed", "not run"]


class ReceiptLine(Record):
    name: str
    status: ReceiptStatus
    detail: str = ""
    gpu: str = ""
    cuda: str = ""


class ReceiptDriver(Record):
    version: str = ""
    cuda: str = ""


class BoardRun(Record):
    """What a receipt shows, without a word of the host or of its checks' output."""

    output: Literal["image", "bundle"]
    status: ReceiptStatus
    gpu: str
    driver: str
    cuda: str
    day: date
    passed: NonNegativeInt
    not_run: NonNegativeInt

    @property
    def tally(self) -> str:
        rest = f", {self.not_run} not run" if self.not_run else ""
        return f"{counted(self.passed, 'check')} passed{rest}"

    @property
    def machine(self) -> str:
        facts = [self.gpu or "a machine with no usable GPU"]
        if self.driver:
            facts.append(f"driver {self.driver}")
        if self.cuda:
            facts.append(f"CUDA {self.cuda}")
        return ", ".join(facts)

    @property
    def summary(self) -> str:
        if self.status == "not run":
            return "GPU checks not run"
        return f"{'ran' if self.status == 'passed' else 'failed'} on {self.machine}"


class BoardReceipt(Record):
    """The fields that cubake reads. The defaults are for a receipt of 0.1.0's `accept`."""

    format: Literal[1]
    time: AwareDatetime
    verdict: ReceiptStatus
    results: tuple[ReceiptLine, ...]
    bound_by: str = "release"
    manifest_sha256: str = ""
    digest: str = ""
    gpu: str = ""
    driver: ReceiptDriver = ReceiptDriver()
    emulated: bool = False

    def is_for(self, *, digest: str = "", manifest_sha256: str = "") -> bool:
        """A bundle's services are not part of the image's digest, so its release must match."""
        if self.bound_by == "engine":
            return bool(digest) and self.digest == digest
        is_same = bool(manifest_sha256) and self.manifest_sha256 == manifest_sha256
        return self.bound_by == "release" and is_same

    @property
    def failures(self) -> list[str]:
        return [line.name for line in self.results if line.status == "failed"]

    def run(self) -> BoardRun:
        gpu = next((line for line in self.results if line.name == "gpu"), None)
        name = _plain_name(self.gpu or (gpu.gpu if gpu else ""))
        status = "failed" if self.failures else self.verdict
        if status == "passed" and (self.emulated or not (gpu and gpu.status == "passed" and name)):
            status = "not run"
        statuses = [line.status for line in self.results if line is not gpu]
        return BoardRun(
            output="image" if self.bound_by == "engine" else "bundle",
            status=status,
            gpu=name,
            driver=_plain_version(self.driver.version),
            cuda=_plain_version(self.driver.cuda or (gpu.cuda if gpu else "")),
            day=self.time.date(),
            passed=statuses.count("passed"),
            not_run=statuses.count("not run"),
        )


def receipts_folder(project: Path, image: str) -> Path:
    return project / "dist" / image / RECEIPTS


def board_runs(release: Path, project: Path) -> tuple[BoardRun, ...]:
    """The newest result for each output, GPU and driver on which the release passed or failed."""
    runs = _newest_runs([receipt for _, receipt in _receipts_of(release, project)])
    return tuple(run for run in runs if run.gpu and run.status != "not run")


def attach_receipts(release: Path, project: Path) -> None:
    """Copies the project's receipts for these bytes into the release's folder, and prints them."""
    found = list(_receipts_of(release, project))
    for path, _ in found:
        if not (release / RECEIPTS / path.name).exists():
            write_whole(release / RECEIPTS / path.name, path.read_bytes())
    for run in _newest_runs([receipt for _, receipt in found]):
        if run.status == "failed":
            warn(f"The {run.output} {run.summary}, on {run.day}. See {release / RECEIPTS}.")
        elif run.status == "passed":
            out.print(f"The {run.output} {run.summary}, on {run.day}: {run.tally}.")
        else:
            out.print(
                f"A receipt of {run.day} says that the {run.output}'s GPU checks were not run."
            )


def _receipts_of(release: Path, project: Path) -> Iterator[tuple[Path, BoardReceipt]]:
    manifest, sha256 = manifest_of(release), sha256_of(release / MANIFEST)
    digest = manifest["digest"] if "image" in manifest["outputs"] else ""
    own = receipts_folder(project, manifest["image"])
    folders = [release / RECEIPTS, own, *sorted(own.parent.glob(f"*/{RECEIPTS}"))]
    for folder in dict.fromkeys(folder.resolve() for folder in folders):
        for path in sorted(filter(Path.is_file, folder.glob("[!.]*.json"))):
            try:
                receipt = BoardReceipt.model_validate_json(path.read_bytes().removeprefix(BOM_UTF8))
            except ValidationError:
                warn(f"{printable(str(path))} is not a receipt that this cubake reads.")
                continue
            if receipt.is_for(digest=digest, manifest_sha256=sha256):
                yield path, receipt


def _newest_runs(receipts: list[BoardReceipt]) -> list[BoardRun]:
    """A result that was not run replaces no other. Within one second, a failure is the newer."""
    timed = [(receipt.time, receipt.run()) for receipt in receipts]
    timed.sort(key=lambda pair: (pair[0], pair[1].status == "failed"))
    newest = {(run.status == "not run", run.output, run.gpu, run.driver): run for _, run in timed}
    return [newest[key] for key in sorted(newest)]


def _plain_name(gpu: str) -> str:
    """Without dots, colons or @, no renderer can make a link of it."""
    return " ".join(re.findall(r"[A-Za-z0-9()-]+", gpu)).removeprefix("NVIDIA ")[:60]


def _plain_version(version: str) -> str:
    return version if re.fullmatch(r"[0-9][0-9.]{0,19}", version) else ""
