"""Audits and reviews each output of a build, and writes the documents that its release carries."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from cubake.audit.run import audit, worst
from cubake.audit.text import report_text
from cubake.errors import FailedError
from cubake.image.exports import read_built
from cubake.inventory.model import Inventory
from cubake.inventory.read import read_archive
from cubake.inventory.records import ScannedLayer
from cubake.layers import BuiltImage
from cubake.onboard.manifest import ReleaseLayer
from cubake.release.folder import AUDIT_FILE
from cubake.release.shipped import listings, thin_notes
from cubake.results import CSV_FILE, NOTICE_FILE, REVIEW_FILE
from cubake.review import Assessment, ComplianceDocuments
from cubake.spec.settings import SETTINGS_FILE
from cubake.spec.stack import Stack
from cubake.store import Store
from cubake.terminal import out, warn
from cubake.workspace import Workspace


def output_inventories(built: BuiltImage, wheels: list[Path], store: Store) -> dict[str, Inventory]:
    """Reads each output. The one that holds the most files comes first."""
    found: dict[str, Inventory] = {
        output: read_built(built, store, output)
        for output in ("image", "bundle", "zip")
        if output in built.outputs
    }
    for wheel in wheels:
        name = wheel.name.partition("-")[0]
        found[f"wheel.{name}"] = read_archive(wheel, wheel.name, store)
    return found


def gather_evidence(
    workspace: Workspace,
    stack: Stack,
    outputs: dict[str, Inventory],
    layers: Sequence[ReleaseLayer],
    kept: Mapping[str, ScannedLayer],
) -> Callable[[str], dict[str, bytes]]:
    """Gives what writes the files, for a version of the release.

    `kept` is what a thin release holds of each left-out layer. The rules see only that.
    """
    board, waivers = stack.board, stack.image.waivers
    knowledge = workspace.knowledge
    reports = {
        output: [
            audit(inventory, member, waivers=waivers, knowledge=knowledge)
            for member in stack.boards
        ]
        for output, inventory in outputs.items()
    }
    for output in outputs:
        if (report := worst(reports[output])).verdict == "fail":
            out.print(report_text(report))
            raise FailedError(f"The audit of the {output} failed.", fix="Fix what it lists above.")
    documents = {
        output: ComplianceDocuments(inventory, workspace, board)
        for output, inventory in outputs.items()
    }
    largest = next(iter(outputs))
    whole = passed_on = documents[largest]
    if kept:
        shipped = tuple(kept.get(layer.digest, layer) for layer in outputs[largest].layers)
        passed_on = ComplianceDocuments(replace(outputs[largest], layers=shipped), workspace, board)
    verdict = passed_on.verdict(None, waivers)
    notes = thin_notes(layers, [verdict])
    assessment = Assessment(((whole.bill, verdict),), notes=notes)
    if verdict.prohibitions:
        warn(
            f"The licence review has {len(verdict.prohibitions)} prohibition(s); see {REVIEW_FILE}."
        )
    has_offer = any(component.copyleft for component in whole.bill.components)
    if has_offer and not workspace.settings.company:
        warn(f"The source offer in {NOTICE_FILE} names nobody. Set `company` in {SETTINGS_FILE}.")
    environment = {
        name: value for layer in stack.recipes for name, value in layer.recipe.env.items()
    }
    audits = {
        f"{output}@{report.board.name}" if index else output: report.as_json()
        for output in outputs
        for index, report in enumerate(reports[output])
    }
    same_in_all = {
        CSV_FILE: whole.csv(assessment),
        **listings(layers, outputs[largest], workspace.license_policy),
        AUDIT_FILE: json.dumps(audits, indent=1).encode() + b"\n",
    }

    def files(version: str) -> dict[str, bytes]:
        named = {output: documents[output].of_release(version) for output in outputs}
        page = named[largest].review(verdict, worst(reports[largest]), assessment)
        return {
            **{f"sbom.{output}.cdx.json": named[output].sbom() for output in outputs},
            **{f"sbom.{output}.spdx.json": named[output].spdx() for output in outputs},
            NOTICE_FILE: named[largest].notice(environment).encode(),
            REVIEW_FILE: page.encode(),
            **same_in_all,
        }

    return files
