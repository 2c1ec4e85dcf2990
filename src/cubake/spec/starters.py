"""`cubake new`: a first recipe or image to edit. It never overwrites a file."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from cubake.errors import InputError, suggest
from cubake.spec.catalog import Catalog, CatalogKind
from cubake.spec.model import NAME_PATTERN
from cubake.spec.templates import Templates
from cubake.store import write_whole
from cubake.terminal import out

_BUILD_FILES = {"CMakeLists.txt": "cmake", "Makefile": "make", "makefile": "make"}
_STARTER_FILES = ("CMakeLists.txt", "main.cu")
_PROGRAM = r"\w[\w.+-]*"
_PROGRAM_IN = {
    "cmake": re.compile(rf"^\s*add_executable\s*\(\s*({_PROGRAM})\s", re.I | re.M),
    "make": re.compile(r"^(?!all\b|clean\b|install\b|test\b|check\b)(\w[\w+-]*)\s*:(?!:?=)", re.M),
}


def new_recipe(
    catalog: Catalog, name: str, *, source: Path | None, supplier: str, license: str
) -> None:
    """Without `source`, the folder NAME is taken, and a small program is put there if need be."""
    _require_free(catalog, "recipe", name)
    templates, files = _templates(catalog), {}
    folder = catalog.project / (source or name)
    if source or folder.exists():
        kind, build_text = _build_of(folder)
    else:
        for file in _STARTER_FILES:
            files[folder / file] = templates.render(f"new/source/{file}.j2", {"name": name})
        kind, build_text = "cmake", files[folder / "CMakeLists.txt"]
    program = kind in _PROGRAM_IN and _PROGRAM_IN[kind].search(build_text)
    facts = {
        "name": name,
        "source": _as_source(catalog, folder),
        "kind": kind,
        "build_text": re.sub(r"#.*", "", build_text),
        "program": program[1] if program else name,
        "supplier": _literal(supplier),
        "license": _literal(license),
    }
    files[catalog.project / f"recipes/{name}.yaml"] = templates.render("new/recipe.yaml.j2", facts)
    _write(catalog, files)
    out.print(f"Read the recipe over. Then: cubake new image NAME --board BOARD --layer {name}")


def new_image(catalog: Catalog, name: str, *, board: str, layers: Sequence[str]) -> None:
    _require_free(catalog, "image", name)
    for layer in layers:
        catalog.file("recipe", layer)
    if board not in (boards := catalog.files("board")):
        raise InputError(f"There is no board named '{board}'.", fix=suggest(board, boards))
    facts = {"name": name, "board": catalog.board(board), "layers": list(layers)}
    text = _templates(catalog).render("new/image.yaml.j2", facts)
    _write(catalog, {catalog.project / f"images/{name}/image.yaml": text})
    out.print(f"Next: cubake build {name}")


def _require_free(catalog: Catalog, kind: CatalogKind, name: str) -> None:
    if not re.fullmatch(NAME_PATTERN, name):
        raise InputError(
            f"{name!r} cannot be the name of a {kind}.",
            fix="Use lower-case letters and digits, joined by - . or _",
        )
    if taken := catalog.files(kind).get(name):
        raise InputError(
            f"There is a {kind} named '{name}' already.",
            where=str(taken),
            fix="Choose another name. To change one that ships, copy it into your project.",
        )


def _build_of(folder: Path) -> tuple[str, str]:
    """The kind of build, and the text of the file that describes it."""
    for name, kind in _BUILD_FILES.items():
        if (folder / name).is_file():
            return kind, (folder / name).read_text(encoding="utf-8-sig", errors="replace")
    if folder.is_dir() and any(folder.glob("*.cu")):
        return "script", ""
    raise InputError(
        "This is no folder with a CMakeLists.txt, a Makefile or a .cu file.",
        where=str(folder),
        fix="Name the top folder of a CUDA project with --source.",
    )


def _as_source(catalog: Catalog, folder: Path) -> str:
    """A link in the project to a tree elsewhere counts as inside it."""
    inside = folder.parent.resolve() / folder.name
    project = catalog.project.resolve()
    if folder.name == ".." or project not in inside.parents:
        raise InputError(
            "A recipe's source must be a folder inside the project.",
            where=str(folder),
            fix="Run cubake in the folder above it, or put a symbolic link to it here.",
        )
    relative = inside.relative_to(project).as_posix()
    if other := catalog.find(f"recipes/{relative}"):
        raise InputError(
            f"A recipe would take {other} for {relative}.", fix="Give your folder another name."
        )
    return _literal(relative)


def _literal(text: str) -> str:
    """A recipe's values are templates, in which this gives `text` back."""
    return text.replace("{", "{{ '{' }}") if re.search(r"\{[{%]", text) else text


def _scalar(text: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z][\w./+-]*( [\w./+-]+)*", text) and text != "null"
    if is_plain:
        return text
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in quoted)


def _templates(catalog: Catalog) -> Templates:
    def mentions(text: str, pattern: str) -> bool:
        return bool(re.search(pattern, text, re.IGNORECASE))

    return Templates(catalog, yaml=_scalar, mentions=mentions)


def _write(catalog: Catalog, files: dict[Path, str]) -> None:
    for path, text in files.items():
        write_whole(path, text)
        out.print(f"Wrote {path.relative_to(catalog.project)}")
