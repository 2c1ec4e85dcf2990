"""Lists a folder's files as if they were an archive's members."""

import os
import stat
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from cubake.files.archives.content import Stored, Window
from cubake.files.archives.members import Member, as_text, inside


def folder_members(root: Path) -> Iterator[Member]:
    """Yield everything under `root`. Links are listed, and never followed."""
    waiting = [root]
    while waiting:
        with os.scandir(waiting.pop()) as listing:
            children = sorted(listing, key=lambda child: child.name)
        for child in children:
            path = Path(child.path)
            name = inside(str(path.relative_to(root)))
            status = child.stat(follow_symlinks=False)
            mode = stat.S_IMODE(status.st_mode)
            if stat.S_ISLNK(status.st_mode):
                yield Member(name, "link", link=as_text(os.readlink(path)))  # noqa: PTH115
            elif stat.S_ISDIR(status.st_mode):
                waiting.append(path)
                yield Member(name, "folder", mode=mode)
            elif stat.S_ISREG(status.st_mode):
                yield from file_member(path, name)
            else:
                yield Member(name, "device")


def file_member(path: Path, name: str) -> Iterator[Member]:
    with path.open("rb") as file:
        window = Window.of_file(file)
        mode = stat.S_IMODE(os.fstat(file.fileno()).st_mode)
        yield Member(name, "file", window.size, mode, content=Stored(window))


def members_in(folder: str, members: Iterator[Member]) -> Iterator[Member]:
    """Yield the members that lie in `folder`, with paths that start there. "" is the root."""
    start = f"{folder}/" if folder else ""
    for member in members:
        if member.path.startswith(start):
            link = member.link.removeprefix(start) if member.kind == "hard-link" else member.link
            yield replace(member, path=member.path.removeprefix(start), link=link)
