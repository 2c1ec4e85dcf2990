"""What `cubake wheel` refuses before it needs an engine or a download."""

import codecs
from pathlib import Path

import pytest
from support.project import tar_of, zip_of

from cubake.sources.python.project import read_project
from cubake.spec.wheel import with_replacements

PYPROJECT = """[build-system]
requires = ["nanobind>=2"]
[project]
name = "My_Kernels"
version = "2.0"
requires-python = ">=3.12"
"""


@pytest.mark.parametrize(
    ("files", "flags", "message"),
    [
        ({"README": ""}, "", "There is no Python project here"),
        ({"python/setup.py": ""}, "", "Name the folder that has one: python."),
        ({"pyproject.toml": "[build-system\n"}, "", "This is not valid TOML"),
        ({"pyproject.toml": '[build-system]\nrequires = "a"'}, "", "is not a list"),
        ({"pyproject.toml": '[build-system]\nrequires = ["a b"]'}, "", "'a b' in `build-system"),
        ({"pyproject.toml": PYPROJECT}, "--python 3.11", "needs Python >=3.12"),
        ({"setup.py": ""}, "--python 3.9", "cannot be '3.9'"),
        ({"setup.py": ""}, "--python latest", "cannot be 'latest'"),
        ({"setup.py": ""}, "--env MAX_JOBS", "Write --env NAME=VALUE"),
        ({"setup.py": ""}, "--env A-B=1", "--env: 'A-B' cannot be used"),
        ({"setup.py": ""}, "--with a=1", "--with: 'a=1' cannot be used"),
        ({"setup.py": ""}, "--torch newest", "--torch"),
        ({"setup.py": ""}, "--memory-per-job much", "--memory-per-job: 'much'"),
        ({"setup.py": ""}, "--patch absent.diff", "There is no such patch"),
        ({"setup.py": ""}, "--lock absent.yaml", "There is no such lock"),
        ({"setup.py": ""}, "--update --offline", "Leave out --lock and --offline"),
        ({"setup.py": ""}, "--board windows", "for Linux only"),
        ({"setup.py": ""}, "-o source/setup.py", "This is not a folder"),
    ],
)
def test_it_is_named_and_nothing_is_written(cubake, project, files, flags, message):
    for name, text in files.items():
        project.write(f"source/{name}", text)
    outcome = cubake("wheel", "source", "--board", "gb10", *flags.split())
    assert (outcome.code, message in outcome.err) == (2, True), outcome.err
    assert not Path("dist").exists()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("flash-attn", "write pypi:NAME"),
        ("pypi:a b", "does not name a"),
        ("a.whl", "a wheel already"),
    ],
)
def test_a_source_that_is_none(cubake, project, source, message):
    project.write("a.whl", "")
    outcome = cubake("wheel", source, "--board", "gb10")
    assert (outcome.code, message in outcome.err) == (2, True), outcome.err


@pytest.mark.parametrize(
    ("name", "pack"), [("k.tar.gz", lambda f: tar_of(f, "gz")), ("k.zip", zip_of)]
)
def test_an_sdist_saved_on_windows_is_read(tmp_path, store, name, pack):
    text = codecs.BOM_UTF8 + PYPROJECT.replace("\n", "\r\n").encode()
    (tmp_path / name).write_bytes(pack({"k-2.0/pyproject.toml": text}))
    project = read_project(tmp_path / name, name, store)
    assert (project.name, project.version, project.subdir) == ("my-kernels", "2.0", "k-2.0")
    assert project.build_requires == ("nanobind>=2",)


def test_a_lone_setup_py_gets_setuptools(project, store):
    folder = project.write("a/setup.py", "").parent
    assert read_project(folder, "a", store).build_requires == ("setuptools>=40.8.0",)


def test_the_users_requirement_replaces_the_projects():
    joined = with_replacements(("Torch==2.4", "wheel"), ("torch==2.16.0", "numpy"))
    assert joined == ("wheel", "torch==2.16.0", "numpy")
