"""Writes a first recipe, and has what all of `cubake new` shares. It never overwrites a file."""

import json
import re
from pathlib import Path

from cubake.errors import InputError
from cubake.spec.catalog import Catalog, CatalogKind
from cubake.spec.layer import PYPROJECT
from cubake.spec.reading.model import NAME_PATTERN
from cubake.spec.reading.templates import Templates
from cubake.store import write_whole
from cubake.terminal import out

_BUILD_FILES = {"CMakeLists.txt": "cmake", "Makefile": "make", "makefile": "make"}
_STARTER_FILES = ("CMakeLists.txt", "main.cu")
_PYTHON_FILES = ("requirements.txt", PYPROJECT)
_PROGRAM = r"\w[\w.+-]*"
_PROGRAM_IN = {
    "cmake": re.compile(rf"^\s*add_executable\s*\(\s*({_PROGRAM})\s", re.I | re.M),
    "make": re.compile(r"^(?!all\b|clean\b|install\b|test\b|check\b)(\w[\w+-]*)\s*:(?!:?=)", re.M),
}


def new_recipe(
    catalog: Catalog, name: str, *, source: Path | None, supplier: str, license: str
) -> None:
    """Write recipes/NAME.yaml, guessing its content from the build files in `source`.

    Without `source`, the project's folder NAME is used. If that folder does not exist, it is
    created with a small CUDA program in it.
    """
    require_unused_name(catalog, "recipe", name)
    starter, files = templates(catalog), {}
    folder = catalog.project / (source or name)
    if source or folder.exists():
        kind, build_text = _detect_build(folder)
    else:
        for file in _STARTER_FILES:
            files[folder / file] = starter.render(f"new/source/{file}.j2", {"name": name})
        kind, build_text = "cmake", files[folder / "CMakeLists.txt"]
    program = kind in _PROGRAM_IN and _PROGRAM_IN[kind].search(build_text)
    facts = {
        "name": name,
        "source": _source_path(catalog, folder),
        "kind": kind,
        "build_text": re.sub(r"#.*", "", build_text),
        "program": program[1] if program else name,
        "supplier": _escape_template(supplier),
        "license": _escape_template(license),
    }
    files[catalog.project / f"recipes/{name}.yaml"] = starter.render("new/recipe.yaml.j2", facts)
    write_files(catalog, files)
    out.print(f"Check the recipe. Next: cubake new image NAME --board BOARD --layer {name}")


def require_unused_name(catalog: Catalog, kind: CatalogKind, name: str) -> None:
    if not re.fullmatch(NAME_PATTERN, name):
        raise InputError(
            f"{name!r} cannot be the name of a {kind}.",
            fix="Use lower-case letters and digits, joined by - . or _",
        )
    if taken := catalog.files(kind).get(name):
        raise InputError(
            f"There is a {kind} named '{name}' already.",
            where=str(taken),
            fix="Choose another name. To change one of cubake's own, copy it into your project.",
        )


def _detect_build(folder: Path) -> tuple[str, str]:
    """Return the folder's kind of build, and the text of its CMakeLists.txt or Makefile."""
    for name, kind in _BUILD_FILES.items():
        if (folder / name).is_file():
            return kind, (folder / name).read_text(encoding="utf-8-sig", errors="replace")
    if folder.is_dir() and any(folder.glob("*.cu")):
        return "script", ""
    if any((folder / name).is_file() for name in _PYTHON_FILES):
        raise InputError(
            "This is a Python project, which needs no recipe.",
            where=str(folder),
            fix="For an image, run `cubake new image NAME --source DIR`. For a wheel with CUDA "
            "code, run `cubake wheel DIR --board BOARD`.",
        )
    raise InputError(
        "There is no folder with a CMakeLists.txt, a Makefile or a .cu file at this path.",
        where=str(folder),
        fix="Name the top folder of a CUDA project with --source.",
    )


def inside_project(catalog: Catalog, folder: Path) -> str:
    """Return the folder's path relative to the project.

    A symbolic link in the project counts as inside it, even if it points elsewhere.
    """
    inside = folder.parent.resolve() / folder.name
    project = catalog.project.resolve()
    if folder.name == ".." or project not in inside.parents:
        raise InputError(
            "The source must be a folder inside the project.",
            where=str(folder),
            fix="Run cubake in the folder above it, or put a symbolic link to it here.",
        )
    return inside.relative_to(project).as_posix()


def _source_path(catalog: Catalog, folder: Path) -> str:
    relative = inside_project(catalog, folder)
    if other := catalog.find(f"recipes/{relative}"):
        raise InputError(
            f"In a recipe, the path {relative} would refer to {other} and not to your folder.",
            fix="Give your folder another name.",
        )
    return _escape_template(relative)


def _escape_template(text: str) -> str:
    """Escape `text` so that it is unchanged when the recipe is rendered as a template."""
    return text.replace("{", "{{ '{' }}") if re.search(r"\{[{%]", text) else text


def _yaml_scalar(text: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z][\w./+-]*( [\w./+-]+)*", text) and text != "null"
    if is_plain:
        return text
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in quoted)


def templates(catalog: Catalog) -> Templates:
    def mentions(text: str, pattern: str) -> bool:
        return bool(re.search(pattern, text, re.IGNORECASE))

    return Templates(catalog, yaml=_yaml_scalar, mentions=mentions)


def write_files(catalog: Catalog, files: dict[Path, str]) -> None:
    for path, text in files.items():
        write_whole(path, text)
        out.print(f"Wrote {path.relative_to(catalog.project)}")
