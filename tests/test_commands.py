import subprocess
import sys

import yaml


def test_list_has_shipped_and_own_things(cubake, project):
    project.recipe("mine")
    result = cubake("list")
    names = {line.split()[0] for line in result.out.splitlines()}
    assert {"thor-onnx", "drive-thor", "llama-cpp", "mine"} <= names


def test_show_gives_each_thing_of_that_name_resolved(cubake, project):
    image, board = yaml.safe_load_all(cubake("show", "thor").out)
    assert image["layers"][0]["recipe"] == "cuda-runtime"
    assert image["layers"][-1]["gpu"] == "sm_110a"
    assert board["compute_capability"] == "11.0"


def test_show_resolves_a_recipe_for_a_board(cubake, project):
    recipe = yaml.safe_load(cubake("show", "recipe/llama-cpp", "--board", "gb10").out)
    assert recipe["build"]["gpu"] == "121a"


def test_bad_input_is_a_few_lines_and_code_2(cubake, project):
    result = cubake("build", "thor-onx")
    assert result.code == 2
    assert result.err == "error: There is no image named 'thor-onx'.\nDid you mean 'thor-onnx'?\n"


def test_debug_shows_the_traceback(project, store):
    command = [sys.executable, "-m", "cubake", "show", "nothing", "--debug"]
    assert "Traceback" in subprocess.run(command, capture_output=True, text=True).stderr


def test_a_stale_dockerfile_fails_the_check_until_it_is_rendered(cubake, project):
    project.image("mine", "[cuda-probe]")
    assert cubake("render", "mine").code == 0
    project.image("mine", "[cuda-probe]", board="gb10")
    stale = cubake("render", "mine", "--check")
    assert stale.code == 1
    assert '+    CUBAKE_GPU="121"' in stale.err
    assert (cubake("render", "mine").code, cubake("render", "mine", "--check").code) == (0, 0)


def test_checking_what_was_never_built_says_so(cubake, project):
    result = cubake("check", "gb10")
    assert (result.code, "cubake build gb10" in result.err) == (2, True)
