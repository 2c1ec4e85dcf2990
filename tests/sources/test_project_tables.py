"""What is read from a project's tables and its own lock. Nothing is resolved."""

import pytest

from cubake.errors import InputError
from cubake.sources import Platform, build_requires, read_own_lock, read_synced, requires_python
from cubake.spec.layer import ProjectChoice

MARKERS = Platform("aarch64", "3.12", "2.39").markers
SHA = "ab" * 20
HEAD = "[project]\nname = 'app'\nversion = '1'\n"
FLAVOURS = f"""{HEAD}dependencies = ["base", "mac ; sys_platform == 'darwin'"]
[project.optional-dependencies]
Data_Set = ["arrow", "App[video]"]
video = ["av ; platform_machine == 'aarch64'", "app[data-set]"]
[dependency-groups]
dev = [{{include-group = "lint"}}]
lint = ["ruff"]
cpu = ["torch"]
cuda = ["torch>=2"]
[tool.uv]
default-groups = ["dev", "cpu"]
conflicts = [[{{group = "cpu"}}, {{group = "cuda"}}]]
index = [
  {{name = "cpu", url = "https://example.org/cpu", explicit = true}},
  {{name = "cuda", url = "https://example.org/cuda/", explicit = true}},
]
[tool.uv.sources]
torch = [{{index = "cpu", group = "cpu"}}, {{index = "cuda", group = "cuda"}}]
av = {{index = "cuda", extra = "video"}}
base = {{index = "cpu", marker = "sys_platform == 'win32'"}}
"""
POETRY = """
[tool.poetry]
name = "app"
version = "1"
[tool.poetry.dependencies]
python = "^3.11"
numpy = [{version = "^1.26", python = "<3.12"}, {version = "~2.1", python = ">=3.12"}]
torch = {version = "*", source = "own"}
tool = {git = "https://example.org/tool.git", tag = "v1"}
cli = {version = "^0.3", optional = true, extras = ["rich"]}
[tool.poetry.extras]
cli = ["cli"]
[tool.poetry.group.dev.dependencies]
pytest = "*"
[[tool.poetry.source]]
name = "own"
url = "https://example.org/own"
priority = "explicit"
"""
POETRY_LOCK = f"""
package = [
  {{name = "numpy", version = "1.26.4"}},
  {{name = "numpy", version = "2.1.3"}},
  {{name = "Torch", version = "2.0", markers = "sys_platform == 'linux'"}},
  {{name = "torch", version = "2.2", markers = "sys_platform == 'darwin'"}},
  {{name = "tool", source = {{type = "git", reference = "v1", resolved_reference = "{SHA}"}}}},
]
metadata = {{content-hash = "0"}}
"""


def synced(project, folder="app", omitted=(), back_end=None, **chosen):
    choice = ProjectChoice(project.root / folder, "image.yaml:2", **chosen)
    return read_synced(choice, MARKERS, omitted, back_end)


def texts(read):
    return [line.text for line in read.lines]


def sourced(read):
    return {index.name: index.packages for index in read.indexes if index.packages}


@pytest.mark.parametrize(
    ("chosen", "lines", "indexes"),
    [
        ({}, "base ruff torch", {"cpu": ("torch",)}),
        ({"default_groups": False}, "base", {}),
        ({"groups": ("cuda",)}, "base torch>=2 ruff", {"cuda": ("torch",)}),
        ({"groups": ("cuda",), "omitted": ["https://example.org/cuda"]}, "base torch>=2 ruff", {}),
        ({"extras": ("data-set",), "default_groups": False}, "base arrow av", {"cuda": ("av",)}),
    ],
)
def test_extras_and_groups_choose_requirements_and_indexes(project, chosen, lines, indexes):
    project.write("app/pyproject.toml", FLAVOURS)
    read = synced(project, **chosen)
    assert (texts(read), sourced(read)) == (lines.split(), indexes)
    assert read.lines[0].where.endswith("app/pyproject.toml:4")


@pytest.mark.parametrize(
    ("text", "chosen", "words"),
    [
        (FLAVOURS, {"groups": ("cdua",)}, "pyproject.toml has no dependency group named 'cdua'"),
        (FLAVOURS, {"groups": ("cpu", "cuda")}, "the group cpu and the group cuda exclude"),
        (f"{HEAD}dependencies = 'six'", {}, "pyproject.toml: This file cannot be read"),
        (f"{HEAD}dependencies = ['a b']", {}, "pyproject.toml:4: 'a b' is not a requirement"),
        ("[dependency-groups]\na = [{include-group = 'a'}]", {}, "Cyclic"),
        (FLAVOURS.replace('name = "cpu"', 'name = "c"'), {}, "'cpu', which is not defined"),
        (POETRY.replace("^0.3", "newest"), {}, "pyproject.toml: This file cannot be read"),
    ],
)
def test_a_fault_is_named_with_its_file(project, text, chosen, words):
    project.write("app/pyproject.toml", text)
    with pytest.raises(InputError, match=words):
        synced(project, **chosen)


def test_a_member_takes_its_workspaces_sources_and_settings(project):
    project.write(
        "pyproject.toml",
        """
        [tool.uv]
        workspace = {members = ["packages/*"]}
        override-dependencies = ["numpy<2"]
        [tool.uv.sources]
        core = {workspace = true}
        loose = {path = "vendor/loose", package = false}
        tool = {git = "https://example.org/tool", tag = "v1", subdirectory = "py"}
        """,
    )
    project.write("packages/app/pyproject.toml", f"{HEAD}dependencies = ['core[all]>=1']")
    core = "[project]\nname = 'core'\noptional-dependencies = {all = ['loose', 'tool']}"
    project.write("packages/core/pyproject.toml", core)
    project.write(
        "vendor/loose/pyproject.toml", "[project]\nname = 'loose'\ndependencies = ['six']"
    )
    read = synced(project, "packages/app")
    assert texts(read) == [
        "six",
        "tool @ git+https://example.org/tool@v1#subdirectory=py",
        f"core[all] @ {(project.root / 'packages/core').as_uri()}",
    ]
    assert [line.text for line in read.overrides] == ["numpy<2"]
    assert {line.name for line in synced(project, ".").lines} == {"app", "core", "six", "tool"}


def test_only_the_back_end_knows_a_setup_py(project):
    project.write("app/setup.py", "raise SystemExit('never run here')")
    project.write("app/PKG-INFO", "Name: app\nRequires-Python: <3.13\n")
    metadata = "Name: app\nProvides-Extra: a\nRequires-Dist: six\nRequires-Dist: b; extra == 'a'"
    assert texts(synced(project, extras=("a",))) == []
    assert texts(synced(project, back_end=lambda _: metadata)) == ["six"]
    assert texts(synced(project, back_end=lambda _: metadata, extras=("a",))) == ["six", "b"]
    assert requires_python(project.root / "app")[0] == "<3.13"
    assert build_requires(project.root / "app") == ("setuptools>=40.8.0",)


def test_poetrys_tables_and_lock(project):
    project.write("app/pyproject.toml", POETRY)
    project.write("app/poetry.lock", POETRY_LOCK)
    read = synced(project)
    git = "tool @ git+https://example.org/tool.git@"
    assert texts(read) == ["numpy<2.2,>=2.1", "torch", f"{git}v1"]
    assert (sourced(read), requires_python(project.root / "app")[0]) == (
        {"own": ("torch",)},
        ">=3.11,<4.0",
    )
    more = texts(synced(project, extras=("cli",), groups=("dev",)))[3:]
    assert more == ["cli[rich]<0.4,>=0.3", "pytest"]
    lock = read_own_lock(read, MARKERS)
    assert lock.versions == {"numpy": "2.1.3", "torch": "2.0"}
    assert lock.pinned(read.lines[2]).text == git + SHA

    project.write("app/pyproject.toml", POETRY.replace("v1", "v2"))
    with pytest.raises(InputError, match=r"poetry.lock: .* does not match .*@v2, and it has v1"):
        read_own_lock(synced(project), MARKERS)


def test_poetry_2_adds_sources_to_the_standard_table(project):
    tables = POETRY[POETRY.index("[[tool.poetry.source]]") :]
    tables += "[tool.poetry]\npackage-mode = false\ndependencies = {torch = {source = 'own'}}"
    project.write("app/pyproject.toml", f"{HEAD}dependencies = ['torch>=2']\n{tables}")
    read = synced(project)
    assert (texts(read), sourced(read)) == (["torch>=2"], {"own": ("torch",)})


def test_a_requirement_that_poetry_rewords_keeps_its_line(project):
    text = f"{HEAD}dependencies = [\n'numpy>=2,<3']\n[tool.poetry]\npackage-mode = false"
    project.write("app/pyproject.toml", text)
    [line] = synced(project).lines
    assert line.where.endswith(f":{len(HEAD.splitlines()) + 2}")


def test_a_pylock_is_read_for_the_board_and_the_extras(project):
    project.write("app/pyproject.toml", FLAVOURS)
    packages = """
        lock-version = "1.0"
        packages = [
          {name = "base", version = "1", marker = "platform_machine == 'aarch64'"},
          {name = "base", version = "2", marker = "platform_machine == 'x86_64'"},
          {name = "av", version = "3", marker = "'video' in extras"},
        ]
        """
    project.write("app/pylock.toml", packages)
    assert read_own_lock(synced(project), MARKERS).versions == {"base": "1"}
    assert read_own_lock(synced(project, extras=("video",)), MARKERS).versions["av"] == "3"
    project.write("app/pylock.toml", packages.replace("base", "other"))
    with pytest.raises(InputError, match="asks for base, which it lacks"):
        read_own_lock(synced(project), MARKERS)
