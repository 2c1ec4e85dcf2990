"""Audits a build, or recalls the reports of one that differs in nothing that the rules read."""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import date
from itertools import product
from typing import Any

from cubake.audit import basis
from cubake.audit.findings import Finding, Report
from cubake.image.exports import read_built
from cubake.inventory import cache
from cubake.inventory.model import Inventory
from cubake.layers import BuiltImage
from cubake.memos import Memo
from cubake.onboard.docker_cli import CONTENT_LABEL
from cubake.spec.board import Board
from cubake.spec.image import Waiver
from cubake.store import Store, fingerprint
from cubake.workspace import Workspace


def reports_of(
    built: BuiltImage,
    boards: Sequence[Board],
    waivers: Sequence[Waiver],
    workspace: Workspace,
    users_code: Collection[str] = (),
) -> list[Report]:
    """`users_code` names the layers that are compared by what the rules read, and not by hash."""
    store, knowledge, today = workspace.store, workspace.knowledge, date.today()
    # The audit of a zip is of another tree than its layers give.
    edited = {
        layer.recipe: cache.stored_layer(store, layer.sha256)
        for layer in built.layers
        if layer.recipe in users_code and "zip" not in built.outputs
    }
    key = fingerprint(
        [built.name, built.version, built.boards, built.outputs, _without_hashes(built.config)],
        [(layer.role, "" if layer.recipe in edited else layer.sha256) for layer in built.layers],
        [basis.always_read(layer, name) for name, layer in edited.items()],
        [repr(facts) for facts in (knowledge, *boards)],
        [(repr(waiver), waiver.expires < today) for waiver in waivers],
    )

    def key_with(paths: Collection[str]) -> str:
        """Only an audit finds out which files it reads closely, so its memo lists their paths."""
        return fingerprint(key, [basis.closely_read(layer, paths) for layer in edited.values()])

    memo = Memo(store, key)
    if reports := _recalled(memo, key_with, boards):
        return reports

    from cubake.audit.run import judge, subject_of  # The rules are slow to import.

    hashes: set[str] = set()
    for board, inventory in product(boards, _inventories(built, store)):
        subject = subject_of(inventory, board, knowledge)
        reports.append(judge(subject, waivers, today))
        if edited:
            hashes |= basis.read_closely(subject.inventory)
    entries = (entry for layer in edited.values() for entry in layer.entries)
    paths = {entry.path for entry in entries if entry.sha256 in hashes}
    kept = [
        (report.target, boards.index(report.board), list(map(asdict, report.findings)))
        for report in reports
    ]
    memo.write(json.dumps({"paths": sorted(paths), "key": key_with(paths), "reports": kept}))
    return reports


def _without_hashes(config: str) -> object:
    """An image's config without the two fields that every edit changes."""
    fields = json.loads(config)
    fields.pop("rootfs", None)
    fields.get("config", {}).get("Labels", {}).pop(CONTENT_LABEL, None)
    return fields


def _inventories(built: BuiltImage, store: Store) -> Iterator[Inventory]:
    yield read_built(built, store)
    if {"image", "bundle"} <= set(built.outputs):
        yield replace(read_built(built, store, "bundle"), target=f"The bundle {built.name}")


def _recalled(
    memo: Memo, key_with: Callable[[Collection[str]], str], boards: Sequence[Board]
) -> list[Report]:
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        known = json.loads(memo.read())
        if known["key"] == key_with(set(known["paths"])):
            return [
                Report(target, boards[board], tuple(map(_finding, findings)))
                for target, board, findings in known["reports"]
            ]
    return []


def _finding(fields: dict[str, Any]) -> Finding:
    fields |= {name: tuple(value) for name, value in fields.items() if isinstance(value, list)}
    return Finding(**fields)
