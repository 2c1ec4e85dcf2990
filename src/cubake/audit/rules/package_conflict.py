"""Reports Python distributions that overwrite each other's files."""

import re
from collections.abc import Iterator

from cubake.audit.analysis import AuditSubject
from cubake.audit.findings import Finding, Severity
from cubake.audit.loading.python_packages import may_require
from cubake.audit.rules.cpu_only_build import uses_cuda
from cubake.inventory.model import Distribution
from cubake.text import listed

NAME = "package-conflict"
_CODE = {"py", "so"}
_GPU_IN_NAME = re.compile(r"gpu|cuda|-cu\d")


def check(subject: AuditSubject) -> Iterator[Finding]:
    conflicts: dict[tuple[str, ...], list[str]] = {}
    for path, owners in _claims(subject).items():
        hashes = {sha256 for _, sha256 in owners}
        # Namespace packages share an identical __init__.py, and nothing is lost.
        if len(hashes) > 1 or "" in hashes:
            conflicts.setdefault(tuple(package.folder for package, _ in owners), []).append(path)
    for folders, paths in conflicts.items():
        packages = [subject.packages.installed[folder] for folder in folders]
        names = listed(f"{package.name} {package.version}" for package in packages)
        message = f"{names} each own this file, so the last to be installed overwrote it."
        severity: Severity = "error"
        fix = "Uninstall them all, then install only the one that you want."
        if not any(_is_used_code(subject, path) for path in paths):
            severity, fix = "note", "None needed: nothing imports it."
        elif _are_flavours(packages) and not any(_is_for_gpu(subject, each) for each in packages):
            severity = "warning"
            message += " They are CPU builds of one release, so only their features differ."
        for path in sorted(paths, key=lambda path: (".so" not in path, path)):
            yield Finding(NAME, severity, path, message, fix)


def _are_flavours(packages: list[Distribution]) -> bool:
    """Whether they are one release under several names, as a package and its headless build are."""
    families = {(package.canonical_name.partition("-")[0], package.version) for package in packages}
    return len(families) == 1


def _is_for_gpu(subject: AuditSubject, package: Distribution) -> bool:
    """In an installation its GPU code may be overwritten, so its name and requirements count."""
    knowledge, paths = subject.knowledge, {file.path for file in package.files}
    if _GPU_IN_NAME.search(package.canonical_name):
        return True
    if any(knowledge.package_has(name, "part-of-cuda") for name in may_require(package)):
        return True
    return any(
        entry.binary and entry.path in paths and uses_cuda(knowledge, entry.binary)
        for layer in subject.inventory.layers
        for entry in layer.entries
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
