import pytest

from cubake import errors
from cubake.errors import closest, suggest

NAMES = ["board", "layers", "services", "pypi", "thor", "thor-full", "thor-vllm", "llama-cpp"]


@pytest.mark.parametrize(
    ("word", "meant"),
    [
        ("layer", "layers"),
        ("borad", "board"),
        ("pipy", "pypi"),
        ("THOR", "thor"),
        ("llama_cpp", "llama-cpp"),
        ("llama", "llama-cpp"),
        *((word, None) for word in ("devices", "volumes", "ports", "labels", "thor-cv", "thor-tf")),
    ],
)
def test_a_name_is_suggested_only_if_it_is_close(word, meant):
    assert closest(word, NAMES) == meant


def test_otherwise_the_names_are_listed_unless_they_are_very_many():
    assert suggest("ports", ["layers", "board"]) == "Choose from: board, layers."
    assert "None of the 300 names" in suggest("ports", map(str, range(300)))


def test_an_address_that_only_begins_like_a_secret_is_left_as_it_is(monkeypatch):
    monkeypatch.setattr(errors, "_concealed", {})
    folder = "https://wheels.example.com/artifactory/api/pypi/vision-team/releases/"
    errors.conceal("WHEELS", f"{folder}s3cret token")
    public = f"{folder}public/app-1.0-py3-none-any.whl"
    assert errors.concealed(public) == public
    assert errors.concealed(f"{folder}s3cret%20token/a.whl") == "${WHEELS}/a.whl"
