"""Answers `cubake build` from a stamp when nothing that the last build depended on has changed.

Loading the YAML models and auditing take seconds, so the look-up imports neither. Whatever it
cannot vouch for goes the long way.
"""

import json
import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cubake import consulted, process
from cubake.errors import CubakeError
from cubake.image.signatures import signature_of, source_files, status_of
from cubake.store import Store, fingerprint, write_whole
from cubake.terminal import err, mode, out

if TYPE_CHECKING:
    from cubake.results import BuildResult

_PACKAGE = Path(__file__).resolve().parents[1]
_CATALOG_FOLDERS = ("boards", "images", "knowledge", "licenses", "recipes", "templates")
_SECOND = 10**9


def build_unless_unchanged(
    image: str, options: object, project: Path, store: Store, build: Callable[[], "BuildResult"]
) -> dict[str, Any]:
    """Gives the result's fields. `options` are those that `build` was given, as JSON-like data."""
    path = store.root / "stamps" / fingerprint(str(project.resolve()), image)
    # A waiver may expire overnight.
    request = fingerprint(options, date.today().isoformat(), str(_PACKAGE))
    if recalled := _recall(path, request):
        printed, fields = recalled
        err.print(f"Nothing has changed since {image} was built and audited.")
        out.print(printed, end="")
        return fields
    path.unlink(missing_ok=True)
    stamp = _Stamp(project, store)
    lines: list[str] = []
    with mode(results=lines), consulted.observed_by(stamp.add_source):
        result = build()
    # Wheels and zips are written anew by each build, and warnings should be seen again.
    if stamp.is_sound and not (result.files or result.warnings):
        stamp.write(path, request, result, "".join(lines))
    return asdict(result)


class _Stamp:
    """Takes each signature before the build reads the file, so an edit meanwhile is noticed."""

    def __init__(self, project: Path, store: Store) -> None:
        from cubake.spec.catalog import Catalog
        from cubake.spec.settings import SETTINGS_FILE

        self.project, self.store, self.is_sound = project, store, True
        self.sources: dict[str, str] = {}
        data = (root / name for root in Catalog(project).roots for name in _CATALOG_FOLDERS)
        # The store's `apt` holds the packages that stand in for locked ones that are gone.
        whole = (_PACKAGE, project.resolve() / SETTINGS_FILE, store.root / "apt", *data)
        self.files = {str(path): self._taken(_all_under, path) for path in whole}

    def add_source(self, source: consulted.Consultation) -> None:
        if not source.was_written and str(source.path) not in self.sources:
            self.sources[str(source.path)] = self._taken(source_files, source.path)

    def write(self, path: Path, request: str, result: "BuildResult", printed: str) -> None:
        from cubake.layers import BuiltImage, record_path

        store, name = self.store, result.image
        built = BuiltImage.load(store, name, self.project)
        records = [record_path(store, name), record_path(store, name, self.project)]
        # The source of a layer from a shared cache need not be here.
        made = [*records, *map(store.blob, filter(store.has, built.blobs))]
        image_id = _id_in_engine(result.tag)
        if built.digest == result.digest and image_id is not None:
            stamp = {
                "request": request,
                "files": self.files | {str(file): signature_of([file]) for file in made},
                "sources": self.sources,
                "image": [result.tag, image_id],
                "printed": printed,
                "result": asdict(result),
            }
            write_whole(path, json.dumps(stamp))

    def _taken(self, listing: Callable[[Path], list[Path]], path: Path) -> str:
        # If this fails, so will the build, with a better message.
        with suppress(OSError, CubakeError):
            files = listing(path)
            self.is_sound &= not any(map(_is_fresh, files))
            return signature_of(files)
        self.is_sound = False
        return ""


def _recall(path: Path, request: str) -> tuple[str, dict[str, Any]] | None:
    """Gives what the last build printed and its result, if its stamp still holds."""
    with suppress(OSError, CubakeError, ValueError, KeyError, TypeError, AttributeError):
        stamp = json.loads(path.read_bytes())
        tag, image_id = stamp["image"]
        # The user's own files come first, as the likeliest to have changed.
        listings = ((stamp["sources"], source_files), (stamp["files"], _all_under))
        if (
            stamp["request"] == request
            and all(
                signature_of(listing(Path(name))) == signature
                for signatures, listing in listings
                for name, signature in signatures.items()
            )
            and _id_in_engine(tag) == image_id
        ):
            return str(stamp["printed"]), dict(stamp["result"])
    return None


def _all_under(path: Path) -> list[Path]:
    files = [path] if path.is_file() else []
    for folder, subfolders, names in os.walk(path, followlinks=True):
        subfolders[:] = set(subfolders) - {"__pycache__", ".git"}
        files += (Path(folder, name) for name in names)
    return files


def _is_fresh(file: Path) -> bool:
    """A file that changed within the file system's last tick could change again unseen."""
    changed = max(status.st_ctime_ns for status in status_of(file))
    tick = _SECOND // 50 if changed % _SECOND else 2 * _SECOND
    return changed > time.time_ns() - tick


def _id_in_engine(tag: str | None) -> str | None:
    """Asks the `docker` program, which starts faster than its SDK is imported."""
    if not tag:
        return ""
    if not shutil.which("docker"):
        return None
    answer = process.run(["docker", "image", "inspect", "--format", "{{.Id}}", tag], timeout=60)
    return None if answer.code else answer.stdout.strip()
