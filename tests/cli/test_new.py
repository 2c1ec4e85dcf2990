import pytest

from cubake.layers.kinds import load_stack


def recipe_in_image(cubake, project, name):
    assert cubake("new", "image", "mine", "--layer", name).code == 0
    return load_stack(project.catalog, "mine").layers[-1].recipe


@pytest.mark.parametrize(
    ("file", "text", "kind", "kept", "needs"),
    [
        ("CMakeLists.txt", "# cudnn\nADD_EXECUTABLE( burn a.cu)", "cmake", "build/burn", ()),
        ("CMakeLists.txt", "link(CUDA::cudart_static)", "cmake", "build/tool", ()),
        ("Makefile", "X:=1\nall: b\nb: a.cu\n\tcc -lcublas", "make", "src/b", ("cuda-runtime",)),
        ("a.cu", "", "script", "build/tool", ()),
    ],
)
def test_the_recipe_follows_the_project(cubake, project, file, text, kind, kept, needs):
    project.write(f"我的 {{{{ code: #1/{file}", text)
    assert cubake("new", "recipe", "tool", "--source", "我的 {{ code: #1").code == 0
    recipe = recipe_in_image(cubake, project, "tool")
    assert (recipe.build.kind, recipe.files.keep[0].pattern, recipe.needs) == (kind, kept, needs)
    assert (recipe.sources[0].path, recipe.build.gpu) == ("我的 {{ code: #1", "110")
    assert bool(recipe.claims.vendored) == (not needs)


@pytest.mark.parametrize(
    "text", ["no", "null", "a: b # c", '"x"\nlicense: y', "{{ 1 }}{% z", "\x85"]
)
def test_an_argument_stays_text(cubake, project, text):
    assert cubake("new", "recipe", "tool", "--supplier", text).code == 0
    recipe = recipe_in_image(cubake, project, "tool")
    assert (recipe.supplier, recipe.license) == (text, "NOASSERTION")


def test_a_board_that_needs_the_compat_driver_gets_it_in_a_bundle(cubake, project):
    assert cubake("new", "image", "car", "--board", "drive-thor").code == 0
    stack = load_stack(project.catalog, "car")
    assert ("cuda-compat" in [one.name for one in stack.layers], stack.image.outputs) == (
        True,
        ("bundle",),
    )


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("recipe own", "already"),
        ("recipe llama-cpp", "already"),
        ("recipe ../a", "cannot be the name"),
        ("recipe a --source absent", "no folder with a CMakeLists.txt"),
        ("recipe a --source ../outside", "inside the project"),
        ("image thor", "already"),
        ("image a --board thorr", "Did you mean 'thor'"),
        ("image a --layer cudn", "Did you mean 'cudnn'"),
    ],
)
def test_a_refusal_writes_nothing(cubake, project, words, said):
    own = project.write("recipes/own.yaml", "mine")
    project.write("../outside/a.cu", "")
    result = cubake("new", *words.split())
    assert (result.code, said in result.err) == (2, True), result.err
    assert [path for path in project.root.rglob("*") if path.is_file()] == [own]
    assert own.read_text() == "mine"
