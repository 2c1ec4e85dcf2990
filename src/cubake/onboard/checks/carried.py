"""Reads checks.json, in which an image carries its checks and the facts of its boards."""

import json
import re
from typing import Any, TypedDict, cast

from ..basics import BAD_INPUT, Refusal

FORMAT = 1
FOLDER = "checks"
"""The folder under the prefix that holds checks.json, the checks' files and their runner."""
INDEX = "checks.json"
WORKING_FOLDER = "/tmp"
"""Where a recipe's check runs, whatever the image's own working folder is."""

BoardFacts = dict[str, Any]
"""A board's file as JSON, with every default filled in."""


class CarriedCheck(TypedDict):
    recipe: str
    name: str
    run: list[str]
    expect: str
    timeout: int
    gpu: bool
    boards: list[str]
    """The boards on whose GPU it runs. Empty means all of the image's."""
    files: list[str]
    """Paths under FOLDER. The files are copied into the working folder."""
    folder: str
    as_root: bool
    needs_image: bool
    """Whether it tests more than the files under the prefix."""


class CarriedChecks(TypedDict):
    format: int
    image: str
    base: str
    """The base's recipe."""
    boards: list[BoardFacts]
    wrappers: list[str]
    """A launcher and its arguments, which are put in front of every check."""
    env: dict[str, str]
    checks: list[CarriedCheck]
    hashes: dict[str, str]
    """The hash of each check's definition, by RECIPE/CHECK."""
    examples: list[dict[str, list[str]]]
    """The `docker_flags` and the `command` of each way to start the image."""


class NoChecksCarried(Refusal):
    def __init__(self, reference: str) -> None:
        super().__init__(
            f"{reference} carries no checks, because an earlier cubake built it.",
            "Build it again, or run `cubake check NAME` in a project that defines the image.",
            BAD_INPUT,
        )


def parse_carried(text: bytes, where: str) -> CarriedChecks:
    try:
        carried = json.loads(text)
        if carried["format"] != FORMAT:
            raise Refusal(
                f"The checks of {where} have format {carried['format']!a}, and this program "
                f"reads {FORMAT}.",
                f"Upgrade cubake, or run `python3 /opt/cubake/{FOLDER}` in a container of it.",
                BAD_INPUT,
            )
        if _is_whole(carried):
            return cast(CarriedChecks, carried)
    except (ValueError, KeyError, TypeError, re.error):
        pass
    raise Refusal(f"The {INDEX} of {where} is damaged.", "Pull or build it again.", BAD_INPUT)


def label_of(check: CarriedCheck) -> str:
    return f"{check['recipe']}/{check['name']}"


def _is_whole(carried: Any) -> bool:
    checks, boards = carried["checks"], carried["boards"]
    words = [carried["image"], carried["base"], *carried["wrappers"]]
    for check in checks:
        re.compile(check["expect"])
        words += [check["recipe"], check["name"], check["folder"], *check["run"], *check["files"]]
    for board in boards:
        words += [board["name"], board["description"], board["compute_capability"]]
        words += [board["cpu"]["arch"], *board["docker_run"], *board["compat"]]
        words += [marker[key] for marker in board["recognise"] for key in ("file", "contains")]
    for example in carried["examples"]:
        words += [*example["docker_flags"], *example["command"]]
    return (
        bool(boards)
        and CarriedChecks.__required_keys__ <= set(carried)
        and all(CarriedCheck.__required_keys__ <= set(check) for check in checks)
        and all(isinstance(check["timeout"], int) for check in checks)
        and all(isinstance(word, str) and "\0" not in word for word in words)
    )
