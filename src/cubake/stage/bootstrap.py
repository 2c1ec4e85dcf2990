"""Keeps the tar of extracted Debian packages from which a stage's system starts."""

from pathlib import Path

from cubake.files.reading import Archives
from cubake.files.tree import write_tar
from cubake.layers.inputs import bootstrap_tree
from cubake.layers.keys import LAYER_REVISION
from cubake.spec.manifest import Input
from cubake.store import Store, fingerprint


def bootstrap_tar(packages: tuple[Input, ...], store: Store) -> Path:
    def make(result: Path) -> None:
        with Archives(store.folder("scratch")) as archives:
            write_tar(bootstrap_tree(packages, archives, store), result)

    key = fingerprint(LAYER_REVISION, "bootstrap", [package.sha256 for package in packages])
    return store.blob(store.derive(key, make, verify=True))
