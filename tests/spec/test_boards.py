"""One image for several boards."""

import pytest

from cubake.errors import InputError
from cubake.layers.kinds import load_stack
from cubake.stage.stages import compile_stage


def stack_of(project, boards, layers="[cuda-probe]", more=""):
    project.write("images/mine/image.yaml", f"boards: {boards}\nlayers: {layers}\n{more}")
    return load_stack(project.catalog, "mine")


def compile_words(stack):
    return [word for words in compile_stage(stack, stack.layers[-1]).commands for word in words]


def test_it_is_built_for_what_all_have(project):
    stack = stack_of(project, "[thor-jp7.2, orin, gb10]", "[llama-cpp]")
    shared = stack.board
    assert (shared.cpu.march, shared.os.glibc, shared.driver.cuda) == (
        "armv8.2-a+fp16+dotprod",
        "2.35",
        "12.6",
    )
    assert stack.boards == tuple(map(project.catalog.board, ("thor-jp7.2", "orin", "gb10")))
    words = compile_words(stack)
    assert "-DCMAKE_CUDA_ARCHITECTURES=110a-real;87-real;121a-real" in words
    assert "-DGGML_CPU_ARM_ARCH=armv8.2-a+fp16+dotprod" in words
    assert not any(word.startswith("NVCC_APPEND_FLAGS") for word in words)


@pytest.mark.parametrize(
    ("first", "second", "shared"),
    [
        ("armv8.4-a+sve+fp16", "armv8-a+fp16+nocrypto", "armv8-a+fp16+nocrypto"),
        ("x86-64-v4", "x86-64-v3", "x86-64-v3"),
        ("armv9-a", "armv8.6-a", None),
        ("znver3", "znver4", None),
    ],
)
def test_the_shared_march(project, first, second, shared):
    for name, march in (("a", first), ("b", second)):
        project.write(f"boards/{name}.yaml", f"extends: thor\ncpu: {{march: {march}}}")
    if shared:
        assert project.catalog.shared_board(["a", "b"]).cpu.march == shared
    else:
        with pytest.raises(InputError, match=r"cpu\.march"):
            project.catalog.shared_board(["a", "b"])


def test_a_script_for_one_gpu_compiles_for_each_and_apart_in_ccache(project):
    words = compile_words(stack_of(project, "[thor, gb10, thor-jp7.2]"))
    assert "NVCC_APPEND_FLAGS=-gencode=arch=compute_121,code=sm_121" in words
    assert {"CCACHE_NAMESPACE=121", "CUBAKE_GPUS=110 121"} <= set(words)


def test_boards_of_one_gpu_compile_as_one_does(project):
    stacks = [stack_of(project, boards) for boards in ("[thor]", "[thor, thor-jp7.2]")]
    assert (
        stacks[0].layers == stacks[1].layers == load_stack(project.catalog, "thor-onnx").layers[-1:]
    )


def test_a_wheel_of_the_image_is_for_each_gpu(project):
    [layer] = stack_of(project, "[thor, gb10]", "[]", "python: {build: [kernels]}").recipes[-1:]
    assert layer.recipe.build.gpus == ("110", "121")
    assert layer.python.recipe.env["TORCH_CUDA_ARCH_LIST"] == "11.0;12.1"


def test_a_check_that_differs_is_kept_for_each_board(project):
    checks = stack_of(project, "[thor, gb10]", "[cuda-jit]").layers[-1].recipe.checks
    assert sorted((check.name, check.run[2], check.boards) for check in checks) == [
        ("compiles-and-links.gb10", "121a", ()),
        ("compiles-and-links.thor", "110a", ()),
        ("kernel-runs-on-gpu.gb10", "121a", ("gb10",)),
        ("kernel-runs-on-gpu.thor", "110a", ("thor",)),
    ]


def test_thors_work_around_holds_wherever_thor_is_among_them(project):
    recipe = stack_of(project, "[gb10, thor]", "[colibri]").layers[-1].recipe
    assert recipe.env["COLI_CUDA_TC_GEMM"] == "0"


def test_either_key_replaces_those_of_an_extended_image(project):
    project.write("images/both/image.yaml", "extends: thor-onnx\nboards: [gb10, thor]")
    project.write("images/single/image.yaml", "extends: both\nboard: thor")
    names = [project.catalog.image(name).board_names for name in ("both", "single")]
    assert names == [("gb10", "thor"), ("thor",)]


def test_a_new_app_keeps_the_boards_of_its_parent(project, cubake):
    stack_of(project, "[thor, gb10]")
    project.write("requirements.txt", "")
    assert cubake("new", "image", "app", "--extends", "mine", "--no-resolve").code == 0
    assert project.catalog.image("app").board_names == ("thor", "gb10")


@pytest.mark.parametrize(
    ("boards", "layers", "words"),
    [
        ("[thor, hopper]", "[]", "image.yaml:1: thor and hopper cannot share a build. They differ"),
        ("[thor, hopper]", "[]", "cpu.arch (aarch64 against x86_64)"),
        ("[hopper, windows]", "[]", "os.family (linux against windows)"),
        ("[thor, orin]", "[cuda-compat]", "compat.package (standard against orin), and so does"),
        ("[thor, gb10]", "[onnxruntime-cross]", "compute_capability (11.0 against 12.1)"),
        ("[thor, gb01]", "[]", "Did you mean 'gb10'"),
        ("[thor, thor]", "[]", "thor is listed twice"),
        ("thor", "[]", "expected a list"),
        ("[Thor]", "[]", "Bad value for boards"),
        ("[]", "[]", "'board' is missing"),
        ("[thor, gb10]\nboard: orin", "[]", "not both"),
    ],
)
def test_what_is_refused(project, boards, layers, words):
    with pytest.raises(InputError) as refusal:
        stack_of(project, boards, layers)
    assert words in str(refusal.value)
