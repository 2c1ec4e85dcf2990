"""Reports Python distributions that overwrite each other's files."""

from collections.abc import Iterator

from cubake.audit.analysis import AuditSubject
from cubake.audit.findings import Finding
from cubake.inventory.python import Distribution
from cubake.text import listed

NAME = "package-conflict"
_CODE = {"py", "so"}


def check(subject: AuditSubject) -> Iterator[Finding]:
    claims: dict[str, dict[str, tuple[Distribution, str]]] = {}
    for package in subject.inventory.distributions:
        for file in package.files:
            if not file.path.endswith(".pyc"):
                claims.setdefault(file.path, {})[package.folder] = (package, file.sha256)
    conflicts: dict[str, list[str]] = {}
    for path, owners in claims.items():
        hashes = {sha256 for _, sha256 in owners.values()}
        # Namespace packages share an identical __init__.py, and nothing is lost.
        if len(owners) > 1 and (len(hashes) > 1 or "" in hashes):
            names = listed(f"{package.name} {package.version}" for package, _ in owners.values())
            conflicts.setdefault(names, []).append(path)
    for names, paths in conflicts.items():
        code = [path for path in paths if _CODE & set(path.rpartition("/")[2].split(".")[1:])]
        for path in sorted(paths, key=lambda path: (".so" not in path, path)):
            yield Finding(
                NAME,
                "error" if code else "warning",
                path,
                f"{names} each own this file, so the last to be installed overwrote it.",
                "Uninstall them all, then install only the one that you want.",
            )
