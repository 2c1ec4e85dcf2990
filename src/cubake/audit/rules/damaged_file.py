"""Reports binaries that are truncated or corrupt."""

from collections.abc import Iterator

from cubake.audit.analysis import AuditSubject
from cubake.audit.findings import Finding
from cubake.inventory.records import FileRecord

NAME = "damaged-file"


def check(subject: AuditSubject) -> Iterator[Finding]:
    for entry, binary in subject.inventory.binaries:
        if binary.damage:
            # Packages ship broken files on purpose, as test data.
            may_be_data = subject.is_packaged(entry.path) and not _is_meant_to_load(entry)
            yield Finding(
                NAME,
                "warning" if may_be_data else "error",
                entry.path,
                f"It is damaged, so it will not load and cannot be audited: {binary.damage}.",
                "Download, copy or build it again.",
            )


def _is_meant_to_load(entry: FileRecord) -> bool:
    suffixes = set(entry.name.split(".")[1:])
    return bool(entry.mode & 0o111 or suffixes & {"so", "cubin", "fatbin", "ptx"})
