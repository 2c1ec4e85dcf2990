"""The three recipes that each bring a ggml of their own, in one image, on stand-in sources."""

import subprocess

import pytest

from cubake.image.services import services_of
from cubake.layers.kinds import load_stack
from cubake.spec.catalog import shipped_root

IMAGE = "test-ggml"
# The same soname in both, as with a `ref` of llama.cpp from before ggml 1.0.
SHARED_GGML = """
    add_library(ggml SHARED ggml.c)
    set_target_properties(ggml PROPERTIES VERSION 0.1 SOVERSION 0)
    add_library(ggml-cpu MODULE ggml.c)
    set_target_properties(ggml-cpu PROPERTIES LIBRARY_OUTPUT_DIRECTORY bin)
    """
LINKED_IN = "add_library(ggml SHARED ggml.c)\nadd_library(ggml-cpu OBJECT ggml.c)\n"
LINKED_IN += "set_target_properties(ggml PROPERTIES OUTPUT_NAME stable-diffusion)\n"
IN_BIN = "set(CMAKE_LIBRARY_OUTPUT_DIRECTORY bin)\n"
STAND_INS = {
    "llama-cpp": (("llama-server", "llama-bench"), IN_BIN + SHARED_GGML),
    "whisper-cpp": (("whisper-server", "whisper-cli"), SHARED_GGML),
    "stable-diffusion-cpp": (("sd-server", "sd-cli"), IN_BIN + LINKED_IN),
}


@pytest.mark.docker
@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_each_program_loads_its_own_ggml(cubake, project, shared_cache, monkeypatch):
    monkeypatch.setenv("CUBAKE_CACHE", str(shared_cache))
    for recipe, (programs, libraries) in STAND_INS.items():
        lines = ["cmake_minimum_required(VERSION 3.25)", "project(stand-in C)", libraries]
        lines += ["set(CMAKE_RUNTIME_OUTPUT_DIRECTORY bin)", "link_libraries(ggml)"]
        lines += [f"add_executable({program} main.c)" for program in programs]
        lines += [f"add_dependencies({programs[0]} ggml-cpu)"]
        project.write(f"{recipe}/CMakeLists.txt", "\n".join(lines))
        project.write(f"{recipe}/ggml.c", f'const char *whose(void) {{ return "{recipe}"; }}')
        main = "#include <stdio.h>\nconst char *whose(void);\nint main() { puts(whose()); }"
        project.write(f"{recipe}/main.c", main)
        for text in ("LICENSE", "ggml/LICENSE"):
            project.write(f"{recipe}/{text}", "MIT License\n")
    project.image(IMAGE, [{"recipe": name, "options": {"cuda": "no"}} for name in STAND_INS])
    lock = (shipped_root() / "images/thor-whisper/lock.yaml").read_text()
    project.write(f"images/{IMAGE}/lock.yaml", lock)
    try:
        result = cubake("build", IMAGE, *(f"--source={name}={name}" for name in STAND_INS))
        assert result.code == 0, result.out + result.err
        script = "; ".join(programs[0] for programs, _ in STAND_INS.values())
        command = ["docker", "run", "--rm", f"cubake/{IMAGE}", "sh", "-c", script]
        assert subprocess.check_output(command, text=True, timeout=120).split() == list(STAND_INS)
    finally:
        subprocess.run(["docker", "rmi", f"cubake/{IMAGE}"], capture_output=True)


@pytest.mark.parametrize("board", ["thor", "hopper"])
@pytest.mark.parametrize("recipe", ["whisper-cpp", "stable-diffusion-cpp"])
def test_a_server_with_no_flag_against_the_cpu_waits_for_the_probe(project, recipe, board):
    image = f"board: {board}\nlayers: [{recipe}]\noutputs: [bundle]\nservices: {{s: {{port: 1}}}}"
    project.write("images/a/image.yaml", image)
    stack = load_stack(project.catalog, "a")
    command = services_of(stack)["s"]["command"]
    assert (command[4], command[5].endswith("-server")) == ("cuda-probe", True)
    assert "cuda-probe" in [layer.name for layer in stack.layers]
