"""Writes the image.yaml of `cubake new image`. For an app, it also writes the lock."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cubake.errors import InputError, suggest
from cubake.image.fixes import print_additions
from cubake.image.new.app import REQUIREMENTS, App
from cubake.image.new.served_model import served_model
from cubake.layers import load_stack
from cubake.lock import (
    Diagnosis,
    ImageLock,
    ObstaclesError,
    current_for,
    image_lock_path,
    lock_text,
)
from cubake.spec import starters
from cubake.spec.catalog import Catalog, shipped_root
from cubake.spec.image import PYTHONS
from cubake.spec.image_edits import Addition, with_additions
from cubake.stage.buildkit import BuildKit
from cubake.terminal import err, out
from cubake.text import printable
from cubake.workspace import Workspace

_MODEL_TEMPLATE = "new/model.yaml.j2"


@dataclass(frozen=True)
class NewImage:
    name: str
    board: str | None = None
    layers: Sequence[str] = ()
    source: Path | None = None
    extends: str | None = None
    extras: Sequence[str] = ()
    groups: Sequence[str] = ()
    cpu_only: Sequence[str] = ()
    python: str | None = None
    resolve: bool = True
    model: str | None = None

    @property
    def is_app(self) -> bool:
        """Then the app is in `source`, or else in the project's own folder."""
        lists = self.extras, self.groups, self.cpu_only
        return bool(self.source or self.python or any(lists) or (self.extends and not self.model))


def new_image(workspace: Workspace, asked: NewImage) -> None:
    catalog = workspace.catalog
    boards = _boards(catalog, asked)
    starters.require_unused_name(catalog, "image", asked.name)
    for layer in asked.layers:
        catalog.file("recipe", layer)
    facts = {"name": asked.name, "board": catalog.board(boards[0]), "layers": list(asked.layers)}
    facts["extends"] = asked.extends and catalog.image(asked.extends).name
    facts["further_boards"] = boards[1:]
    path = catalog.project / f"images/{asked.name}/image.yaml"
    draft = catalog.project.resolve() / path.relative_to(catalog.project)
    template = "new/image.yaml.j2"
    if asked.model:
        template = _MODEL_TEMPLATE
        facts["model"] = _model_facts(workspace, asked, draft, facts)
    elif asked.is_app:
        template = "new/app.yaml.j2"
        facts |= _app_facts(workspace, asked)
    text = starters.templates(catalog).render(template, facts)
    files = {path: text}
    if asked.is_app and asked.resolve:
        board = None if asked.extends else boards[0]
        additions, lock, facts["import_env"] = _cured(workspace, draft, text, board)
        text = with_additions(starters.templates(catalog).render(template, facts), additions)
        # The image comes last, so that a run that is cut short can be repeated.
        files = {catalog.project / image_lock_path(asked.name): lock_text(lock), path: text}
    starters.write_files(catalog, files)
    step = "build {}" if asked.resolve or not asked.is_app else "lock {} --fix"
    out.print(f"Next: cubake {step.format(asked.name)}")


def _boards(catalog: Catalog, asked: NewImage) -> Sequence[str]:
    if asked.extends and not asked.board:
        return catalog.image(asked.extends).board_names
    board = asked.board or "thor"
    if board not in (boards := catalog.files("board")):
        raise InputError(f"There is no board named '{board}'.", fix=suggest(board, boards))
    return [board]


def _model_facts(
    workspace: Workspace, asked: NewImage, draft: Path, facts: Mapping[str, object]
) -> dict[str, object]:
    assert asked.model
    if asked.is_app or not asked.resolve:
        raise InputError(
            "--model goes only with --extends, --layer and --board.",
            fix="For an app with a model, add `models` to the app's image.yaml.",
        )
    text = starters.templates(workspace.catalog).render(_MODEL_TEMPLATE, {**facts, "model": None})
    stack = load_stack(replace(workspace.catalog, draft=(draft, text)), asked.name)
    return served_model(asked.model, stack, workspace.mirrors)


def _app_facts(workspace: Workspace, asked: NewImage) -> dict[str, object]:
    catalog = workspace.catalog
    app = App(catalog.project / (asked.source or "."))
    is_top = app.folder.resolve() == catalog.project.resolve()
    source = "." if is_top else starters.inside_project(catalog, app.folder)
    if (asked.extras or asked.groups) and not app.is_project:
        raise InputError(
            f"The app has only a {REQUIREMENTS}, and so no extras or groups.",
            where=str(app.folder),
            fix="Leave out --extra and --group.",
        )
    if asked.python not in (None, *PYTHONS):
        raise InputError(
            printable(f"An image cannot have Python {asked.python}."),
            fix=f"Give --python one of {', '.join(PYTHONS)}.",
        )
    groups = app.groups_without_dev(asked.extras, asked.groups)
    return {
        "python": asked.python,
        "as_package": app.needs_installing,
        "without_dev": groups is not None,
        "apt": app.packages_started(workspace.knowledge.debian_programs),
        "import_env": (),
        "source": source,
        "is_project": app.is_project,
        # Then the check takes the installed package, and not its source in the working folder.
        "is_isolated": app.is_installed and app.command[:1] != ["python3"],
        "requirements": app.has_requirements and posixpath.normpath(f"{source}/{REQUIREMENTS}"),
        "lists": {
            "extras": asked.extras,
            "groups": groups or asked.groups,
            "cpu_only": asked.cpu_only,
        },
        "supplier": app.supplier,
        "license": app.license(workspace.license_policy.open_source),
        "command": app.command,
        "scripts": list(app.scripts),
        "modules": app.modules,
    }


def _cured(
    workspace: Workspace, path: Path, text: str, board: str | None
) -> tuple[list[Addition], ImageLock, list[str]]:
    """With `board`, the image may extend one of those that ship for it.

    Gives the fixes, the lock, and the variables for the check.
    """
    name = path.parent.name
    diagnosis = Diagnosis(
        workspace,
        path,
        text,
        lambda catalog: load_stack(catalog, name),
        BuildKit(workspace.store),
        lambda additions: _on_shipped_image(workspace.catalog, board, additions),
    )
    trial = diagnosis.run()
    if not trial or diagnosis.incurable:
        if diagnosis.additions:  # One of them may be the cause of what remains.
            out.print("These fixes were not enough:")
            print_additions(diagnosis.additions)
        raise ObstaclesError(
            [
                replace(one, where=one.where.replace(str(path), "image.yaml"))
                for one in diagnosis.incurable
            ],
            "Nothing was written. `cubake new image` takes --cpu-only NAME. For any other change, "
            f"add --no-resolve, edit the image.yaml, and run `cubake lock {name} --fix`.",
        )
    additions, lock = diagnosis.additions, trial.locks.image
    if lock.python_reason:
        reason = f"Because {lock.python_reason}."
        additions.append(Addition(("python", "version"), lock.python, reason, is_item=False))
        # The trial's image did not name its Python yet.
        draft = replace(workspace.catalog, draft=(path, with_additions(text, additions)))
        lock = current_for(load_stack(draft, name), lock.model_copy(update={"python_reason": ""}))
    for line in trial.said:
        err.print(line)
    print_additions(additions)
    return additions, lock, [one for cure, _ in trial.companions for one in cure.import_env]


def _on_shipped_image(
    catalog: Catalog, board: str | None, additions: list[Addition]
) -> list[Addition]:
    """Extending the image of a recipe, in place of listing the recipe, shares its layers."""
    for index, addition in enumerate(additions):
        if (
            board
            and addition.path == ("layers",)
            and (image := _smallest(catalog, board, addition.value))
        ):
            extends = Addition(("extends",), image, addition.comment, is_item=False)
            return [extends, *additions[:index], *additions[index + 1 :]]
    return list(additions)


def _smallest(catalog: Catalog, board: str, recipe: object) -> str | None:
    files = catalog.files("image")
    images = (
        catalog.image(name)
        for name in files
        if files[name].is_relative_to(shipped_root() / "images")
    )
    fitting = [
        image
        for image in images
        if image.board_names == (board,) and image.outputs == ("image",)
        if image.layers and image.layers[0].recipe == recipe and not image.layers[0].options
        # One with more than a probe beside the recipe is another program's image.
        if len(image.layers) <= 2
    ]
    return min(fitting, key=lambda image: len(image.layers)).name if fitting else None
