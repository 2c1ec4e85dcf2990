import pytest

from cubake.errors import InputError
from cubake.layers.kinds import load_stack


def stack_of(project, layers, board="thor"):
    project.image("mine", layers, board)
    return load_stack(project.catalog, "mine")


def test_needs_go_below_and_once(project):
    layers = stack_of(project, "[onnxruntime, llama-cpp]").layers
    expected = ["cuda-runtime", "cuda-math", "cudnn", "onnxruntime", "llama-cpp"]
    assert [layer.name for layer in layers] == expected


@pytest.mark.parametrize(
    ("board", "gpu"),
    [("thor", "110a"), ("gb10", "121a"), ("drive-thor", "110a"), ("hopper", "90a"), ("orin", "87")],
)
def test_the_board_sets_the_gpu(project, board, gpu):
    assert stack_of(project, "[llama-cpp]", board).layers[-1].recipe.build.gpu == gpu


def test_a_flag_switches_a_variant_off(project):
    [llama] = stack_of(project, "[{recipe: llama-cpp, options: {cuda: no}}]").layers
    assert llama.options["cuda"] is False
    assert "GGML_CUDA" not in llama.recipe.build.defines
    assert not llama.recipe.claims.gpu_code


def test_the_toolchain_has_a_version_of_its_own(project):
    stack = stack_of(project, "[llama-cpp, {recipe: cuda-toolchain, options: {version: 13.0.2}}]")
    assert stack.toolchains["cuda-toolchain"].recipe.version == "13.0.2"
    assert (stack.layers[0].name, stack.layers[0].recipe.version) == ("cuda-runtime", "13.2.2")
    assert "cuda-toolchain" not in [one.name for one in stack.layers]


def test_a_list_option_is_spliced_in(project):
    text = "board: thor\nbase: {recipe: debian, options: {packages: [curl, jq]}}\nlayers: []\n"
    project.write("images/mine/image.yaml", text)
    assert load_stack(project.catalog, "mine").base.system.packages[-2:] == ("curl", "jq")


def test_an_options_value_is_never_a_template_and_nor_is_a_script(project):
    project.recipe(
        "r",
        """
        options: {word: {default: a}}
        env: {WORD: "<{{ options.word }}>"}
        build: {kind: script, toolchain: cuda-toolchain, script: "echo {{ options.word }}"}
        files: {keep: [{from: a, to: b}]}
        """,
    )
    [layer] = stack_of(project, "[{recipe: r, options: {word: '{{ 6 * 7 }}'}}]").layers
    assert layer.recipe.env == {"WORD": "<{{ 6 * 7 }}>"}
    assert layer.recipe.build.script == "echo {{ options.word }}"


def test_a_users_recipe_replaces_the_shipped_one(project):
    project.recipe("cudnn")
    assert [layer.name for layer in stack_of(project, "[cudnn]").layers] == ["cudnn"]


@pytest.mark.parametrize(
    ("layers", "words"),
    [
        ("[onxruntime]", "Did you mean 'onnxruntime'?"),
        ("[{recipe: llama-cpp, options: {cdua: no}}]", "Did you mean 'cuda'?"),
        ("[{recipe: llama-cpp, options: {cuda: maybe}}]", "Write true or false"),
        ("[cudnn, cudnn]", "listed twice"),
        ("[]\nbase: cudnn", "is a layer, and a base belongs here"),
    ],
)
def test_a_fault_in_the_image_names_its_line(project, layers, words):
    with pytest.raises(InputError) as error:
        stack_of(project, layers)
    assert error.value.where.endswith(f"image.yaml:{1 + len(layers.splitlines())}")
    assert words in str(error.value)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("needs:\n  - cuda-runtime\n  - cudn\n", 7, "Did you mean 'cudnn'?"),
        ("needs: [r]\n", 5, "cycle: r -> r"),
        ("options: {a: {default: b, required_with: c}}\n", 5, "has no option 'c'"),
        ("sources:\n  - pipy: numpy\n", 6, "Did you mean 'pypi'?"),
        ("sources:\n  - url: https://example.org/a\n", 6, "`url` and `sha256` go together"),
        ("sources:\n  - path: ../secret\n", 6, "without '..'"),
        ("variants:\n  - when: 'false'\n    neds: [a]\n", 7, "Did you mean 'needs'?"),
        ("variants:\n  - when: options.absent\n", 6, "no value named 'absent'"),
        ('env: {A: "{{ board.gpu }}"}\n', 5, "no value named 'gpu'"),
        ('env: {A: "{{ board.__class__.__mro__ }}"}\n', 5, "unsafe"),
        ('env: {A: "x\\nRUN y"}\n', 5, "one line of text"),
        ("build: {kind: cmake}\n", 1, "needs `build.toolchain`"),
    ],
)
def test_a_fault_in_a_recipe_names_its_line(project, text, line, words):
    path = project.recipe("r", text)
    with pytest.raises(InputError) as error:
        stack_of(project, "[r]")
    assert error.value.where == f"{path}:{line}"
    assert words in str(error.value)


def test_a_longer_cycle_is_spelt_out(project):
    for name, need in ("ab", "bc", "cb"):
        project.recipe(name, f"needs: [{need}]")
    with pytest.raises(InputError, match=r"c.yaml:5: .*b -> c -> b"):
        stack_of(project, "[a]")


def test_a_base_provides_what_is_not_listed_or_linked_against(project):
    def names(layers):
        project.write("images/mine/image.yaml", f"board: gb10\nbase: ngc-pytorch\nlayers: {layers}")
        return [layer.name for layer in load_stack(project.catalog, "mine").layers]

    assert names("[onnxruntime]") == ["onnxruntime"]
    assert names("[onnxruntime, cuda-math]") == ["cuda-math", "onnxruntime"]
    assert names("[llama-cpp]") == ["cuda-runtime", "llama-cpp"]


def test_compiling_in_a_base_with_no_compiler_names_the_other_way(project):
    with pytest.raises(InputError, match=r"(?s)debian has no compiler.*from_source"):
        stack_of(project, "[{recipe: onnxruntime, options: {from_source: true, ref: v1.32.0}}]")


@pytest.mark.parametrize(
    ("board", "package", "linked", "forced"),
    [
        ("drive-thor", "cuda-compat-orin", False, True),
        ("orin", "cuda-compat-orin", False, False),
        ("thor", "cuda_compat-linux-sbsa", True, False),
        ("gb10", "cuda_compat-linux-sbsa", True, False),
        ("hopper", "cuda-compat-impl", True, False),
    ],
)
def test_each_board_gets_its_compat_package(project, board, package, linked, forced):
    recipe = stack_of(project, "[cuda-compat]", board).layers[0].recipe
    assert package in (recipe.sources[0].url or recipe.sources[0].conda)
    assert (bool(recipe.image_links), "CUBAKE_COMPAT" in recipe.env) == (linked, forced)
    assert recipe.license == f"LicenseRef-NVIDIA-{'CUDA-EULA' if 'orin' in package else 'Driver'}"
