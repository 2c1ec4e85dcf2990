import pytest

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
