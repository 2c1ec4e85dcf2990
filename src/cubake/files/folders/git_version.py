"""Makes up for the repository, where a package takes its version and its files from git.

A stage gets no .git folder. setuptools-scm and hatch-vcs then read what an sdist would hold.
"""

import re
from contextlib import suppress
from pathlib import Path

from packaging.version import InvalidVersion, Version

from cubake import process
from cubake.files.folders.ignore_files import checkout_of
from cubake.files.tree import File, FileTree

_ASKS_GIT = re.compile(rb"setuptools[-_]scm|use_scm_version|hatch-vcs")
_NAME = re.compile(rb"""(?:^\[project\]$.*?^|setup\(.*?\b)name ?= ?["']([\w.-]+)""", re.M | re.S)


def as_in_an_sdist(root: Path, tree: FileTree) -> FileTree:
    """Gives the files to add. A package that says what to do without git gets none."""
    text = _settings(tree)
    if "PKG-INFO" in tree or not _ASKS_GIT.search(text) or re.search(rb"fallback.version", text):
        return {}
    if not checkout_of(root) or not (version := _version(root)):
        return {}
    name = _NAME.search(text)
    metadata = f"Metadata-Version: 2.1\nName: {name[1].decode() if name else root.name}\n"
    return {"PKG-INFO": File.of(f"{metadata}Version: {version}\n".encode())} | file_list(tree)


def file_list(tree: FileTree) -> FileTree:
    """Gives a file that lists all others, if the package would ask git for them."""
    if not _ASKS_GIT.search(_settings(tree)):
        return {}
    return {"MANIFEST.in": File.of(b"global-include *\n" + _content(tree, "MANIFEST.in"))}


def _settings(tree: FileTree) -> bytes:
    texts = (_content(tree, name) for name in ("pyproject.toml", "setup.py"))
    return b"\n".join(texts).replace(b"\r", b"")


def _content(tree: FileTree, name: str) -> bytes:
    file = tree.get(name)
    return file.read() if isinstance(file, File) else b""


def _version(root: Path) -> str:
    """As setuptools-scm counts by default: the tag, or a development release of the next one."""

    def git(*arguments: str) -> str:
        return process.run(["git", *arguments], cwd=root).stdout.strip()

    described = git("describe", "--tags", "--long", "--abbrev=9", "--match=*[0-9]*")
    if found := re.fullmatch(r"(?:[\w-]+-)?(v?\d.*)-(\d+)-(g\w+)", described):
        with suppress(InvalidVersion):
            tag = str(Version(found[1]))
            following = re.sub(r"\d+$", lambda last: str(int(last[0]) + 1), tag)
            return tag if found[2] == "0" else str(Version(f"{following}.dev{found[2]}+{found[3]}"))
    commit = git("rev-parse", "--short=9", "--verify", "HEAD")
    is_untagged = commit and not described
    return f"0.1.dev{git('rev-list', '--count', 'HEAD')}+g{commit}" if is_untagged else ""
