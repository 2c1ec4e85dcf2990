"""Local git repositories that stand in for GitHub's."""

import shutil
import subprocess

_SETTINGS = ["user.name=test", "user.email=test@example.org", "protocol.file.allow=always"]


def git(folder, *arguments):
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    command = ["git", *settings, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(folder, files=None, copy_of=None):
    """Commit to `main`, making the repository if need be. Returns the commit."""
    if copy_of:
        shutil.copytree(copy_of, folder, ignore=shutil.ignore_patterns("__pycache__"))
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in (files or {}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "init", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--message=A change")
    return git(folder, "rev-parse", "HEAD")
