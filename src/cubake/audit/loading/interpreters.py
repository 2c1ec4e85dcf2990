"""Finds the Python interpreters of a target, and the one that would import a given file."""

import re

from cubake.inventory.model import Inventory

_INTERPRETER = re.compile(r"(?:python|libpython)(3\.\d+t?)(?:\.so[\d.]*)?")
_SITE = re.compile(r"(?:^|/)python(3\.\d+t?)/(?:site|dist)-packages/")
_TAGGED_MODULE = re.compile(r"([^.]+)\.cpython-3(\d+t?)[dm]*-[\w-]+\.so")


def pythons_in(inventory: Inventory) -> set[str]:
    names = (entry.name for entry, _ in inventory.binaries)
    return {found[1] for found in map(_INTERPRETER.fullmatch, names) if found}


def python_of_folder(path: str) -> str:
    """The version in a path such as lib/python3.12/site-packages, or nothing."""
    found = _SITE.search(path)
    return found[1] if found else ""


def python_of_module(name: str) -> str:
    """The only version that finds a module with this file name, or nothing if all do."""
    found = _TAGGED_MODULE.fullmatch(name)
    return f"3.{found[2]}" if found else ""
