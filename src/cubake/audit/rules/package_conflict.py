"""Reports Python distributions that overwrite each other's files."""

from collections.abc import Iterator

from cubake.audit.analysis import AuditSubject
from cubake.audit.findings import Finding
from cubake.inventory.model import Distribution
from cubake.text import listed

NAME = "package-conflict"
_CODE = {"py", "so"}


def check(subject: AuditSubject) -> Iterator[Finding]:
    conflicts: dict[str, list[str]] = {}
    for path, owners in _claims(subject).items():
        hashes = {sha256 for _, sha256 in owners}
        # Namespace packages share an identical __init__.py, and nothing is lost.
        if len(hashes) > 1 or "" in hashes:
            names = listed(f"{package.name} {package.version}" for package, _ in owners)
            conflicts.setdefault(names, []).append(path)
    for names, paths in conflicts.items():
        matters = any(_is_used_code(subject, path) for path in paths)
        for path in sorted(paths, key=lambda path: (".so" not in path, path)):
            yield Finding(
                NAME,
                "error" if matters else "note",
                path,
                f"{names} each own this file, so the last to be installed overwrote it.",
                "Uninstall them all, then install only the one that you want."
                if matters
                else "None needed: nothing imports it.",
            )


def _claims(subject: AuditSubject) -> dict[str, list[tuple[Distribution, str]]]:
    """The files that several packages list, with the hash that each gives."""
    inventory, installed = subject.inventory, subject.packages.installed
    claims: dict[str, dict[str, tuple[Distribution, str]]] = {}
    for package in installed.values():
        for file in package.files:
            if len(inventory.distributions_of(file.path)) > 1 and not file.path.endswith(".pyc"):
                claims.setdefault(file.path, {})[package.folder] = (package, file.sha256)
    return {path: list(owners.values()) for path, owners in claims.items() if len(owners) > 1}


def _is_used_code(subject: AuditSubject, path: str) -> bool:
    folder, _, name = path.rpartition("/")
    stem, *suffixes = name.split(".")
    if not _CODE.intersection(suffixes) or subject.packages.is_test_data(path):
        return False
    owners = subject.inventory.distributions_of(path)
    if "so" in suffixes or all(folder != owner.site for owner in owners):
        return True
    # A lone module at the top is often a build script that was packed by mistake.
    is_namesake = any(stem.lower().replace("_", "-") in owner.canonical_name for owner in owners)
    return is_namesake or subject.packages.is_imported_by_name(path)
