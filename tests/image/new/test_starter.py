"""`cubake new image --source`, with real uv against an index on loopback."""

import pytest
from support.project import wheel_of

from cubake.image.new.app import App
from cubake.image.new.starter import _on_shipped_image
from cubake.layers import load_stack
from cubake.spec.catalog import shipped_root
from cubake.spec.image_edits import Addition
from cubake.spec.policies.license_policy import load_policy

KNOWLEDGE = """
cures:
  - {packages: [engine], layers: [engine], reason: It has a recipe., source: x}
  - {packages: [stuck], otherwise: Take the CPU., reason: No build., source: x}
"""
PACKAGE = "[build-system]\nrequires = []\n[project]\nname = 'my-tool'\nversion = '1'\n"


@pytest.fixture
def index(server, project, monkeypatch, tmp_path):
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    project.write("mirrors.yaml", f"pypi: {server.url}/simple")
    project.write("knowledge/mine.yaml", KNOWLEDGE)
    pin = 'sources: [{pypi: "engine=={{ options.version }}"}]'
    project.recipe("engine", f'options: {{version: {{default: "2.0"}}}}\n{pin}')
    for name, version in ("engine", "1.0"), ("engine", "2.0"), ("engine", "3.0"), ("stuck", "1.0"):
        server.publish(*wheel_of(name, version))


@pytest.mark.parametrize(("asked", "options"), [("engine", {}), ("engine<2", {"version": "1.0"})])
def test_the_recipe_that_an_extra_needs_is_chosen(cubake, project, index, asked, options):
    extras = f"optional-dependencies = {{gpu = ['{asked}']}}"
    project.write("app/pyproject.toml", f"[project]\nname = 'app'\nversion = '1'\n{extras}")
    assert cubake("new", "image", "mine", "--source", "app", "--extra", "gpu").code == 0
    [layer] = project.catalog.image("mine").layers
    assert (layer.recipe, layer.options) == ("engine", options)
    assert "Resolving" not in cubake("lock", "mine").err


def test_a_failure_writes_nothing_and_its_advice_works(cubake, project, index):
    project.write("app/requirements.txt", "stuck\nengine")
    result = cubake("new", "image", "mine", "--source", "app")
    assert (result.code, (project.root / "images").exists()) == (2, False)
    assert "requirements.txt:1: stuck==1.0: No build." in result.err and "--cpu-only" in result.err
    assert "were not enough:\nlayers: engine" in result.out
    assert cubake("new", "image", "mine", "--source", "app", "--cpu-only", "stuck").code == 0


@pytest.mark.parametrize(
    ("board", "recipe", "image"),
    [
        ("thor", "torch", "thor-torch"),
        ("gb10", "onnxruntime", "gb10-onnx"),
        ("hopper", "torch", None),
        ("thor", "cuda-runtime", None),
    ],
)
def test_a_recipe_is_taken_by_the_image_that_ships_for_it(project, board, recipe, image):
    [addition] = _on_shipped_image(project.catalog, board, [Addition(("layers",), recipe)])
    assert (*addition.path, addition.value) == (("extends", image) if image else ("layers", recipe))


def test_the_group_for_developers_stays_out_unless_it_is_named(cubake, project, index):
    groups = "[dependency-groups]\ndev = ['stuck']\ngpu = ['engine']"
    tables = f"{groups}\n[tool.uv]\ndefault-groups = ['dev', 'gpu']"
    project.write("app/pyproject.toml", f"[project]\nname = 'app'\nversion = '1'\n{tables}")
    assert cubake("new", "image", "mine", "--source", "app").code == 0
    python = project.catalog.image("mine").python
    assert (python.default_groups, python.groups) == (False, ("gpu",))
    assert "No build." in cubake("new", "image", "all", "--source", "app", "--group", "dev").err


def test_a_package_may_set_a_variable_for_the_check(cubake, project, index):
    cure = "{packages: [engine], import_env: [JIT=0], reason: It is slow., source: x}"
    project.write("knowledge/mine.yaml", f"cures: [{cure}]")
    app_of(project, {"requirements.txt": "engine", "app.py": "import engine"})
    assert cubake("new", "image", "mine", "--source", "app").code == 0
    [check] = project.catalog.image("mine").checks
    assert check.run == ("env", "JIT=0", "python3", "-c", "import engine")


def bare_stack(cubake, project, files, *flags):
    app_of(project, files)
    assert cubake("new", "image", "mine", "--source", "app", "--no-resolve", *flags).code == 0
    return load_stack(project.catalog, "mine")


def test_the_python_may_be_named(cubake, project):
    stack = bare_stack(cubake, project, {"requirements.txt": ""}, "--python", "3.10")
    assert stack.python == "3.10"
    result = cubake("new", "image", "old", "--source", "app", "--python", "3.8")
    assert (result.code, "3.10, 3.11" in result.err) == (2, True)


def test_an_app_with_no_command_is_started_with_a_shell(cubake, project):
    stack = bare_stack(cubake, project, {"requirements.txt": "a"}, "--extends", "thor-onnx")
    assert not any(example.command for example in stack.examples)


@pytest.mark.parametrize(
    ("tables", "is_installed"),
    [
        ("[project.entry-points.host]\na = 'my_tool'", True),
        ("[project.entry-points.host]\na = 'my_tool'\n[tool.uv]", False),
        ("", False),
    ],
)
def test_entry_points_need_the_project_installed(cubake, project, tables, is_installed):
    files = {"pyproject.toml": f"[project]\nname = 'my-tool'\nversion = '1'\n{tables}"}
    stack = bare_stack(cubake, project, files | {"my_tool.py": ""})
    assert ("mine-project" in [layer.name for layer in stack.layers]) == is_installed
    assert bool(stack.image.checks) == is_installed


@pytest.mark.parametrize(
    ("path", "code", "apt"),
    [
        ("a/b.py", 'cmd = [\n    "ffmpeg",\n    "-nostdin"]', ["ffmpeg"]),
        ("main.py", "shutil.which('sox'); os.system(f'aplay -q {a}')", ["alsa-utils", "sox"]),
        ("main.py", "print('ffmpeg -i'); backend = 'sox'; options['ffmpeg'] = 1", []),
        ("a/tests/b.py", "run(['ffmpeg', '-i'])", []),
    ],
)
def test_a_program_that_its_code_starts_is_installed(cubake, project, path, code, apt):
    files = {"requirements.txt": "", "a/__init__.py": "", path: code}
    stack = bare_stack(cubake, project, files)
    assert [name for layer in stack.own for name in layer.debian_packages] == apt


def app_of(project, files):
    for name, text in files.items():
        project.write(f"app/{name}", text)
    return App(project.root / "app")


@pytest.mark.parametrize(
    ("files", "is_project", "has_requirements"),
    [
        ({"pyproject.toml": "[tool.ruff]"}, False, True),
        ({"pyproject.toml": PACKAGE}, True, True),
        ({"pyproject.toml": f"{PACKAGE}dependencies = ['a']"}, True, False),
        ({"pyproject.toml": f"{PACKAGE}dynamic = ['dependencies']"}, True, False),
        ({"setup.py": "setup(install_requires=lines)"}, True, False),
        ({"setup.py": "setup()"}, True, True),
    ],
)
def test_requirements_count_beside_a_project_with_none(
    project, files, is_project, has_requirements
):
    app = app_of(project, files | {"requirements.txt": "a"})
    assert (app.is_project, app.has_requirements) == (is_project, has_requirements)


@pytest.mark.parametrize(
    ("files", "command", "modules"),
    [
        (
            {
                "pyproject.toml": f"{PACKAGE}scripts = {{a = 't.a:f', my = 't.cli:f'}}",
                "src/t/__init__.py": "",
            },
            ["my"],
            ["t", "t.cli"],
        ),
        (
            {"pyproject.toml": f"{PACKAGE}scripts = {{a = 't:f', b = 't:g'}}", "my_tool.py": ""},
            [],
            ["my_tool"],
        ),
        (
            {"setup.py": "setup(entry_points={'console_scripts': ['go=t.cli:f']})"},
            ["go"],
            ["t.cli"],
        ),
        (
            {"requirements.txt": "", "app.py": "if __name__ == '__main__': go()"},
            ["python3", "app.py"],
            ["app"],
        ),
        (
            {"requirements.txt": "", "app.py": "from a.b import go\ngo()"},
            ["python3", "app.py"],
            ["a.b"],
        ),
    ],
)
def test_the_command_and_what_the_check_imports(project, files, command, modules):
    app = app_of(project, files)
    assert (app.command, app.modules) == (command, modules)


@pytest.mark.parametrize(
    ("text", "supplier", "license"),
    [
        (
            f"{PACKAGE}license = 'MIT OR Apache-2.0'\nauthors = [{{name = 'Ä B'}}]",
            "Ä B",
            "MIT OR Apache-2.0",
        ),
        (f"{PACKAGE}license = {{text = 'Ours'}}\nauthors = [{{email = 'a@example.org'}}]", "", ""),
        (f"{PACKAGE}classifiers = ['License :: OSI Approved :: MIT License']", "", "MIT"),
        (
            "[tool.poetry]\nname = 'a'\nversion = '1'\nlicense = 'MIT'\nauthors = ['A <a@b.org>']",
            "A",
            "MIT",
        ),
    ],
)
def test_supplier_and_licence_are_taken_only_as_stated(project, text, supplier, license):
    app = app_of(project, {"pyproject.toml": text})
    assert (app.supplier, app.license(load_policy(project.catalog).open_source)) == (
        supplier,
        license,
    )


def test_a_licence_that_only_its_text_names_is_recognised(project):
    text = (shipped_root() / "LICENSE").read_text()
    app = app_of(project, {"pyproject.toml": PACKAGE, "LICENSE": text})
    assert app.license(load_policy(project.catalog).open_source) == "Apache-2.0"
