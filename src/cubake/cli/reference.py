"""Writes docs/reference/commands.md from the commands' own help and results."""

import dataclasses
import re
import sys
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from typer.core import TyperGroup

from cubake import command_results, results
from cubake.cli import make_app
from cubake.cli.help import CommandHelp, Row, commands_by_job
from cubake.commands.review import SourcesResult
from cubake.commands.sbom import DiffResult

RESULTS: dict[str, type] = {
    "list": command_results.ListResult,
    "doctor": command_results.DoctorResult,
    "build": results.BuildResult,
    "check": results.ChecksResult,
    "wheel": results.WheelResult,
    "wheel -r": results.WheelIndexResult,
    "outdated": command_results.OutdatedResult,
    "cache show": command_results.CacheResult,
    "sbom": results.SbomResult,
    "diff": DiffResult,
    "review": results.ReviewResult,
    "review --component": command_results.SearchResult,
    "sources": SourcesResult,
    "deploy": command_results.DeployResult,
    "release": results.ReleaseResult,
    "verify": command_results.VerifyResult,
    "publish": command_results.PublishResult,
    "pull": command_results.PullResult,
}
_PAGE = """\
<!-- `./nox -s lock` writes this page. -->
# Commands

`cubake COMMAND --help` shows the same text.

## Global options

`--quiet`, `--verbose` and `--debug` may also follow the command.

{global_options}

## Exit codes

- 0: success, with or without warnings.
- 1: a build, check, audit or policy failed.
- 2: a file or an argument is wrong.
- 3: the machine lacks something, or the network failed.
- 130: the command was interrupted.

{commands}

## JSON output

With `--json`, stdout holds one JSON object, even when the command fails. Only `audit` with several
boards prints a list, with a report for each. Text for people goes to stderr.

Every object has `schema` (the format's version, 1), `warnings`, `exit_code` and `error`. The error
is null, or has `what`, `where` and `fix`. After an error, other fields may be missing. Paths on
this machine are absolute, and sizes are in bytes.

- `audit`: prints [its report](audit.md) instead, unless there is an error.
- `show`: `image`, `board` or `recipe`; with `--keys`, `layers`.
{fields}

If a build fails its audit, `report` holds the audit's report.
"""


def page() -> str:
    root = make_app()
    described: dict[Row, str] = {}
    blocks = []
    for job, commands in commands_by_job(root).items():
        blocks.append(f"## {job}")
        for name, command in _leaves(commands):
            blocks += _section(name, CommandHelp.of(command), described)
    return _PAGE.format(
        global_options=_items(CommandHelp.of(root).options),
        commands="\n\n".join(filter(None, blocks)),
        fields="\n".join(f"- `{name}`: {_fields(result)}." for name, result in RESULTS.items()),
    )


def _leaves(commands: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, command in commands.items():
        if isinstance(command, TyperGroup):
            yield from ((f"{name} {word}", one) for word, one in command.commands.items())
        else:
            yield name, command


def _section(name: str, text: CommandHelp, described: dict[Row, str]) -> list[str]:
    """An option is explained once. `described` holds the command under which each was."""
    own, shared = [], dict[str, list[str]]()
    for row in (*text.arguments, *text.options):
        if row[0] == "--json":
            link = "[`--json`](#json-output)"
            shared.setdefault("", []).append(link)
        elif (first := described.setdefault(row, name)) == name:
            own.append(row)
        else:
            shared.setdefault(first, []).append(f"`{row[0].rpartition(', ')[2].split()[0]}`")
    lines = [_items(own)] if own else []
    for first, names in shared.items():
        where = f": see [`{first}`](#cubake-{first.replace(' ', '-')})." if first else ""
        has_argument = not names[0].startswith(("`-", "["))
        lines.insert(0 if has_argument else len(lines), f"- {', '.join(names)}{where}")
    return [
        f"### cubake {name}",
        _markdown(" ".join([text.summary, *text.paragraphs])),
        "\n".join(f"    {example}" for example in text.examples),
        "\n".join(lines),
    ]


def _items(rows: list[Row]) -> str:
    return "\n".join(f"- `{name}`: {_markdown(text)}" for name, text in rows)


def _markdown(text: str) -> str:
    """Sets as code the flags, and the words that Markdown would take for markup."""
    words = r"`[^`]*`|((?<![\w-])--?[a-z][\w-]*|[^\s`]*[*<\[~][^\s`]*(?<![.,]))"
    return re.sub(words, lambda found: f"`{found[1]}`" if found[1] else found[0], text)


def _fields(result: type, *, nested: bool = False) -> str:
    names = []
    for field in dataclasses.fields(result):
        item: Any = field.type
        while typing.get_args(item):
            item = typing.get_args(item)[0]
        is_listed = dataclasses.is_dataclass(item) and not hasattr(item, "as_json") and not nested
        inner = f" ({_fields(item, nested=True)})" if is_listed else ""
        if field.name != "warnings":
            names.append(f"`{field.name}`{inner}")
    return ", ".join(names)


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(page(), encoding="utf-8")
