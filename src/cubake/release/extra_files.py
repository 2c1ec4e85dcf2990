"""Lists the project's own files that `extra_files` puts into a release."""

from pathlib import Path

from cubake.errors import InputError
from cubake.onboard.manifest import SUMS
from cubake.sources.folders import folder_tree
from cubake.spec.image import Image

EXTRA_FOLDER = "extra"


def extra_files(project: Path, image: Image) -> dict[str, Path]:
    """The keys are the files' names in the release. Files that git ignores are left out."""
    files = {}
    for name in image.extra_files:
        top = project / name
        if not top.exists():
            raise InputError(f"`extra_files` names {name}, which is not there.", fix="Correct it.")
        paths = [top / inner for inner in folder_tree(top)] if top.is_dir() else [top]
        for path in filter(Path.is_file, paths):
            relative = path.relative_to(project).as_posix()
            if not relative.isprintable() or "\\" in relative:
                raise InputError(f"{relative!a} cannot be listed in {SUMS}.", fix="Rename it.")
            files[f"{EXTRA_FOLDER}/{relative}"] = path
    return files
