import re
import shlex
from pathlib import Path

import pytest

from cubake.cli import make_app, reference
from cubake.cli.help import CommandHelp
from cubake.cli.parser import CubakeCommand

PAGE = Path(__file__).parents[2] / "docs/reference/commands.md"


def all_commands(command, words=()):
    yield words, command
    for name, one in getattr(command, "commands", {}).items():
        yield from all_commands(one, (*words, name))


COMMANDS = dict(all_commands(make_app()))


def test_each_command_is_under_a_job_with_its_whole_summary_on_one_line(cubake, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    page = cubake("--help").out
    assert re.findall(r"^(\w+):$", page, re.MULTILINE)[:4] == ["Start", "Build", "Inspect", "Ship"]
    assert "Start:\n  new " in page
    for words, command in COMMANDS.items():
        if words:
            summary = re.escape(CommandHelp.of(command).summary)
            assert re.search(rf"\n  {words[-1]} +{summary}\n", cubake(*words[:-1], "-h").out)


@pytest.mark.parametrize("width", [50, 80, 140])
def test_each_page_fits_the_terminal_and_shows_no_parser_type(cubake, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    for words, command in COMMANDS.items():
        page = cubake(*words, "--help").out
        # An example stays whole, so that it can be pasted.
        whole = CommandHelp.of(command).examples if width < 80 else []
        too_long = [line.strip() for line in page.splitlines() if len(line) > width]
        assert set(too_long) <= set(whole)
        assert not re.search(r"\b(TEXT|INTEGER|RANGE|None|ARGS)\b|<\w+>|\[default|[{}]", page), page


def test_each_example_parses_and_is_of_its_command(cubake, project, monkeypatch):
    ran = []
    monkeypatch.setattr(CubakeCommand, "invoke", lambda _, ctx: ran.append(ctx.command_path))
    for words, command in COMMANDS.items():
        examples = CommandHelp.of(command).examples
        assert examples, words
        for example in examples:
            assert cubake(*shlex.split(example)[1:]).err == ""
            assert ran.pop().startswith(" ".join(["cubake", *words]))


def test_options_for_our_own_tests_are_hidden(cubake):
    assert "tests" not in cubake("setup", "--help").out


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("biuld", "error: There is no command named 'biuld'.\nDid you mean 'build'?\n"),
        ("install", "error: There is no command named 'install'.\n`cubake --help` lists them.\n"),
        ("cache prun", "Did you mean 'prune'?"),
        ("build --ofline", "no option '--ofline'.\nDid you mean '--offline'?\n"),
        ("build --force", "no option '--force'.\nSee `cubake build --help`.\n"),
        ("setup --for-test", "See `cubake setup --help`."),
        ("build -C app", "Put it before the command"),
        ("build -j 0", "See `cubake build --help`."),
        ("wheel .", "'--board'"),
        ("", "Start:"),
        ("new", "recipe"),
    ],
)
def test_a_line_that_cannot_be_parsed_shows_the_way(cubake, project, line, said):
    result = cubake(*line.split())
    assert (result.code, result.out) == (2, "")
    assert said in result.err


def test_the_reference_page_is_current_and_short():
    page = reference.page()
    assert PAGE.read_text(encoding="utf-8") == page, "Run `./nox -s lock`."
    assert len(page.split()) <= 3000


def test_the_reference_page_gives_the_fields_of_each_command_that_has_json():
    with_json = {
        " ".join(words)
        for words, command in COMMANDS.items()
        if any("--json" in option.opts for option in command.params)
    }
    assert with_json == {name.partition(" -")[0] for name in reference.RESULTS} | {"audit", "show"}
