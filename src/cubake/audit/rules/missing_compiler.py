"""Reports a package that compiles C at run time, in an image that lacks what that takes."""

import posixpath
from collections.abc import Iterator

from cubake.audit.analysis import AuditSubject
from cubake.audit.findings import Finding
from cubake.inventory.model import Distribution
from cubake.text import listed

NAME = "missing-compiler"
_DOCKERS_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def check(subject: AuditSubject) -> Iterator[Finding]:
    if subject.role != "image":
        return
    for package in subject.packages.installed.values():
        if not subject.knowledge.package_has(package.canonical_name, "compiles-c"):
            continue
        lacking = {}
        if not _has_compiler(subject):
            lacking["a C compiler"] = "gcc and libc6-dev"
        if not _has_python_headers(subject, package):
            lacking["Python.h"] = "python3-dev"
        if lacking:
            yield Finding(
                NAME,
                "warning",
                package.folder,
                f"{package.name} compiles a C module before its first kernel runs, and the image "
                f"lacks {listed(lacking)}. Whatever launches one of its kernels will fail.",
                f"Add the Debian packages {', '.join(lacking.values())} to the image.",
            )


def _has_compiler(subject: AuditSubject) -> bool:
    config, tree = subject.inventory.config, subject.inventory.tree
    environment = config.environment if config else {}
    folders = environment.get("PATH", _DOCKERS_PATH).split(":")
    names = environment.get("CC", "").split()[:1] or ["gcc", "clang"]
    return any(tree.resolve(posixpath.join(folder, name)) for folder in folders for name in names)


def _has_python_headers(subject: AuditSubject, package: Distribution) -> bool:
    folders = {f"python{version}" for version in subject.pythons_for(package.folder)}
    return any(
        not folders or entry.folder.rpartition("/")[2] in folders
        for entry in subject.inventory.tree
        if entry.name == "Python.h"
    )
