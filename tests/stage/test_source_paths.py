"""The output is that of a real nvcc, run as a stage runs it."""

import subprocess
from pathlib import Path

import pytest
from support.compilers import gcc_for, install_toolkit

from cubake.errors import FailedError
from cubake.stage.failure import explain
from cubake.stage.inputs import PlacedInput
from cubake.stage.source_paths import naming_users_files

WRONG = "__global__ void fill() {\n  absent = 1;\n}\n"


def shown(output, *sources):
    with pytest.raises(FailedError) as raised, naming_users_files(sources):
        raise explain("r", [f"#7 1.5 {line}" for line in output.splitlines()], Path("log"))
    return str(raised.value)


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("folder", "argument", "code", "expected"),
    [
        (".", "/stage/src/gpu code/k.cu", WRONG, "  my kernels/gpu code/k.cu(2): error"),
        ("gpu code", "./k.cu", WRONG, "  my kernels/gpu code/k.cu(2): error"),
        ("gpu code", "k.cu", '#include "absent.h"\n', "  my kernels/gpu code/k.cu:1:10: fatal"),
    ],
    ids=["as CMake names it", "in a folder further down", "from the preprocessor"],
)
def test_nvccs_error_names_the_users_file(project, folder, argument, code, expected):
    source = project.write("my kernels/gpu code/k.cu", code).parents[1]
    nvcc = [install_toolkit("13.2") / "bin/nvcc", "-ccbin", gcc_for("aarch64", "g++"), "-c"]
    command = [*nvcc, argument.replace("/stage/src", str(source))]
    done = subprocess.run(command, cwd=source / folder, capture_output=True, text=True, timeout=60)
    output = done.stderr.replace(str(source), "/stage/src")
    message = shown(output, PlacedInput.at(source))
    assert f"The first error:\n{expected}" in message and "/stage" not in message


def test_each_source_is_found_at_its_place(project):
    for name in ("app/cuda/CMakeLists.txt", "app/cuda/a.c", "lib/a.c", "one.cu", "other.cu"):
        project.write(name, "")
    sources = (
        PlacedInput.at(project.root / "app", subdir="cuda"),
        PlacedInput.at(project.root / "lib", to="third_party"),
        PlacedInput.at(project.root / "one.cu"),
    )
    for printed, own in {
        "CMake Error at CMakeLists.txt:3 (project):": "at app/cuda/CMakeLists.txt:3 ",
        "../src/a.c:1:1: error: x": " app/cuda/a.c:1:1",
        "/stage/src/third_party/a.c:1:1: error: x": " lib/a.c:1:1",
        "/stage/src/one.cu(1): error: x": " one.cu(1)",
    }.items():
        assert own in shown(printed, *sources)


@pytest.mark.parametrize(
    "name", ["/stage/src/made.c", "/usr/include/a.c", "../build/a.c", "twin.c", "\0.c"]
)
def test_a_file_that_is_not_clearly_the_users_keeps_its_name(project, name):
    for file in ("a.c", "x/twin.c", "y/twin.c"):
        project.write(f"app/{file}", "")
    line = f"{name}:1:1: error: x"
    assert f"\n  {line}" in shown(line, PlacedInput.at(project.root / "app"))
