"""A message must not send the user to an option that the command refuses."""

import ast
import re
from pathlib import Path

import pytest

from cubake import errors
from cubake.cli import make_app
from cubake.remote import signing

SOURCE = Path(errors.__file__).parent
# Many commands run these packages, so a message there cannot know which options it has.
SHARED = ("audit", "layers", "lock", "remote", "sbom", "sources", "stage")
ALREADY_KNOWN = {
    "audit/rules/cpu_only_build.py": {"--cpu-only"},
    "layers/foreign_base.py": {"--source"},
    "layers/schedule.py": {"--offline"},
    "layers/shared/use.py": {"--layer-cache"},
    "lock/python/lone_set.py": {"--python"},
    "remote/signing.py": {"--key"},
    "sources/fetch.py": {"--offline"},
    "sources/local.py": {"--source"},
    "sources/oci.py": {"--offline"},
    "stage/buildkit.py": {"--builder", "--cache-from", "--cache-to", "--shell"},
    "stage/failure.py": {"--cache-to"},
}
"""Only a command that has the option reaches these messages."""
FLAG = r"(?<![\w-])--[a-z][a-z-]*[a-z]\b"


def options_by_command(command, words="cubake"):
    yield words, {"--help", *(name for option in command.params for name in option.opts)}
    for name, one in getattr(command, "commands", {}).items():
        yield from options_by_command(one, f"{words} {name}")


OPTIONS = dict(options_by_command(make_app()))


@pytest.fixture(scope="module")
def sentences():
    """Each text in the source that has an option and ends a sentence, with its file."""
    found = []
    for file in SOURCE.rglob("*.py"):
        code = file.read_text()
        nodes = list(ast.walk(ast.parse(code))) if "--" in code else []
        skipped = {node.value for node in nodes if isinstance(node, ast.Expr)}
        formatted = [node for node in nodes if isinstance(node, ast.JoinedStr)]
        skipped |= {part for node in formatted for part in node.values}
        for node in nodes:
            if isinstance(node, ast.Constant | ast.JoinedStr) and node not in skipped:
                parts = getattr(node, "values", [node])
                text = "".join(str(p.value) if isinstance(p, ast.Constant) else "X" for p in parts)
                if re.search(FLAG, text) and re.search(r"[.;](\s|$)", text):
                    found.append((file.relative_to(SOURCE).as_posix(), text))
    return found


def test_a_command_that_a_message_quotes_has_those_options(sentences):
    quoted = [line for _, text in sentences for line in re.findall("`(cubake [^`]+)`", text)]
    assert len(quoted) > 20
    for line in quoted:
        command = max((name for name in OPTIONS if f"{line} ".startswith(f"{name} ")), key=len)
        assert set(re.findall(FLAG, line)) <= OPTIONS[command] | OPTIONS["cubake"], line


def test_code_that_commands_share_names_an_option_with_its_command(sentences):
    ours = set().union(*OPTIONS.values()) - OPTIONS["cubake"]
    bare = [
        (file, flag)
        for file, text in sentences
        if file.startswith(SHARED)
        for flag in re.findall(FLAG, re.sub("`[^`]*`", "", text))
        if flag in ours - ALREADY_KNOWN.get(file, set())
    ]
    assert bare == []


@pytest.mark.parametrize(
    "line",
    [
        "diff pypi:a pypi:b",
        "sources pypi:a -o kept",
        "sign-off pypi:a",
        "vex pypi:a CVE-2099-1 --by Me --reason Why",
        "conclude pypi:a a --license MIT --by Me --reason Why",
    ],
)
def test_a_command_without_a_board_asks_for_the_wheels_file(cubake, project, line):
    result = cubake(*line.split())
    assert (result.code, "Download the wheel, and name its file" in result.err) == (2, True)


def test_a_signature_that_was_not_checked_names_the_command_that_checks_it(tmp_path):
    """`publish` prints this too, and refuses --key for a release."""
    file = tmp_path / "release.json"
    signing.signature_of(file).touch()
    assert "`cubake verify --key`" in signing.signature_state(file, None)


def test_a_trusted_key_without_cosign_is_not_blamed_on_an_option(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(errors.MachineError) as raised:
        signing.verify_file(tmp_path / "sign-off.yaml", "legal.pub")
    assert raised.value.fix == "Run `cubake setup`."


def test_the_help_of_sources_offers_no_sbom(cubake):
    assert "SBOM" not in cubake("sources", "--help").out
