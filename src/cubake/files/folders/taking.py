"""Reads a folder as a tree of files. Every folder that is taken from a user goes through here."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from cubake.files.folders import credentials, git_version, ignore_files, own_output
from cubake.files.folders.ignore_files import DOCKERIGNORE, GITIGNORE, DockerIgnore, GitIgnores
from cubake.files.tree import File, FileTree, Link
from cubake.terminal import err, warn
from cubake.text import listed, printable

_NOT_SOURCE = {".git", "__pycache__"}
_ENVIRONMENTS = {".venv", ".nox", ".tox"}
_CREDENTIALS = "as private keys or credentials"
_OUTPUT = "as cubake's own files"
_PACKAGE_FILES = {"pyproject.toml", "setup.py"}
_READ_BY_PACKAGING = re.compile(r"pyproject\.toml|setup\.(py|cfg)|(README|LICEN.E|COPYING).*")


@dataclass(frozen=True)
class TakenFolder:
    root: Path
    tree: FileTree
    left_out: dict[str, list[str]]
    """The paths that a user may not expect to be missing, by the reason."""
    unmatched: tuple[str, ...]
    """The patterns of `exclude` that left nothing out."""

    def report(self) -> None:
        for reason, paths in sorted(self.left_out.items()):
            is_secret = reason == _CREDENTIALS
            names = listed(sorted(paths), 30 if is_secret else 8)
            line = f"Left out of {self.root.name}/, {reason}: {names}"
            err.print(printable(f"{line}. To ship one, name it by itself." if is_secret else line))
        for pattern in self.unmatched:
            warn(printable(f"`exclude` has '{pattern}', which matches nothing in {self.root}."))


def take_folder(root: Path, exclude: Sequence[str] = (), *, as_is: bool = False) -> TakenFolder:
    """`as_is` is for files that are copied, rather than built into a package."""
    rules = _Rules(root, exclude, as_is=as_is)
    tree = _read(rules.root, rules.wanted)
    for name in list(tree):
        if credentials.holds_credential(rules.root / name):
            rules.left_out.setdefault(_CREDENTIALS, []).append(name)
            del tree[name]
    if not as_is:
        tree |= git_version.for_checkout(rules.root, tree)
    return TakenFolder(rules.root, tree, rules.left_out, tuple(rules.unmatched))


def folder_tree(root: Path, *, checked_out: bool = False) -> FileTree:
    """A folder that was just `checked_out` holds only the files of a commit, so all are taken."""
    return _read(root, lambda _, names: names) if checked_out else take_folder(root).tree


def deciding_files(root: Path, exclude: Sequence[str] = ()) -> list[Path]:
    """All files whose content can change what is taken."""
    rules = _Rules(root, exclude, as_is=False)
    ignores = (folder / DOCKERIGNORE for folder in (*rules.above, rules.root))
    taken = (rules.root / name for name in _read(rules.root, rules.wanted))
    return [*filter(Path.is_file, ignores), *taken]


class _Rules:
    def __init__(self, root: Path, exclude: Sequence[str], *, as_is: bool) -> None:
        self.root = root = Path(os.path.abspath(root))  # noqa: PTH100 (links are not resolved)
        project = next(filter(own_output.is_project, (root, *root.parents)), None)
        steps = root.relative_to(project).parts if project else ()
        self.above = list(reversed(root.parents[: len(steps)]))
        self.left_out: dict[str, list[str]] = {}
        self._project = project
        self._wants_output = own_output.is_output_folder(root, project)
        self._is_package = any((root / name).is_file() for name in _PACKAGE_FILES)
        self._as_is = as_is
        self._git = GitIgnores(root, self.above)
        contexts = [top for top in (*self.above, root) if (top / DOCKERIGNORE).is_file()]
        self._docker = [DockerIgnore(context, root) for context in contexts]
        # Somebody else's .dockerignore is for their image, and may list what their build needs.
        self._tracked = ignore_files.tracked_in(root) if contexts and not project else set()
        self._exclude = ignore_files.git_patterns(exclude)
        self._from_project = "".join(f"{step}/" for step in steps)
        if steps and self._exclude.match_file(self._from_project):
            self._from_project = ""  # `app` under `from: app` means app/app.
        self.unmatched = {
            pattern: ignore_files.git_patterns([pattern])
            for pattern in exclude
            if not pattern.startswith("!")
        }

    def wanted(self, folder: Path, names: set[str]) -> set[str]:
        self._git.enter(folder, names)
        wanted = {name for name in names if self._is_wanted(folder / name)}
        if self._wants_output:
            return wanted
        # A folder of wheels is named for its wheels.
        with_wheels = folder != self.root or folder == self._project or self._is_package
        written = own_output.written_in(folder, wanted, with_wheels=with_wheels)
        for name in written:
            self._leave_out(folder / name, _OUTPUT)
        return wanted - written

    def _is_wanted(self, path: Path) -> bool:
        # `exclude` comes first, so that a pattern counts as used even if another rule agrees.
        if self._is_excluded(path):
            return self._leave_out(path, "by `exclude`")
        if path.name in _NOT_SOURCE | _ENVIRONMENTS or self._git.by_git(path):
            return False
        if not self._wants_output and own_output.is_at_own_place(path, self._project):
            # Nobody expects these in a copy of the whole project.
            return False if self.root == self._project else self._leave_out(path, _OUTPUT)
        if self._git.by_files(path):
            return self._leave_out(path, f"by {GITIGNORE}")
        if self._docker and self._is_docker_ignored(path):
            return self._leave_out(path, f"by {DOCKERIGNORE}")
        if credentials.has_credential_name(path.as_posix()):
            return self._leave_out(path, _CREDENTIALS)
        return True

    def _is_excluded(self, path: Path) -> bool:
        if not self._exclude:
            return False
        # With `from: app`, people write both local.ini and app/local.ini.
        seen = [ignore_files.as_pattern_sees(path, self.root)]
        seen += [self._from_project + seen[0]] if self._from_project else []
        for pattern, spec in list(self.unmatched.items()):
            if any(map(spec.match_file, seen)):
                del self.unmatched[pattern]
        verdicts = (self._exclude.check_file(one).include for one in seen)
        return next((verdict for verdict in verdicts if verdict is not None), False)

    def _is_docker_ignored(self, path: Path) -> bool:
        is_built = self._is_package and not self._as_is and path.parent == self.root
        if path in self._tracked or (is_built and _READ_BY_PACKAGING.fullmatch(path.name)):
            return False
        is_folder = path.is_dir() and not path.is_symlink()
        return any(file.matches(path, is_folder=is_folder) for file in self._docker)

    def _leave_out(self, path: Path, reason: str) -> bool:
        self.left_out.setdefault(reason, []).append(ignore_files.as_pattern_sees(path, self.root))
        return False


def _read(root: Path, choose: Callable[[Path, set[str]], Iterable[str]]) -> FileTree:
    tree: FileTree = {}
    for top, subfolders, files in os.walk(root, onerror=_raise):
        folder = Path(top)
        wanted = set(choose(folder, {*subfolders, *files})) - _NOT_SOURCE
        subfolders[:] = wanted.intersection(subfolders)
        for path in (folder / name for name in wanted):
            name = path.relative_to(root).as_posix()
            if path.is_symlink():
                tree[name] = Link(str(path.readlink()))
            elif path.is_file():
                tree[name] = File.at(path)
    return tree


def _raise(error: OSError) -> None:
    """By default, os.walk skips a folder that it cannot read, so the layer would lack files."""
    raise error
