"""The generated files in the repository match what they are generated from."""

import jsonschema
import pytest
import yaml

from cubake.image.build import ImageBuild
from cubake.layers.kinds import load_stack
from cubake.lock.ancestors import shared_lock
from cubake.lock.lockfile import DEBIAN_LOCK, DebianLock, image_lock_path, read_lock
from cubake.lock.requirements import debian_sets_of
from cubake.spec.catalog import Catalog, shipped_root
from cubake.spec.schemas import as_text, schemas
from cubake.workspace import Workspace

ROOT = shipped_root()
CATALOG = Catalog(ROOT)
IMAGES = list(CATALOG.files("image"))


@pytest.mark.parametrize("image", IMAGES)
def test_it_renders_and_only_the_examples_are_committed(image, cubake, project):
    """If an example is stale, run `./nox -s lock`."""
    is_example = image in ("thor", "thor-full")
    assert (ROOT / f"images/{image}/Dockerfile").exists() == is_example
    if not is_example:
        assert cubake("render", image).code == 0
        assert "\nFROM " in (project.root / f"images/{image}/Dockerfile").read_text()
    assert cubake("render", image, "--check").code == 0


@pytest.mark.parametrize("image", [image for image in IMAGES if image.startswith("gb10")])
def test_a_twin_differs_only_in_its_board_and_has_no_lock(image):
    twin, parent = CATALOG.image(image), CATALOG.image(image.replace("gb10", "thor"))
    own = {"name", "extends", "description", "board"}
    assert (twin.extends, twin.board) == (parent.name, "gb10")
    assert twin.model_dump(exclude=own) == parent.model_dump(exclude=own)
    if (ROOT / image_lock_path(parent.name)).exists():
        assert not (ROOT / image_lock_path(image)).exists()


@pytest.mark.parametrize("image", IMAGES)
def test_the_lock_is_current(image, store):
    """If not, run `./nox -s lock`."""
    build = ImageBuild(Workspace(CATALOG, store), image, locked=True, offline=True)
    if (ROOT / image_lock_path(image)).exists() or shared_lock(CATALOG, build.stack):
        assert all(build.locker.current().debian.values())
    else:
        # Its first build writes the lock. Only an image that needs GitHub or NGC may do without.
        assert any(source.git for layer in build.stack.recipes for source in layer.recipe.sources)


def test_the_debian_lock_has_no_unused_set():
    used = {one.name for image in IMAGES for one in debian_sets_of(load_stack(CATALOG, image))}
    assert set(read_lock(DebianLock, ROOT / DEBIAN_LOCK).sets) == used


@pytest.mark.parametrize("kind", ["board", "recipe", "image"])
def test_the_schema_is_current_and_accepts_what_ships(kind):
    schema = schemas()[kind]
    assert (ROOT / f"schemas/{kind}.json").read_text() == as_text(schema)
    for path in CATALOG.files(kind).values():
        jsonschema.validate(yaml.safe_load(path.read_text()), schema)


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("image", "{board: thor, layers: [], bord: gb10}"),
        ("image", "{board: thor}"),
        ("board", "{cpu: {arch: riscv}}"),
        ("recipe", "{description: a, version: 1, supplier: a, license: a, build: {kind: bazel}}"),
    ],
)
def test_the_schema_rejects_a_fault(kind, text):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(text), schemas()[kind])
