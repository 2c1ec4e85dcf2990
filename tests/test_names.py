"""Names and sizes in the source."""

import ast
import re
import tomllib
from collections import defaultdict
from functools import cache
from pathlib import Path

import pytest

import cubake

SOURCE = Path(cubake.__file__).parent
SETTINGS = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
PACKAGES_WITH_A_FACE = SETTINGS["tool"]["mypy"]["overrides"][0]["module"]
SLOW_TO_IMPORT = {"cubake.sbom.formats.bsi", "cubake.sbom.formats.spdx"}


def test_each_public_type_name_has_one_meaning():
    modules = defaultdict(list)
    for path in SOURCE.rglob("*.py"):
        for node in ast.parse(path.read_bytes()).body:
            alias = node.targets[0] if isinstance(node, ast.Assign) else None
            name = node.name if isinstance(node, ast.ClassDef) else getattr(alias, "id", "")
            if re.match("[A-Z][a-z]", name):
                modules[name].append(str(path.relative_to(SOURCE)))
    assert {name: paths for name, paths in modules.items() if len(paths) > 1} == {}


def test_each_command_fits_a_screen():
    lengths = {
        f"{path.name}: {node.name}": node.end_lineno - node.lineno + 1
        for path in (SOURCE / "commands").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.FunctionDef)
    }
    assert "publish.py: publish" in lengths
    assert {name: lines for name, lines in lengths.items() if lines > 40} == {}


def test_the_architecture_page_names_every_package_and_only_paths_that_exist():
    root = Path(__file__).parents[1]
    text = (root / "docs/architecture.md").read_text() + (root / "CONTRIBUTING.md").read_text()
    named = set(re.findall(r"`([\w/.]+)`", text))
    packages = {path.stem for path in SOURCE.glob("[!_]*") if path.name != "py.typed"}
    assert packages - named == set()
    paths = {name for name in named if name.endswith((".py", "/")) and not name.startswith("opt/")}
    assert {
        one for one in paths if not (SOURCE / one).exists() and not (root / one).exists()
    } == set()


@cache
def imports_in(path):
    nodes = ast.walk(ast.parse(path.read_bytes()))
    lines = [node for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    return [(line.module, alias.name) for line in lines for alias in line.names]


@pytest.mark.parametrize("package", PACKAGES_WITH_A_FACE)
def test_other_packages_import_the_face_and_need_all_of_it(package):
    folder = SOURCE / package.removeprefix("cubake.")
    outside = [path for path in SOURCE.rglob("*.py") if not path.is_relative_to(folder)]
    imported = {pair for path in outside for pair in imports_in(path)}
    behind = {module for module, _ in imported if module.startswith(f"{package}.")}
    assert behind - SLOW_TO_IMPORT == set()
    offered = {name for _, name in imports_in(folder / "__init__.py")}
    assert offered == {name for module, name in imported if module == package}
