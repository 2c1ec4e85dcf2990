"""Runs a command as quietly as was asked, and prints its result as JSON for --json."""

import dataclasses
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import typer

from cubake import terminal
from cubake.cli.endings import FinishedJson, Unfavourable, failure_of
from cubake.errors import CubakeError

JSON_SCHEMA = 1


def run_command(run: Callable[[], object], *, quiet: bool, verbose: bool, as_json: bool) -> None:
    warnings: list[str] = []
    with terminal.mode(quiet=quiet, verbose=verbose, as_json=as_json, warnings=warnings):
        try:
            result, exit_code = run(), 0
        except Unfavourable as answer:
            result, exit_code = answer.result, answer.exit_code
        except Exception as error:
            if as_json:
                print_failure(failure_of(error), warnings)
            raise
    if as_json:
        _print_document(result, warnings, exit_code, None)
    raise typer.Exit(exit_code)


def print_failure(failure: CubakeError, warnings: list[str]) -> None:
    _print_document(failure.result, warnings, failure.exit_code, failure)


def _print_document(
    result: object, warnings: list[str], exit_code: int, error: CubakeError | None
) -> None:
    if isinstance(result, FinishedJson):
        document = result.document
    else:
        fields = result if isinstance(result, dict) else _plain(result) if result else {}
        ending = {"warnings": warnings, "error": error, "exit_code": exit_code}
        document = {"schema": JSON_SCHEMA, **fields, **ending}
    print(json.dumps(document, indent=2, default=_plain))


def _plain(value: Any) -> Any:
    """Turns one level of a result into what JSON has."""
    if hasattr(value, "as_json"):
        return value.as_json()
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, CubakeError):
        return {"what": value.what, "where": value.where, "fix": value.fix}
    if isinstance(value, Path):
        # With -C, a relative path would mean another file to whoever reads it.
        return str(value.absolute())
    if isinstance(value, frozenset):
        return sorted(value)
    return value.model_dump(mode="json")
