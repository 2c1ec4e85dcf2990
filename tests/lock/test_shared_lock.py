"""An image that asks for the same inputs as the one that it extends uses that image's lock."""

import pytest
from support.project import wheel_of

from cubake.lock.lockfile import ImageLock, image_lock_path, read_lock
from cubake.spec.catalog import shipped_root


@pytest.fixture
def index(cubake, server, project, monkeypatch):
    monkeypatch.setenv("UV_NO_CACHE", "1")
    project.write("mirrors.yaml", f"pypi: {server.url}/simple")
    server.publish(*wheel_of("blas", "1.0"))
    server.publish(*wheel_of("extra", "1.0"))
    # A base with no packages to resolve, so that --update asks only this index.
    project.write("boards/other.yaml", "extends: windows")
    project.recipe("app", "os: windows\nsources: [{pypi: blas}]")
    parent = "board: windows\nbase: windows\nlayers: [app]\noutputs: [zip]"
    project.write("images/parent/image.yaml", parent)
    project.write("images/twin/image.yaml", "extends: parent\nboard: other")
    assert cubake("lock", "parent").code == 0
    return server


def locked(project):
    """The wheels in each of the project's locks."""
    return {
        path.parent.name: [
            f"{file.name} {file.version}" for file in read_lock(ImageLock, path).files
        ]
        for path in project.root.glob(image_lock_path("*"))
    }


def test_the_parents_lock_is_used_and_updated(cubake, project, index):
    index.publish(*wheel_of("blas", "2.0"))
    assert (cubake("fetch", "twin", "--locked").code, cubake("lock", "twin").code) == (0, 0)
    assert locked(project) == {"parent": ["blas 1.0"]}
    assert cubake("lock", "twin", "--update").code == 0
    assert locked(project) == {"parent": ["blas 2.0"]}


def test_an_outdated_lock_is_renewed_for_both(cubake, project, index):
    project.recipe("app", "os: windows\nsources: [{pypi: extra}]")
    assert "parent/lock.yaml: The lock does not match" in cubake("fetch", "twin", "--locked").err
    assert cubake("lock", "twin").code == 0
    assert locked(project) == {"parent": ["extra 1.0"]}


def test_an_images_own_lock_wins(cubake, project, index):
    project.write("images/twin/lock.yaml", (project.root / "images/parent/lock.yaml").read_text())
    index.publish(*wheel_of("blas", "2.0"))
    assert cubake("lock", "twin", "--update").code == 0
    assert locked(project) == {"parent": ["blas 1.0"], "twin": ["blas 2.0"]}


def test_an_image_that_asks_for_more_starts_from_the_shared_lock(cubake, project, index):
    index.publish(*wheel_of("blas", "2.0"))
    project.recipe("more", "os: windows\nsources: [{pypi: extra}]")
    project.write("images/mine/image.yaml", "extends: twin\nlayers: [more]")
    assert cubake("lock", "mine").code == 0
    assert locked(project) == {"parent": ["blas 1.0"], "mine": ["blas 1.0", "extra 1.0"]}


def test_a_shipped_lock_is_used_but_never_stood_in_for(cubake, project, index):
    (project.root / "images/parent/lock.yaml").unlink()
    assert cubake("lock", "gb10-torch").code == 0
    assert locked(project) == {}
    project.recipe("torch", "sources: [{pypi: blas}]")
    assert cubake("lock", "gb10-torch").code == 0
    assert locked(project) == {"gb10-torch": ["blas 1.0"]}


def test_a_users_image_gets_a_copy_of_a_shipped_lock(cubake, project, index):
    project.write("images/mine/image.yaml", "extends: thor-onnx\ncontainer: {workdir: /app}")
    assert "mine/lock.yaml: The lock is not there" in cubake("fetch", "mine", "--locked").err
    index.requests.clear()
    assert (cubake("lock", "mine").code, index.requests) == (0, [])
    shipped = shipped_root() / image_lock_path("thor-onnx")
    assert (project.root / image_lock_path("mine")).read_text() == shipped.read_text()
