"""Collects the source of `cubake.onboard`, for the three ways in which it reaches a board."""

import ast
import io
import tokenize
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


def board_modules(entry: str) -> dict[str, str]:
    """Gives the module `entry`, such as onboard.deploy.agent, and all that it imports, by path."""
    sources: dict[str, str] = {}
    pending = [entry]
    for name in pending:
        stem = name.replace(".", "/")
        path = f"{stem}/__init__.py" if (_PACKAGE / stem).is_dir() else f"{stem}.py"
        if not name or path in sources or not (_PACKAGE / path).is_file():
            continue
        sources[path] = (_PACKAGE / path).read_text(encoding="utf-8")
        package = path.rpartition("/")[0].replace("/", ".")
        pending += [name.rpartition(".")[0], *_relative_imports(sources[path], package)]
    return dict(sorted(sources.items()))


def without_comments(source: str) -> str:
    """Drops comments, docstrings and blank lines. `ast.unparse` would vary with the Python."""
    lines = source.split("\n")
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type == tokenize.COMMENT:
            row, column = token.start
            lines[row - 1] = lines[row - 1][:column].rstrip()
    kept = dict(enumerate(lines, 1))
    in_strings: set[int] = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Constant | ast.JoinedStr):
            in_strings.update(range(node.lineno + 1, (node.end_lineno or 0) + 1))
        if not isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            continue
        for docstring in filter(_is_docstring, node.body):
            for row in range(docstring.lineno, (docstring.end_lineno or 0) + 1):
                del kept[row]
            if len(node.body) == 1 and not isinstance(node, ast.Module):
                kept[docstring.lineno] = " " * docstring.col_offset + "pass"
    return "".join(f"{kept[row]}\n" for row in sorted(kept) if kept[row] or row in in_strings)


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _relative_imports(source: str, package: str) -> Iterator[str]:
    """Also yields names that are no modules, since an import does not tell which are."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.level:
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield module
            yield from (f"{module}.{alias.name}" for alias in node.names)
