"""Lists Debian packages, from dpkg's database or from a single package's control file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from cubake.inventory.tree import MergedTree

_DATABASE = "var/lib/dpkg"
CONTROL_FILE = "DEBIAN/control"
"""Where `dpkg-deb --raw-extract` puts a package's description, and where we put it too."""
_FIELD = re.compile(r"^([^\s:]+):[ \t]*(.*(?:\n[ \t].*)*)", re.MULTILINE)
_WITHOUT_FILES = ("not-installed", "config-files")


@dataclass(frozen=True)
class InstalledDebianPackage:
    name: str
    version: str
    arch: str
    source: str
    source_version: str
    fields: dict[str, str]
    """Every field, such as maintainer, depends or homepage, by its name in lower case."""
    files: tuple[str, ...]
    """The paths of its files and links that are present, with links to folders resolved."""


def packages(tree: MergedTree) -> tuple[InstalledDebianPackage, ...]:
    own_fields = next(_paragraphs((tree.text(CONTROL_FILE) or "").strip()))
    if "package" in own_fields:
        return (_package(tree, own_fields, [entry.path for entry in tree]),)
    # Distroless images keep a file per package in status.d.
    separate = [entry for entry in tree.children(f"{_DATABASE}/status.d") if entry.text]
    texts = [tree.text(f"{_DATABASE}/status") or "", *(entry.text or "" for entry in separate)]
    return tuple(
        _package(tree, fields, _listed(tree, fields["package"], fields.get("architecture", "")))
        for text in texts
        for fields in _paragraphs(text)
        if "package" in fields and not fields.get("status", "").endswith(_WITHOUT_FILES)
    )


def _paragraphs(text: str) -> Iterator[dict[str, str]]:
    for paragraph in re.split(r"\n\n+", text):
        yield {name.lower(): value.strip() for name, value in _FIELD.findall(paragraph)}


def _package(tree: MergedTree, fields: dict[str, str], paths: list[str]) -> InstalledDebianPackage:
    name, version = fields["package"], fields.get("version", "")
    arch = fields.get("architecture", "")
    source, _, source_version = fields.get("source", name).partition(" ")
    entries = (tree.entry(path) for path in paths if path)
    files = dict.fromkeys(entry.path for entry in entries if entry and entry.kind != "folder")
    return InstalledDebianPackage(
        name, version, arch, source, source_version.strip("() ") or version, fields, tuple(files)
    )


def _listed(tree: MergedTree, name: str, arch: str) -> list[str]:
    for stem in (f"{name}:{arch}", name):
        if listing := tree.text(f"{_DATABASE}/info/{stem}.list"):
            return listing.splitlines()
    sums = tree.text(f"{_DATABASE}/status.d/{name}.md5sums") or ""
    return [line.partition("  ")[2] for line in sums.splitlines()]
