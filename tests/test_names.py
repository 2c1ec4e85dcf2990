"""Names and sizes in the source."""

import ast
import re
from collections import defaultdict
from pathlib import Path

import cubake

SOURCE = Path(cubake.__file__).parent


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
    named = set(re.findall(r"`([\w/.]+)`", (root / "docs/architecture.md").read_text()))
    packages = {path.stem for path in SOURCE.glob("[!_]*") if path.name != "py.typed"}
    assert packages - named == set()
    paths = {name for name in named if name.endswith((".py", "/")) and not name.startswith("opt/")}
    assert {
        one for one in paths if not (SOURCE / one).exists() and not (root / one).exists()
    } == set()
