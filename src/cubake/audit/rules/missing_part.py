"""Reports absent parts of a library that opens them by name, so that no file links them."""

from collections.abc import Iterator

from cubake.audit.analysis import AuditSubject
from cubake.audit.findings import Finding
from cubake.inventory.records import Binary, FileRecord
from cubake.spec.knowledge import matches
from cubake.text import listed

NAME = "missing-part"


def check(subject: AuditSubject) -> Iterator[Finding]:
    if subject.role == "part" and not subject.inventory.is_resolved_set:
        return
    for known in subject.knowledge.opened_parts:
        for entry, binary in subject.inventory.binaries:
            if not matches(binary.soname, known.names):
                continue
            parts = (name for name in _opened(binary) if matches(name, known.parts))
            absent = [name for name in parts if not _is_found(subject, entry, name)]
            if absent:
                yield Finding(
                    NAME,
                    "error",
                    entry.path,
                    f"It opens {listed(absent)} at run time, which it would not find. It loads, "
                    "and then fails at its first real work.",
                    "Ship all parts of the library in one folder, with their links.",
                )


def _opened(binary: Binary) -> list[str]:
    """To a name that ends in .so, the library adds the version of its own soname."""
    version = binary.soname.partition(".so")[2]
    names = (name + version if name.endswith(".so") else name for name in binary.named_libraries)
    return list(dict.fromkeys(names))


def _is_found(subject: AuditSubject, host: FileRecord, name: str) -> bool:
    # The host may also open a part by a path that starts from its own folder.
    beside = subject.inventory.tree.resolve(f"{host.folder}/{name}")
    found = subject.loader.find(name, subject.loader.as_loaded(host.path))
    return bool((beside and beside.binary) or found.library or found.on_board)
