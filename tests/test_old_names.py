"""Every import of cubake 0.1.0 still works. names-0.1.0.txt lists each module with its names."""

import ast
import importlib
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import cubake
from cubake._old_names import OLD_NAMES

TESTS = Path(__file__).parent
RELEASED = [line.split() for line in (TESTS / "names-0.1.0.txt").read_text().splitlines()]
SOURCE = Path(cubake.__file__).parent


def test_every_released_name_can_be_imported():
    lines = [
        f"from {module} import {', '.join(names)}" if names else f"import {module}"
        for module, *names in RELEASED
    ]
    assert len(lines) == 191
    # In a new interpreter, where no module has been imported under its new name first.
    done = subprocess.run([sys.executable, "-c", "\n".join(lines)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_an_old_name_is_the_very_thing_that_has_the_new_one():
    def look_up(path):
        module, _, name = path.partition(":")
        found = importlib.import_module(f"cubake.{module}")
        return getattr(found, name) if name else found

    assert [old for old, new in OLD_NAMES.items() if look_up(old) is not look_up(new)] == []


def test_a_star_import_has_the_old_names():
    names = {}
    exec("from cubake.spec.located import *", names)
    assert {"Table", "read_table"} <= set(names)


def test_our_own_code_uses_no_old_name():
    # An old name may also be asked of a module under its new path.
    old = {path.replace(":", ".") for path in OLD_NAMES}
    for path in OLD_NAMES:
        module, _, name = path.partition(":")
        if name and module in OLD_NAMES:
            old.add(f"{OLD_NAMES[module]}.{name}")
    old -= {path.replace(":", ".") for path in OLD_NAMES.values()}
    files = [*SOURCE.rglob("*.py"), *TESTS.rglob("*.py"), *TESTS.parent.glob("benchmarks/*.py")]
    used = {
        (path.name, imported)
        for path in files
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("cubake")
        for imported in (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
        if imported.removeprefix("cubake.") in old
    }
    assert used == set()


def test_each_public_type_name_has_one_meaning():
    modules = defaultdict(list)
    for path in SOURCE.rglob("*.py"):
        for node in ast.parse(path.read_bytes()).body:
            alias = node.targets[0] if isinstance(node, ast.Assign) else None
            name = node.name if isinstance(node, ast.ClassDef) else getattr(alias, "id", "")
            if re.match("[A-Z][a-z]", name):
                modules[name].append(str(path.relative_to(SOURCE)))
    assert {name: paths for name, paths in modules.items() if len(paths) > 1} == {}
