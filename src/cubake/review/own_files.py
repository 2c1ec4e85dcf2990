"""Writes the documents of `sbom` and `review`, and replaces only what cubake wrote."""

from collections.abc import Mapping
from pathlib import Path

from cubake.errors import InputError
from cubake.files.folders.own_output import written_in
from cubake.store import Store, fingerprint, sha256_of, write_whole
from cubake.terminal import out
from cubake.text import listed


def write_documents(
    folder: Path, files: Mapping[str, str | bytes], store: Store, *, generated: bool = False
) -> None:
    """Writes all or none. `generated` marks a folder of cubake's, which git may have updated."""
    paths = [folder / name for name in files]
    for path in paths:
        if path.exists() and not _is_ours(path, store, generated):
            raise InputError(
                "cubake did not write this file, or it has been edited since. Nothing was written.",
                where=str(path),
                fix="Move it away, or name another folder with -o.",
            )
    for path in paths:
        write_whole(path, files[path.name])
        write_whole(_note(path, store), sha256_of(path))
    out.print(f"Wrote {listed(map(str, paths))}.")


def _is_ours(path: Path, store: Store, generated: bool) -> bool:
    if not path.is_file():
        return False
    note = _note(path, store)
    if note.is_file():
        is_unchanged = note.read_text(errors="replace") == sha256_of(path)
        if is_unchanged or not generated:
            return is_unchanged
    # It may have been written on another machine, or with another cache.
    return bool(written_in(path.parent, {path.name}, with_wheels=False))


def _note(path: Path, store: Store) -> Path:
    return store.root / "written" / fingerprint(str(path.parent.resolve() / path.name))
