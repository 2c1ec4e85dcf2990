"""Works out what several boards share, so that one image can be built for all of them."""

import re
from collections.abc import Sequence
from operator import attrgetter

from pydantic import Field

from cubake.errors import InputError
from cubake.spec.board import Board
from cubake.text import as_version, listed


class SharedBoard(Board):
    """The first of `members`, with only the CPU features, libraries and CUDA that all have."""

    members: tuple[Board, ...] = Field(exclude=True)

    @property
    def each(self) -> tuple[Board, ...]:
        return self.members

    def as_built_for(self, member: Board) -> Board:
        """The member as recipes see it: with the shared facts wherever there are any."""
        system = member.os.model_copy(update=self.os.model_dump(include={"glibc", "glibcxx"}))
        driver = member.driver.model_copy(update={"cuda": self.driver.cuda})
        return member.model_copy(update={"cpu": self.cpu, "os": system, "driver": driver})


def shared_board(boards: Sequence[Board], where: str = "") -> Board:
    first, *others = boards
    if not others:
        return first
    for fact in ("os.family", "cpu.arch"):
        for other in others:
            if attrgetter(fact)(first) != attrgetter(fact)(other):
                raise cannot_share(first, other, [fact], where)

    def oldest(fact: str) -> str | None:
        return min(filter(None, map(attrgetter(fact), boards)), key=as_version, default=None)

    cpu = {
        "march": _shared_march(boards, where),
        "page_size": max(board.cpu.page_size for board in boards),
        "sve": first.cpu.sve if all(board.cpu.sve == first.cpu.sve for board in others) else False,
    }
    system = {"glibc": oldest("os.glibc"), "glibcxx": oldest("os.glibcxx")}
    facts = {
        "description": "; ".join(board.description for board in boards),
        "cpu": first.cpu.model_copy(update=cpu),
        "os": first.os.model_copy(update=system),
        "driver": first.driver.model_copy(update={"cuda": oldest("driver.cuda")}),
    }
    return SharedBoard.model_validate({**dict(first), **facts, "members": tuple(boards)})


def cannot_share(
    first: Board, other: Board, facts: Sequence[str], where: str, because: str = ""
) -> InputError:
    differences = [
        f"{fact} ({attrgetter(fact)(first)} against {attrgetter(fact)(other)})" for fact in facts
    ]
    return InputError(
        f"{first.name} and {other.name} cannot share a build. They differ in "
        f"{listed(differences) or 'several facts'}{because}.",
        where=where,
        fix="Build for each on its own. An image can take all else from the other with `extends`.",
    )


def _shared_march(boards: Sequence[Board], where: str) -> str:
    """Only versions of one line, as armv8.2-a and armv8.4-a, are known to contain each other."""
    levels, features = [], []
    for board in boards:
        level, *extensions = board.cpu.march.split("+")
        levels.append(level)
        features.append(extensions)
        if _line(level) != _line(levels[0]):
            raise cannot_share(boards[0], board, ["cpu.march"], where)
    named = dict.fromkeys(name for extensions in features for name in extensions)
    added = [name for name in named if all(name in extensions for extensions in features)]
    removed = [name for name in named if name.startswith("no") and name not in added]
    return "+".join([min(levels, key=as_version), *added, *removed])


def _line(level: str) -> str:
    return re.sub(
        r"^(armv\d+)\.\d+-|^(x86-64)-v\d$", lambda found: found[2] or f"{found[1]}-", level
    )
