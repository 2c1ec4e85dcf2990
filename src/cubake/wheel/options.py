"""Holds and validates the options that `wheel` and `wheel -r` share."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from cubake.errors import InputError
from cubake.spec.bases import OUR_BASE
from cubake.spec.board import Board
from cubake.spec.catalog import Catalog
from cubake.spec.stack import load_component
from cubake.spec.wheel import WheelSettings


@dataclass(frozen=True)
class WheelOptions:
    boards: Sequence[str]
    settings: WheelSettings
    python: str | None
    cuda: str | None
    update: bool
    run_import: bool
    layer_cache: Sequence[str] | None
    """The shared caches to use. None means those of cubake.yaml."""
    lock: Path | None = None
    offline: bool = False

    def __post_init__(self) -> None:
        if self.update and self.is_locked:
            raise InputError(
                "--update asks the index for newer versions.", fix="Leave out --lock and --offline."
            )

    @property
    def is_locked(self) -> bool:
        return bool(self.lock) or self.offline


def linux_boards(catalog: Catalog, names: Sequence[str]) -> list[Board]:
    boards = [catalog.board(name) for name in dict.fromkeys(names)]
    if not boards:
        raise InputError("A wheel is built for a board.", fix="Name one or more.")
    if any(board.is_windows for board in boards):
        raise InputError("Wheels are built for Linux only.", fix="Name another --board.")
    return boards


def python_of(catalog: Catalog, board: Board, chosen: str | None) -> str:
    python = chosen or load_component(catalog, OUR_BASE, board).system.python
    if not re.fullmatch(r"3\.\d+", python):
        raise InputError(f"--python cannot be '{python}'.", fix="Write it as 3.12.")
    return python


def settings_from(
    requires: Sequence[str],
    torch: str | None,
    env: Mapping[str, str],
    config_settings: Mapping[str, str | Sequence[str]],
    patches: Sequence[str],
    apt: Sequence[str],
    memory_per_job: str | None,
    gpu_code: bool,
) -> WheelSettings:
    """Validates the options as image.yaml's keys would be, and names the flag of a bad one."""
    flags: dict[str, dict[str, object]] = {
        "--with": {"requires": list(requires)},
        "--torch": {"requires": [*requires, f"torch=={torch}"]} if torch else {},
        "--env": {"env": dict(env)},
        "-C": {"config_settings": dict(config_settings)},
        "--apt": {"packages": list(apt)},
        "--memory-per-job": {"memory_per_job": memory_per_job} if memory_per_job else {},
    }
    values: dict[str, object] = {} if gpu_code else {"gpu": False}
    for flag, value in flags.items():
        values |= value
        try:
            settings = WheelSettings.model_validate(values)
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(
                f"{problem['input']!r} cannot be used: "
                f"{problem['msg'].removeprefix('Value error, ')}.",
                where=flag,
                fix="Correct the value.",
            ) from None
    for patch in patches:
        if not Path(patch).exists():
            raise InputError("There is no such patch.", where=patch, fix="Check --patch.")
    paths = tuple(str(Path(patch).resolve()) for patch in patches)
    return settings.model_copy(update={"patches": paths})
