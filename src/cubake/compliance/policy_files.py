"""Reads the licence policy: the user's own files in licenses/, then those that ship."""

from pathlib import Path

from cubake.compliance.policy import Nvidia, OpenSource, Policy, Terms
from cubake.errors import InputError, MachineError
from cubake.spec.catalog import Catalog
from cubake.spec.model import parse
from cubake.spec.yaml_reader import read_table


def load_policy(catalog: Catalog) -> Policy:
    files = {
        path.stem: path
        for root in reversed(catalog.roots)
        for path in sorted(root.glob("licenses/terms/[!.]*.yaml"))
    }
    terms = {name: parse(Terms, read_table(path)) for name, path in sorted(files.items())}
    readings: dict[str, str] = {}
    for name, one in terms.items():
        for text in one.texts:
            if (first := readings.setdefault(text.sha256, name)) != name:
                raise InputError(
                    f"The text {text.sha256} also has terms in {files[first]}.",
                    where=str(files[name]),
                    fix="Keep one. To replace terms that ship, give your file the same name.",
                )
    return Policy(
        terms,
        parse(Nvidia, read_table(_file(catalog, "licenses/nvidia.yaml"))),
        parse(OpenSource, read_table(_file(catalog, "licenses/open-source.yaml"))),
    )


def _file(catalog: Catalog, relative: str) -> Path:
    if path := catalog.find(relative):
        return path
    raise MachineError(f"This installation lacks {relative}.", fix="Install cubake again.")
