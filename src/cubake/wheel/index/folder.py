"""Keeps an index in a folder. A wheel is whole, with its evidence, before any page names it."""

import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from cubake.command_results import VerifyResult
from cubake.drafts import draft_in
from cubake.errors import FailedError, InputError
from cubake.onboard.manifest import SUMS
from cubake.remote.signing import require_signed, signature_of, signature_state
from cubake.spec.addresses import WHEEL_INDEX
from cubake.spec.stored import parse_record
from cubake.store import fingerprint, sha256_of, write_whole
from cubake.terminal import out, warn
from cubake.text import printable
from cubake.wheel.index.pages import pages_of
from cubake.wheel.index.record import IndexedWheel, WheelIndex, WheelSelection
from cubake.workspace import Workspace

SUMS_SIGNATURE = signature_of(Path(SUMS)).name
_READ_BY_INSTALLERS = re.compile(r"\.(whl|zip|tar(\.\w+)?|t[bglx]z|html?|txt)$", re.IGNORECASE)


def is_wheel_index(folder: Path) -> bool:
    return (folder / WHEEL_INDEX).is_file()


def parse_index(text: bytes, where: str) -> WheelIndex:
    fix = "Restore it, or write the index again into an empty place."
    return parse_record(WheelIndex, text, WHEEL_INDEX, where=where, fix=fix)


class IndexFolder:
    def __init__(self, path: Path, workspace: Workspace) -> None:
        self.path, self._workspace = path, workspace
        if not is_wheel_index(path) and (path.is_file() or any(path.glob("[!.]*"))):
            raise InputError(
                "This is neither an index that cubake wrote nor an empty folder.",
                where=str(path),
                fix="Name another with -o.",
            )

    def read(self) -> WheelIndex:
        if not is_wheel_index(self.path):
            return WheelIndex()
        return parse_index((self.path / WHEEL_INDEX).read_bytes(), str(self.path))

    def without_removed(self) -> WheelIndex:
        """To remove a wheel's file is to take it out of the index."""
        index = self.read()
        gone = [wheel.path for wheel in index.wheels if not (self.path / wheel.path).exists()]
        for path in gone:
            warn(f"{self.path / path} was removed, so the index no longer has it.")
        return index.without(gone)

    def damage_in(self, wheel: IndexedWheel) -> list[str]:
        return list(_damage(self.path, {path: one.sha256 for path, one in wheel.paths.items()}))

    def add(self, wheel: IndexedWheel, source: Path) -> None:
        """Copies the wheel's files from the folder `source`."""
        with self._changing(), draft_in(self.path) as draft:
            for name in wheel.files:
                shutil.copyfile(source / name, draft / name)
            # This marks a new folder as an index, and ends all mention of a wheel that is replaced.
            index = self.read()
            self._write(index.without([wheel.path]))
            (self.path / wheel.board).mkdir(exist_ok=True)
            for name in sorted(wheel.files, key=lambda name: name == wheel.file):
                (draft / name).replace(self.path / wheel.board / name)
            self._write(index.including([wheel]))

    def select(self, selection: WheelSelection) -> None:
        with self._changing():
            self._write(self.read().including((), [selection]))

    def renew(self) -> None:
        """Brings the pages up to date with removed wheels, and with what a killed run recorded."""
        if is_wheel_index(self.path):
            with self._changing():
                self._write(self.without_removed())

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._workspace.store.lock(fingerprint(str(self.path.resolve())), "with this index"):
            yield

    def _write(self, index: WheelIndex) -> None:
        catalog, folder = self._workspace.catalog, self.path
        pages = pages_of(index, catalog)
        for path in pages_of(self.read(), catalog).keys() - pages.keys():
            (folder / path).unlink(missing_ok=True)
        for path in sorted(pages, key=lambda path: path != WHEEL_INDEX):
            if not (folder / path).is_file() or (folder / path).read_bytes() != pages[path]:
                # A copy of a published index has one, which no longer holds.
                (folder / SUMS_SIGNATURE).unlink(missing_ok=True)
                write_whole(folder / path, pages[path])


def listed_hashes(sums: bytes) -> dict[str, str]:
    rows = re.findall(r"^([0-9a-f]{64})  (.+)$", sums.decode(errors="replace"), re.MULTILINE)
    return {path: sha256 for sha256, path in rows}


def verify_index(folder: Path, key: str | None) -> None:
    """Compares the folder with its checksums, and looks for packages and pages that those lack."""
    sums = folder / SUMS
    hashes = listed_hashes(sums.read_bytes()) if sums.is_file() else {}
    present = {path.relative_to(folder).as_posix() for path in folder.glob("[!.]*/**/[!.]*")}
    installable = set(filter(_READ_BY_INSTALLERS.search, present))
    extra = [f"extra: {path}" for path in sorted({WHEEL_INDEX, *installable} - hashes.keys())]
    require_no_damage(folder, [*_damage(folder, hashes), *extra])
    if key:
        require_signed(sums, key, "index")
    out.print(f"The index is intact, and {signature_state(sums, key)}.")


def require_no_damage(folder: Path, problems: Iterable[str]) -> None:
    if found := list(problems):
        out.print(*map(printable, found), sep="\n")
        raise FailedError(
            "The index is not intact.",
            where=str(folder),
            fix="Copy it again, or run the `cubake wheel -r` that wrote it.",
            result=VerifyResult(tuple(found)),
        )


def _damage(folder: Path, hashes: Mapping[str, str]) -> Iterator[str]:
    for path, sha256 in hashes.items():
        if not (folder / path).is_file():
            yield f"missing: {path}"
        elif sha256_of(folder / path) != sha256:
            yield f"changed: {path}"
