"""Lists the project's own files that `extra_files` puts into a release."""

from pathlib import Path

from cubake.errors import InputError
from cubake.files.folders.taking import take_folder
from cubake.onboard.manifest import SUMS
from cubake.spec.image import Image

EXTRA_FOLDER = "extra"


def extra_files(project: Path, image: Image, *, quiet: bool = False) -> dict[str, Path]:
    """The keys are the files' names in the release."""
    files = {}
    for name in image.extra_files:
        top = project / name
        if not top.exists():
            raise InputError(f"`extra_files` names {name}, which is not there.", fix="Correct it.")
        paths = [top]
        if top.is_dir():
            taken = take_folder(top, as_is=True)
            paths = [top / inner for inner in taken.tree]
            if not quiet:
                taken.report()
        for path in filter(Path.is_file, paths):
            relative = path.relative_to(project).as_posix()
            if not relative.isprintable() or "\\" in relative:
                raise InputError(f"{relative!a} cannot be listed in {SUMS}.", fix="Rename it.")
            files[f"{EXTRA_FOLDER}/{relative}"] = path
    return files
