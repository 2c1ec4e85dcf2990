"""Finds a project's build of an image, and compares it with the project as it is now."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cubake.errors import InputError
from cubake.files.unpacking import Unpacker
from cubake.layers import (
    ADDED_LAYERS,
    WHEEL_LAYER,
    BuildOrigin,
    BuiltImage,
    ForeignBase,
    Step,
    Workshop,
    as_locked,
    changes_between,
    load_stack,
    manifest_in,
    steps_of,
)
from cubake.lock import LockedInputs, Locker, StaleLockError, base_facts_in
from cubake.sources import Fetcher, local_input
from cubake.spec.manifest import INTERPRETER, Input, RecipeManifest
from cubake.spec.mirrors import Mirrors
from cubake.spec.stack import Stack, following, on_python
from cubake.spec.stack_loader import on_base
from cubake.stage.buildkit import BuildKit
from cubake.stage.inputs import KeyDocument
from cubake.store import Store, sha256_of_json
from cubake.terminal import warn
from cubake.text import printable
from cubake.workspace import Workspace


@dataclass(frozen=True)
class ProjectBuild:
    built: BuiltImage
    stack: Stack
    """The image as the project has it now, with the --source options of that build."""
    changes: tuple[str, ...]
    """What has changed in the project since that build, a line for each layer."""

    @property
    def summary(self) -> str:
        lines = "".join(f"\n  {printable(change)}" for change in self.changes)
        return f"The project has changed since {self.built.name} was built:{lines}"

    def require_current(self) -> "ProjectBuild":
        if self.changes:
            raise InputError(self.summary, fix=f"Run `cubake build {self.built.name}`.")
        return self


def origin_of(workspace: Workspace, stack: Stack, steps: Sequence[Step]) -> BuildOrigin:
    spec = _spec(workspace, stack, steps)
    return BuildOrigin(
        project=str(workspace.project.resolve()),
        spec_sha256=sha256_of_json(spec),
        spec=spec,
        replacements={name: str(path) for name, path in stack.replacements.items()},
    )


def find_build(workspace: Workspace, name: str) -> ProjectBuild:
    """Finds the project's last build. Another folder's serves only if its spec is the same."""
    catalog = workspace.catalog
    built = BuiltImage.load(workspace.store, name, workspace.project)
    origin = built.origin
    if not origin or not origin.spec:
        stack = _on_its_base(workspace, load_stack(catalog, name), built)
        cause = "was pulled" if origin else "was built by an earlier cubake"
        warn(f"{name} {cause}, so some changes to the project since then cannot be seen.")
        return ProjectBuild(built, stack, tuple(_changes_in_layers(workspace, stack, built)))
    is_own = origin.project == str(workspace.project.resolve())
    replacements = {recipe: Path(path) for recipe, path in origin.replacements.items() if is_own}
    try:
        stack = load_stack(catalog, name, replacements)
    except InputError:
        # If this works, the image no longer has a recipe that --source replaced.
        stack = load_stack(catalog, name)
    stack = _on_its_base(workspace, stack, built)
    changes = _changes(workspace, stack, origin, built.locks)
    if changes and not is_own:
        raise InputError(
            f"The image '{name}' has not been built in this project. The build in the store is "
            f"of another image of that name, in {origin.project}.",
            fix=f"Run `cubake build {name}`.",
        )
    inputs = (file for layer in origin.spec["layers"].values() for file in layer.get("inputs", ()))
    versions = {file["name"]: file["version"] for file in inputs if file["kind"] == "wheel"}
    if interpreter := origin.spec["layers"].get(INTERPRETER):
        stack = on_python(catalog, stack, interpreter["manifest"]["version"].rpartition(".")[0])
    return ProjectBuild(built, following(catalog, stack, versions), tuple(changes))


def _on_its_base(workspace: Workspace, stack: Stack, built: BuiltImage) -> Stack:
    facts = base_facts_in(built.locks) if stack.base.recipe.image else None
    return on_base(workspace.catalog, stack, facts)


def locked_steps(
    workspace: Workspace, stack: Stack, used: dict[str, str] | None = None
) -> list[Step]:
    """Plans the steps from the locks as they are. Nothing is resolved, downloaded or copied.

    `used` are the lock files of an earlier build.
    """
    fetcher = Fetcher(workspace.with_mirrors(Mirrors()), offline=True)
    locks = Locker(workspace.catalog, stack, fetcher, BuildKit(workspace.store)).existing(used)
    foreign = ForeignBase.of(stack, locks, fetcher, remote_builder=False)
    return _steps(workspace, stack, locks, foreign)


def layer_keys(workspace: Workspace, name: str) -> list[KeyDocument]:
    """Lists each layer's key with the document that it is the sha256 of."""
    steps = locked_steps(workspace, load_stack(workspace.catalog, name))
    return [{"layer": step.name, "key": step.key, "document": step.document} for step in steps]


def _steps(
    workspace: Workspace, stack: Stack, locks: LockedInputs, foreign: ForeignBase | None
) -> list[Step]:
    # Any builder will do, since no key depends on it.
    buildkit = BuildKit(workspace.store)
    stack = as_locked(workspace.catalog, stack, locks)
    return steps_of(Workshop(workspace.catalog, stack, locks, "x86_64", buildkit, foreign))


def _spec(workspace: Workspace, stack: Stack, steps: Sequence[Step]) -> KeyDocument:
    return {
        "image": _settings(workspace, stack),
        "layers": {step.name: step.document for step in steps},
    }


def _settings(workspace: Workspace, stack: Stack) -> KeyDocument:
    """Lists what goes into the image's config, its notice and the record, beside the layers."""
    names = [layer.name for layer in (stack.base, *stack.layers)]
    recipes = [component.recipe for component in (stack.base, *stack.recipes)]
    in_notice = {"company"} if "image" in stack.image.outputs else set()
    return {
        **workspace.settings.model_dump(include=in_notice, exclude_none=True),
        **stack.image.model_dump(
            mode="json", include={"board", "boards", "version", "description"}
        ),
        **stack.image.model_dump(mode="json", include={"container"}, exclude_defaults=True),
        "outputs": list(stack.image.outputs),
        "layers": names,
        "env": {name: {} for name in names} | {recipe.name: dict(recipe.env) for recipe in recipes},
        "entrypoint": [word for recipe in recipes for word in recipe.entrypoint],
    }


def _changes(
    workspace: Workspace, stack: Stack, origin: BuildOrigin, used: dict[str, str]
) -> list[str]:
    old_layers = origin.spec["layers"]
    fields = changes_between(origin.spec["image"], _settings(workspace, stack))
    changes = [f"the image: {fields}"] if fields else []
    gone = {name for name, path in stack.replacements.items() if not path.exists()}
    for recipe in sorted(gone):
        warn(f"{recipe} was built from {origin.replacements[recipe]}, which is no longer there.")
    fetcher = Fetcher(workspace.with_mirrors(Mirrors()), offline=True)
    try:
        locks = Locker(workspace.catalog, stack, fetcher, BuildKit(workspace.store)).existing(used)
    except StaleLockError as stale:
        return [*changes, f"{stale.where}: {stale.what}"]
    if stack.base.name in gone and (image := stack.base.recipe.image):
        archive = Input.model_validate(old_layers[stack.base.name]["inputs"][0])
        foreign: ForeignBase | None = ForeignBase(stack, image, archive, fetcher, False)
    else:
        foreign = ForeignBase.of(stack, locks, fetcher, remote_builder=False)
    present = replace(
        stack, layers=tuple(layer for layer in stack.layers if layer.name not in gone)
    )
    steps = _steps(workspace, present, locks, foreign)
    if sha256_of_json(_spec(workspace, stack, steps)) == origin.spec_sha256:
        return []
    new_layers = {step.name: step.document for step in steps}
    for name in {**old_layers, **new_layers}:
        if name.split()[0] not in gone and old_layers.get(name) != new_layers.get(name):
            in_both = name in old_layers and name in new_layers
            state = "removed" if name in old_layers else "added"
            fields = changes_between(old_layers[name], new_layers[name]) if in_both else state
            changes.append(f"{name}: {fields}")
    return changes


def _changes_in_layers(workspace: Workspace, stack: Stack, built: BuiltImage) -> list[str]:
    """For a record with no spec, compares what the record and the layers' manifests show."""
    if changes := changes_in_outline(stack, built):
        return changes
    blobs = {
        layer.recipe: layer.sha256 for layer in built.layers if layer.role in ("base", "layer")
    }
    for component in (stack.base, *stack.recipes):
        manifest = _stored_manifest(blobs.get(component.name), component.name, workspace.store)
        if not manifest:
            continue
        if manifest.options != component.options:
            changes.append(f"{component.name} has other options")
        hashes: dict[str, set[str]] = {}
        for source in manifest.sources:
            hashes.setdefault(source.name, set()).add(source.sha256)
        for written in filter(None, (source.path for source in component.recipe.sources)):
            local = local_input(workspace.catalog.beside(component.file, written))
            if local.name in hashes and local.sha256 not in hashes[local.name]:
                changes.append(f"{component.name}: the source {written}")
    return changes


def changes_in_outline(stack: Stack, built: BuiltImage) -> list[str]:
    image = stack.image
    recipes = [] if stack.base.recipe.ships_nothing else [stack.base.name]
    recipes += [layer.name for layer in stack.layers]
    names = dict.fromkeys(
        layer.recipe for layer in built.layers if layer.recipe not in ADDED_LAYERS
    )
    made = [name for name in names if name in recipes or not name.startswith(WHEEL_LAYER)]
    now = (image.board_names, image.version, image.outputs, recipes)
    same = now == (built.boards, built.version, built.outputs, made)
    return [] if same else [f"{built.name} has another board, version, outputs or layers"]


def _stored_manifest(layer: str | None, recipe: str, store: Store) -> RecipeManifest | None:
    if not layer:
        return None
    with Unpacker(store.folder("scratch")) as unpacker:
        try:
            tree = unpacker.read(store.blob(layer), "layer.tar")
        except InputError:
            store.verify([layer])  # Says that the cache is damaged, and asks for a build.
            raise
        return manifest_in(tree, recipe)
