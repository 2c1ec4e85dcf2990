"""An address without its prefix is not taken for a folder."""

import pytest

from cubake.layers.shared.places import open_place


@pytest.mark.parametrize(
    "name", ["localhost/acme/cache", "registry.invalid/acme", "127.0.0.1:9/acme", "me@box:cache"]
)
def test_push_asks_whether_an_address_is_a_folder(cubake, project, name):
    result = cubake("cache", "push", "mine", "--to", name)
    assert (result.code, list(project.root.iterdir())) == (2, [])
    assert f"oci:{name}" in result.err and f"./{name}" in result.err


@pytest.mark.parametrize(
    "name",
    ["cache", "my.cache", "team/cache", "./localhost/a", "../a.b/c", ".cache/a", "is.here/a"],
)
def test_a_path_is_a_folder(project, store, name):
    (project.root / "is.here").mkdir()
    assert open_place(name, project.root, store).name == str(project.root / name)
