"""Reads the licence policy from licenses/, preferring the project's files to cubake's own."""

from pathlib import Path

from cubake.errors import InputError, MachineError
from cubake.spec.catalog import Catalog
from cubake.spec.policies.license_policy import (
    NvidiaPolicy,
    OpenSourcePolicy,
    Policy,
    TelemetryList,
    Terms,
)
from cubake.spec.reading.model import parse
from cubake.spec.reading.yaml_reader import read_table


def load_policy(catalog: Catalog) -> Policy:
    files = {
        path.stem: path
        for root in reversed(catalog.roots)
        for path in sorted(root.glob("licenses/terms/[!.]*.yaml"))
    }
    terms = {name: parse(Terms, read_table(path)) for name, path in sorted(files.items())}
    name_by_hash: dict[str, str] = {}
    for name, license_terms in terms.items():
        for text in license_terms.texts:
            if (first := name_by_hash.setdefault(text.sha256, name)) != name:
                raise InputError(
                    f"The text {text.sha256} also has terms in {files[first]}.",
                    where=str(files[name]),
                    fix="List the text in only one file. To replace terms that ship with cubake, "
                    "give your file the same name as cubake's.",
                )
    return Policy(
        terms,
        parse(NvidiaPolicy, read_table(_require_file(catalog, "licenses/nvidia.yaml"))),
        parse(OpenSourcePolicy, read_table(_require_file(catalog, "licenses/open-source.yaml"))),
        parse(
            TelemetryList, read_table(_require_file(catalog, "licenses/telemetry.yaml"))
        ).packages,
    )


def _require_file(catalog: Catalog, relative: str) -> Path:
    if path := catalog.find(relative):
        return path
    raise MachineError(f"This installation lacks {relative}.", fix="Install cubake again.")
