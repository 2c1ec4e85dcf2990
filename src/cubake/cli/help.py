"""Lays out `--help`.

A command's docstring is its help: a summary of one line, any further paragraphs, and then its
examples, which start with `$ `.
"""

import inspect
import shutil
import textwrap
from dataclasses import dataclass
from typing import Any

import typer
from typer.core import TyperGroup, TyperOption

from cubake.wrapping import wrapped

Row = tuple[str, str]
"""A name, and what it is for."""

_WIDEST_PAGE = 100
_WIDEST_NAME = 22
_NARROWEST_COLUMN = 32
_COMPLETION_HELP = {
    "install_completion": "Set up tab completion in your shell.",
    "show_completion": "Print the script for tab completion.",
}


@dataclass(frozen=True)
class CommandHelp:
    summary: str
    paragraphs: list[str]
    examples: list[str]
    usage: str
    arguments: list[Row]
    options: list[Row]

    @classmethod
    def of(cls, command: Any) -> "CommandHelp":
        lines = inspect.cleandoc(command.help).splitlines()
        prose = "\n".join(line for line in lines if not line.startswith("$ ")).strip()
        summary, *paragraphs = (" ".join(part.split()) for part in prose.split("\n\n"))
        examples = [line.removeprefix("$ ") for line in lines if line.startswith("$ ")]
        shown = [parameter for parameter in command.params if not parameter.hidden]
        options = [one for one in shown if isinstance(one, TyperOption)]
        arguments = [one for one in shown if one not in options]
        words = [one.metavar if one.required else f"[{one.metavar}]" for one in arguments]
        words += [f"{one.opts[0]} {one.metavar}" for one in options if one.required]
        usage = ["COMMAND"] if isinstance(command, TyperGroup) else words
        return cls(
            summary,
            paragraphs,
            examples,
            " ".join(["[OPTIONS]", *usage]),
            [(argument.metavar, argument.help) for argument in arguments],
            list(map(_option_row, options)),
        )


def commands_by_job(group: TyperGroup) -> dict[str, dict[str, Any]]:
    jobs: dict[str, dict[str, Any]] = {}
    for name, command in group.commands.items():
        job = vars(command)["rich_help_panel"]
        jobs.setdefault(job if isinstance(job, str) else "Commands", {})[name] = command
    return jobs


def help_page(context: typer.Context) -> str:
    width = min(shutil.get_terminal_size().columns, _WIDEST_PAGE)
    command, text = context.command, CommandHelp.of(context.command)
    blocks = [wrapped(paragraph, width) for paragraph in (text.summary, *text.paragraphs)]
    blocks.append(
        textwrap.fill(
            f"Usage: {context.command_path} {text.usage}",
            width,
            subsequent_indent=" " * len("Usage: "),
            break_on_hyphens=False,
        )
    )
    if isinstance(command, TyperGroup):
        longest = max(map(len, command.commands))
        for job, commands in commands_by_job(command).items():
            rows = [(name, CommandHelp.of(one).summary) for name, one in commands.items()]
            blocks.append(_section(job, rows, width, longest))
    options = [*text.options, ("-h, --help", "Show this help.")]
    blocks += [_section("Arguments", text.arguments, width), _section("Options", options, width)]
    title = "Examples:" if text.examples[1:] else "Example:"
    blocks.append("\n  ".join([typer.style(title, bold=True), *text.examples]))
    if context.parent:
        last = "`cubake --help` has the global options: -C, --quiet, --verbose and --debug."
    else:
        last = "`cubake COMMAND --help` has each command's options and examples."
    return "\n\n".join(filter(None, [*blocks, wrapped(last, width)]))


def _option_row(option: TyperOption) -> Row:
    names = ", ".join(sorted(option.opts, key=len))
    text = _COMPLETION_HELP.get(str(option.name), option.help or "")
    if option.is_flag:
        return names, text
    return f"{names} {option.metavar}", f"{text} Repeatable." if option.multiple else text


def _section(title: str, rows: list[Row], width: int, longest: int = 0) -> str:
    """A name that is too long for its column has its text on the next line."""
    if not rows:
        return ""
    longest = longest or min(max(len(name) for name, _ in rows), _WIDEST_NAME)
    if width - longest - 4 < _NARROWEST_COLUMN:
        longest = 2
    lines = [typer.style(f"{title}:", bold=True)]
    for name, text in rows:
        if len(name) > longest:
            lines.append(f"  {name}")
            name = ""
        lines.append(wrapped(f"  {name:{longest}}  {text}", width))
    return "\n".join(lines)
