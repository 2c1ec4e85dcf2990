"""Applies a folder's .gitignore and .dockerignore files, and the patterns of `exclude`."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from pathspec import GitIgnoreSpec

from cubake import process
from cubake.errors import InputError

GITIGNORE, DOCKERIGNORE = ".gitignore", ".dockerignore"


class GitIgnores:
    """Asks git in a checkout, since what it tracks is not ignored. Elsewhere reads the files."""

    def __init__(self, root: Path, above: Sequence[Path]) -> None:
        """`above` are the folders over `root` whose files count, the outermost first."""
        self._ignored: set[str] = set()
        self._specs: dict[Path, GitIgnoreSpec] = {}
        self._hidden_only: dict[Path, GitIgnoreSpec] = {}
        self._root = root
        self._checkouts: list[Path] = []
        if checkout_of(root):
            self._ask_git(root)
            return
        for folder in above:
            self._read(folder)
        if any(map(self._by_files, (*above[1:], root))):
            # As in a checkout, of an ignored folder that is named only hidden files stay out.
            self._hidden_only, self._specs = self._specs, {}

    def enter(self, folder: Path, names: set[str]) -> None:
        # A submodule or a nested repository has ignore rules of its own.
        if ".git" in names and folder != self._root and checkout_of(folder):
            self._ask_git(folder)
        # An unpacked sdist has its .gitignore, and also generated files that this lists.
        elif not self._is_in_checkout(folder) and "PKG-INFO" not in names:
            self._read(folder)

    def by_git(self, path: Path) -> bool:
        return not self._ignored.isdisjoint(map(_as_git_prints, (path.parent, path)))

    def by_files(self, path: Path) -> bool:
        if self._is_in_checkout(path.parent):
            return False
        hidden = self._hidden_only.values() if path.name.startswith(".") else ()
        return self._by_files(path) or any(spec.match_file(path.name) for spec in hidden)

    def _by_files(self, path: Path) -> bool:
        for folder in path.parents if self._specs else ():
            if folder in self._specs:
                verdict = self._specs[folder].check_file(as_pattern_sees(path, folder)).include
                if verdict is not None:
                    return verdict
        return False

    def _is_in_checkout(self, folder: Path) -> bool:
        return any(map(folder.is_relative_to, self._checkouts))

    def _ask_git(self, folder: Path) -> None:
        self._checkouts.append(folder)
        self._ignored |= {_as_git_prints(folder / name) for name in _ignored_in(folder.resolve())}

    def _read(self, folder: Path) -> None:
        if lines := _lines_of(folder / GITIGNORE):
            # Git passes over a line that is no pattern.
            self._specs[folder] = git_patterns(filter(is_git_pattern, lines))


class DockerIgnore:
    """One .dockerignore, as if its folder were the context of a `docker build`."""

    def __init__(self, context: Path, root: Path) -> None:
        # The SDK's own PatternMatcher ignores case, and overlooks a `**` that matches a folder.
        from docker.utils.build import Pattern
        from docker.utils.fnmatch import translate

        self._context, self._patterns = context, []
        for line in _lines_of(context / DOCKERIGNORE):
            # Docker reads **.pem as **/*.pem, and the SDK does not.
            pattern = Pattern(re.sub(r"\*\*(?=[^/*])", "**/*", line.strip()))
            if pattern.dirs and not line.startswith("#"):
                try:
                    self._patterns.append((pattern, re.compile(translate(pattern.cleaned_pattern))))
                except re.error as error:
                    raise InputError(
                        f"{line!r} is not a pattern: {error}.",
                        where=str(context / DOCKERIGNORE),
                        fix="Correct it.",
                    ) from None
        # A folder that is named is wanted, even if the file leaves all of it out.
        if root != context and self.matches(root, is_folder=True):
            tops = self._with_parents(root)
            self._patterns = [pair for pair in self._patterns if not any(map(pair[1].match, tops))]

    def matches(self, path: Path, *, is_folder: bool) -> bool:
        """A folder does not match if an exception may bring back something in it."""
        from docker.utils.fnmatch import fnmatchcase

        paths, is_out = self._with_parents(path), False
        parts = paths[-1].split("/")
        for pattern, regex in self._patterns:
            if any(map(regex.match, paths)):
                is_out = not pattern.exclusion
            elif is_folder and pattern.exclusion:
                start = pattern.cleaned_pattern.partition("**")[0].split("/")
                if "**" in pattern.cleaned_pattern:
                    is_out &= not all(map(fnmatchcase, parts, start[:-1]))
                elif len(start) > len(parts):
                    is_out &= not all(map(fnmatchcase, parts, start))
        return is_out

    def _with_parents(self, path: Path) -> list[str]:
        parts = path.relative_to(self._context).parts
        return ["/".join(parts[: depth + 1]) for depth in range(len(parts))]


def git_patterns(lines: Iterable[str]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(lines)


def is_git_pattern(line: str) -> bool:
    try:
        git_patterns([line])
    except (ValueError, re.error):
        return False
    return True


def as_pattern_sees(path: Path, start: Path) -> str:
    """A pattern that ends in a slash matches only a folder."""
    relative = path.relative_to(start).as_posix()
    return f"{relative}/" if path.is_dir() and not path.is_symlink() else relative


def checkout_of(folder: Path) -> Path | None:
    folder = folder.resolve()
    return next((top for top in (folder, *folder.parents) if _is_checkout(top)), None)


def tracked_in(folder: Path) -> set[Path]:
    """The files that git tracks, and their folders."""
    names = _git(folder, "ls-files", "--recurse-submodules") if checkout_of(folder) else []
    return {folder / part for name in map(Path, names) for part in (name, *name.parents)}


def _lines_of(file: Path) -> list[str]:
    if not file.is_file():
        return []
    content = file.read_bytes()
    # PowerShell's `>` writes UTF-16.
    encoding = "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    return content.decode(encoding, "replace").splitlines()


def _ignored_in(folder: Path) -> list[str]:
    """The files and subfolders that git ignores, relative to `folder`."""
    checkout = checkout_of(folder)
    assert checkout
    if folder == checkout or not _git(checkout, "check-ignore", "--stdin", paths=[str(folder)]):
        return _git(
            folder, "ls-files", "--others", "--ignored", "--exclude-standard", "--directory"
        )
    # The user has named a folder that git ignores as a whole, such as build/, and so wants its
    # files. Only hidden ones that git would ignore anywhere, such as .env, stay out.
    hidden = list(folder.rglob(".*"))
    names = {path.name for path in hidden} - {".git"}
    matches = _git(checkout, "check-ignore", "--no-index", "--stdin", paths=sorted(names))
    return [str(path.relative_to(folder)) for path in hidden if path.name in matches]


def _is_checkout(folder: Path) -> bool:
    return (folder / ".git").is_file() or (folder / ".git/HEAD").exists()


def _git(folder: Path, *arguments: str, paths: list[str] | None = None) -> list[str]:
    # A repository's own settings may name a program as its monitor, which git would start.
    command = ["git", "-c", "core.fsmonitor=", *arguments, "-z"]
    result = process.run(command, cwd=folder, stdin="\0".join(paths or ()))
    # check-ignore exits with 1 when no path is ignored.
    if result.code not in (0, 1):
        raise InputError(
            f"git cannot tell which files it ignores here:\n{result.complaint}",
            where=str(folder),
            fix="Mend the repository, or give an archive of the source instead of the folder.",
        )
    return [name for name in result.stdout.split("\0") if name]


def _as_git_prints(path: Path) -> str:
    """Git's output is decoded as UTF-8, with a placeholder for any other byte."""
    return os.fsencode(path).decode(errors="replace")
