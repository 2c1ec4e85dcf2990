"""Writes the known cures into an image.yaml, for `cubake lock --fix`."""

import stat
from collections.abc import Sequence
from itertools import groupby

from cubake.errors import InputError
from cubake.layers import load_stack
from cubake.lock import Diagnosis, ObstaclesError
from cubake.spec.image_edits import Addition, encoded_as, with_additions, yaml_value
from cubake.spec.reading.yaml_reader import read_text
from cubake.stage.buildkit import BuildKit
from cubake.store import write_whole
from cubake.terminal import out
from cubake.text import printable
from cubake.workspace import Workspace


def fix_image(workspace: Workspace, name: str, *, update: bool) -> None:
    """What has a cure is written even if something else has none."""
    path, project = workspace.catalog.file("image", name), workspace.project.resolve()
    text = read_text(path)
    buildkit = BuildKit(workspace.store)
    diagnosis = Diagnosis(
        workspace, path, text, lambda catalog: load_stack(catalog, name), buildkit, update=update
    )
    diagnosis.run()
    if diagnosis.additions:
        if not path.is_relative_to(project / "images"):
            raise InputError(
                f"{name} ships with cubake, and so is not changed.",
                fix=f"Write an image that has `extends: {name}`, and run this on your image.",
            )
        mode, fixed = stat.S_IMODE(path.stat().st_mode), with_additions(text, diagnosis.additions)
        write_whole(path.resolve(), encoded_as(path, fixed))
        path.chmod(mode)
        print_additions(diagnosis.additions)
        out.print(f"Wrote {path.relative_to(project)}")
    if diagnosis.incurable:
        raise ObstaclesError(diagnosis.incurable)


def print_additions(additions: Sequence[Addition]) -> None:
    for (path, comment), same in groupby(additions, lambda one: (one.path[:2], one.comment)):
        values = (": ".join([*one.path[2:], yaml_value(one.value)]) for one in same)
        out.print(printable(f"{'.'.join(path)}: {', '.join(values)}  # {comment}"))
