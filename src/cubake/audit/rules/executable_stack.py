"""Reports libraries that ask for an executable stack, which a new glibc refuses to open."""

from collections.abc import Iterator

from cubake.audit.analysis import AuditSubject
from cubake.audit.findings import Finding, Severity
from cubake.audit.loading.loader import LoadedProcess
from cubake.text import dotted

NAME = "executable-stack"
_REFUSED_SINCE = (2, 41)
_ALLOWED = "glibc.rtld.execstack=2"


def check(subject: AuditSubject) -> Iterator[Finding]:
    if _starts_executable(subject):
        return
    is_refused = subject.glibc >= _REFUSED_SINCE
    # A part may yet go into an image with a newer glibc than the board's.
    if not is_refused and subject.role != "part":
        return
    if is_refused:
        outcome = f"and glibc {dotted(subject.glibc)} refuses to open it in a running program"
    else:
        outcome = f"so an image with glibc {dotted(_REFUSED_SINCE)} or newer cannot import it"
    for process in subject.loader.processes:
        # What a program links is loaded at its start, when the stack can still be changed.
        if process.root.binary.kind == "program":
            continue
        severity: Severity = "error" if is_refused and _is_opened(subject, process) else "warning"
        for loaded in process.objects:
            if loaded.binary.executable_stack:
                yield Finding(
                    NAME,
                    severity,
                    loaded.entry.path,
                    f"It asks for an executable stack (GNU_STACK), {outcome}.",
                    "Take a newer release, link it with `-Wl,-z,noexecstack`, or run "
                    "`patchelf --clear-execstack` on it.",
                )


def _starts_executable(subject: AuditSubject) -> bool:
    """Whether the stack is executable already, by the image's setting or its Python's own wish."""
    config = subject.inventory.config
    if config and _ALLOWED in config.environment.get("GLIBC_TUNABLES", "").split(":"):
        return True
    return any(
        loaded.binary.executable_stack
        for process in subject.loader.processes
        if process.root.binary.kind == "program" and process.root.entry.name.startswith("python3")
        for loaded in process.objects
    )


def _is_opened(subject: AuditSubject, process: LoadedProcess) -> bool:
    """Any other library may be meant for a program elsewhere to link."""
    root = process.root
    return root.binary.is_python_module or subject.packages.owner(root.entry.path) is not None
