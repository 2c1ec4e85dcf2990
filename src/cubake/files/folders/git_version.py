"""Makes up for the repository, where a package takes its version and its files from git.

A stage gets no .git folder. Back ends then read the version from the file that `git archive` fills
in, and apply their own scheme to it.
"""

import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from cubake import process
from cubake.files.folders.ignore_files import checkout_of
from cubake.files.tree import File, FileTree

ARCHIVAL = ".git_archival.txt"
_ASKS_GIT = re.compile(rb"setuptools[-_]scm|use_scm_version|hatch-vcs")
_ALL_FILES = b"global-include *\n"


def described(git: Callable[..., str]) -> str:
    """Gives TAG-DISTANCE-gCOMMIT, or nothing if there is no commit. `git` runs the program."""
    found = git("describe", "--tags", "--long", "--always", "--abbrev=40", "--match=*[0-9]*")
    found = found.strip()
    if not found or "-" in found:
        return found
    # With no tag, setuptools-scm counts from 0.0.
    return f"0.0-{git('rev-list', '--count', 'HEAD').strip()}-g{found}"


def described_folder(root: Path) -> str:
    if not checkout_of(root):
        return ""
    return described(lambda *arguments: process.run(["git", *arguments], cwd=root).stdout)


def in_place_of_git(tree: FileTree, describe: str) -> FileTree:
    """Gives the files to add to a package's folder. `describe` may be a bare commit, or empty."""
    added: FileTree = {}
    if describe:
        name = f"describe-name: {describe}\n" if "-" in describe else ""
        added[ARCHIVAL] = File.of(f"node: {describe.rpartition('-g')[2]}\n{name}".encode())
    if _ASKS_GIT.search(_settings(tree)):
        own = _content(tree, "MANIFEST.in").removeprefix(_ALL_FILES)
        added["MANIFEST.in"] = File.of(_ALL_FILES + own)
    return added


def for_checkout(root: Path, tree: FileTree) -> FileTree:
    """The same for today's commit. A package that says what to do without git gets no file."""
    text = _settings(tree)
    if "PKG-INFO" in tree or not _ASKS_GIT.search(text) or re.search(rb"fallback.version", text):
        return {}
    describe = described_folder(root)
    if not describe:
        return {}
    return in_place_of_git(tree, "" if _asks_only_for_files(tree) else describe)


def _asks_only_for_files(tree: FileTree) -> bool:
    """Then a new commit need not make its layer again."""
    with suppress(ValueError, TypeError):
        tables = tomllib.loads(_content(tree, "pyproject.toml").decode("utf-8-sig"))
        asks = re.search(rb"tool\.setuptools_scm|use_scm_version|hatch-vcs", _settings(tree))
        return "version" in tables.get("project", ()) and not asks
    return False


def _settings(tree: FileTree) -> bytes:
    return b"\n".join(_content(tree, name) for name in ("pyproject.toml", "setup.py"))


def _content(tree: FileTree, name: str) -> bytes:
    file = tree.get(name)
    return file.read() if isinstance(file, File) else b""
