"""The wheels that an image's layers keep, as files of their own."""

import posixpath
import shutil
from pathlib import Path

from cubake.build.built import BuiltImage
from cubake.errors import FailedError
from cubake.sources.archives import Archives
from cubake.sources.tree import File, select
from cubake.spec.manifest import PREFIX
from cubake.store import Store

WHEEL_FOLDER = "share/wheels"


def export_wheels(built: BuiltImage, store: Store, folder: Path) -> list[Path]:
    written = []
    with Archives(store.folder("scratch")) as archives:
        for layer in (one for one in built.layers if one.role == "layer"):
            tree = archives.read(store.blob(layer.sha256), "layer.tar")
            for path, _ in select(tree, f"{PREFIX}/{WHEEL_FOLDER}/*.whl"):
                if isinstance(wheel := tree[path], File):
                    written.append(_copy(wheel, folder / posixpath.basename(path)))
    if not written:
        raise FailedError(
            f"{built.name} has the output `wheel`, and no layer keeps one in {WHEEL_FOLDER}.",
            fix="Have a recipe keep it there; for onnxruntime, set the option keep_wheel.",
        )
    return written


def _copy(wheel: File, path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".part")
    with wheel.open() as content, draft.open("wb") as copy:
        shutil.copyfileobj(content, copy)
    return draft.replace(path)
