"""`cubake release` and `cubake verify`."""

import json
from datetime import date
from pathlib import Path

from cubake.audit.run import audit
from cubake.audit.text import report_text
from cubake.build.exports import export_files
from cubake.build.identity import find_build
from cubake.build.record import BuiltImage
from cubake.checks.definitions import check_hashes
from cubake.compliance.documents import ComplianceDocuments
from cubake.errors import FailedError, InputError
from cubake.inventory.archives import read_archive, read_built
from cubake.inventory.model import Inventory
from cubake.onboard.manifest import FORMAT, MANIFEST, SUMS, Manifest
from cubake.pipeline.compliance import CSV_FILE, NOTICE_FILE, REVIEW_FILE
from cubake.release import folder as folders
from cubake.release import for_board
from cubake.release.check_results import CHECKS_FILE, checks_json
from cubake.release.extra_files import extra_files
from cubake.release.layers import layer_files
from cubake.spec.catalog import Catalog
from cubake.spec.stack import Stack
from cubake.store import Store
from cubake.terminal import err, human_size, out, warn
from cubake.text import printable


def release(
    catalog: Catalog,
    name: str,
    store: Store,
    *,
    output: Path | None = None,
    key: str | None = None,
    without_compat: bool = False,
) -> Path:
    build = find_build(catalog, name, store).require_current()
    built, stack = build.built, build.stack
    services = for_board.services_of(stack)
    checks = checks_json(built, check_hashes(catalog, stack), store)
    content: dict[str, bytes | Path] = {CHECKS_FILE: checks}
    content |= extra_files(catalog.project, stack.image)
    store.verify(built.blobs)
    with store.scratch() as scratch:
        exported = export_files(built, store, scratch)
        wheels = [file for file in exported if file.suffix == ".whl"]
        outputs = _inventories(built, wheels, store)
        content |= _evidence(catalog, stack, outputs)
        content |= {f"{'wheels/' * (file in wheels)}{file.name}": file for file in exported}
        content |= {name: text.encode() for name, text in built.locks.items()}
        if not stack.board.is_windows:
            content |= for_board.board_files(catalog, stack, services)
        err.print("Compressing the layers")
        layers, files = layer_files(built, store, without_compat=without_compat)
        content |= files
        recipes = [layer.recipe for layer in stack.layers]
        unsealed = Manifest(
            format=FORMAT,
            image=name,
            version=built.version,
            digest=built.digest,
            outputs=list(built.outputs),
            board=stack.board.model_dump(mode="json"),
            layers=layers,
            env={variable: value for one in recipes for variable, value in one.env.items()},
            wrappers=[word for one in recipes for word in one.entrypoint],
            services=services,
            models=for_board.models_of(stack, services),
            gpu_checks=for_board.gpu_checks_of(stack),
            files={},
        )
        manifest = folders.sealed(unsealed, content)
        folder = output or catalog.project / "dist" / name / manifest["version"]
        is_new = folders.write_release(folder, manifest, content, key)
    size = human_size(sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()))
    state = "Released" if is_new else "Unchanged:"
    out.print(f"{state} {name} {manifest['version']}, {size}, in {folder}", style="bold")
    return folder


def verify(folder: Path, key: str | None) -> None:
    if not (folder / SUMS).exists() and not (folder / MANIFEST).exists():
        raise InputError(
            "This is no release's folder.", where=str(folder), fix=f"Name the one that has {SUMS}."
        )
    if problems := folders.problems(folder):
        out.print(*map(printable, problems), sep="\n")
        raise FailedError("The release is not intact.", where=str(folder), fix="Copy it again.")
    if key:
        folders.check_signature(folder, key)
    manifest = folders.manifest_of(folder)
    title = printable(f"{manifest['image']} {manifest['version']}")
    out.print(f"{title} is intact, and {folders.signature_state(folder, key)}.")


def _inventories(built: BuiltImage, wheels: list[Path], store: Store) -> dict[str, Inventory]:
    """By output; the one that holds the most comes first."""
    found: dict[str, Inventory] = {
        one: read_built(built, store, one)
        for one in ("image", "bundle", "zip")
        if one in built.outputs
    }
    for wheel in wheels:
        name = wheel.name.partition("-")[0]
        found[f"wheel.{name}"] = read_archive(wheel, wheel.name, store, "")
    return found


def _evidence(catalog: Catalog, stack: Stack, outputs: dict[str, Inventory]) -> dict[str, bytes]:
    board, waivers = stack.board, stack.image.waivers
    reports = {
        one: audit(outputs[one], board, today=date.today(), waivers=waivers) for one in outputs
    }
    for output, report in reports.items():
        if report.verdict == "fail":
            out.print(report_text(report))
            raise FailedError(f"The audit of the {output} failed.", fix="Mend what it lists above.")
    dossiers = {
        output: ComplianceDocuments(inventory, catalog, board)
        for output, inventory in outputs.items()
    }
    first = next(iter(outputs))
    verdict = dossiers[first].verdict(None, waivers)
    if verdict.prohibitions:
        warn(
            f"The licence review has {len(verdict.prohibitions)} prohibition(s); see {REVIEW_FILE}."
        )
    audits = {output: report.as_json() for output, report in reports.items()}
    return {
        **{f"sbom.{output}.cdx.json": dossier.sbom() for output, dossier in dossiers.items()},
        NOTICE_FILE: dossiers[first].notice().encode(),
        REVIEW_FILE: dossiers[first].review(verdict, reports[first]).encode(),
        CSV_FILE: dossiers[first].csv(),
        "audit.json": json.dumps(audits, indent=1).encode() + b"\n",
    }
