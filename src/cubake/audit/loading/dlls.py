"""Checks that Windows would find each imported DLL, and would load the DLLs with GPU code."""

import posixpath
from collections.abc import Iterator

from cubake.audit.analysis import AuditSubject
from cubake.audit.findings import Finding, Severity
from cubake.inventory.model import InstalledManifest
from cubake.inventory.records import FileRecord
from cubake.spec.manifest import PlugIn
from cubake.text import listed


def missing(subject: AuditSubject, rule: str) -> Iterator[Finding]:
    """Windows looks beside the DLL and beside the program, whatever the case of the name."""
    binaries, arch = subject.inventory.binaries, subject.board.cpu.arch
    present: dict[str, list[FileRecord]] = {}
    for entry, _ in binaries:
        present.setdefault(entry.name.lower(), []).append(entry)
    programs = {entry.folder for entry, binary in binaries if binary.kind == "program"}
    unmet = []
    for entry, binary in (pair for pair in binaries if pair[1].machine == arch):
        folders = {entry.folder} | (programs if binary.kind == "library" else set())
        for name in map(str.lower, binary.needed):
            beside = any(dll.folder in folders for dll in present.get(name, ()))
            in_windows = subject.knowledge.has(name, "in-windows")
            if not (beside or in_windows or subject.loader.driver_provides(name)):
                unmet.append((entry, name))
    if subject.role != "part":
        for entry, name in unmet:
            yield _not_found(subject, rule, entry, name, present.get(name, []))
        return
    outside = [(entry, name) for entry, name in unmet if name not in present]
    message = f"It expects {listed(sorted({name for _, name in outside}), most=30)} from elsewhere."
    for entry, _ in outside:
        yield Finding(rule, "note", entry.path, message, "Install them where it will run.")


def _not_found(
    subject: AuditSubject, rule: str, user: FileRecord, name: str, others: list[FileRecord]
) -> Finding:
    if others:
        # A Python package adds its own folders to the search before it loads anything.
        message = f"It needs {name}, and Windows would not look for it at {others[0].path}."
        severity: Severity = "warning" if subject.is_packaged(user.path) else "error"
        return Finding(rule, severity, user.path, message, f"Put it beside {user.name}.")
    if subject.knowledge.has(name, "visual-cpp"):
        message = f"It needs {name}, which a fresh Windows lacks."
        fix = "Install the Visual C++ Redistributable where it will run."
        return Finding(rule, "warning", user.path, message, fix, cause="Visual C++")
    message = f"It needs {name}, which is not here, nor part of Windows or of the GPU's driver."
    return Finding(rule, "error", user.path, message, f"Put it beside {user.name}, or link it in.")


def unloaded(subject: AuditSubject, rule: str) -> Iterator[Finding]:
    """Report DLLs with GPU code that no program would load."""
    inventory = subject.inventory
    claims = [
        (placed, claim) for placed in inventory.manifests for claim in placed.manifest.plug_ins
    ]
    for placed, claim in claims:
        yield from _check_claim(subject, rule, placed, claim)
    programs = [binary for _, binary in inventory.binaries if binary.kind == "program"]
    if claims or subject.role == "part" or not programs:
        return
    used = {
        name.lower()
        for _, binary in inventory.binaries
        for name in (*binary.needed, *binary.named_dlls)
    }
    for entry, binary in inventory.binaries:
        is_plug_in = binary.for_windows and binary.kind == "library" and binary.gpu_code
        if is_plug_in and entry.name.lower() not in used and not subject.is_packaged(entry.path):
            message = "It holds GPU code, and nothing here imports it or knows its name."
            fix = "Check that the program was built with its loader for this DLL."
            yield Finding(rule, "warning", entry.path, message, fix)


def _check_claim(
    subject: AuditSubject, rule: str, placed: InstalledManifest, claim: PlugIn
) -> Iterator[Finding]:
    tree, name = subject.inventory.tree, posixpath.basename(claim.library)
    program, path = tree.resolve(placed.path(claim.program)), placed.path(claim.library)
    binary = program.binary if program else None
    if not binary or name.lower() not in (*binary.named_dlls, *map(str.lower, binary.needed)):
        problem = f"has no loader for {name}, so it will run on the CPU without saying so"
        yield Finding(
            rule,
            "error",
            placed.path(claim.program),
            f"This program {problem if binary else 'is absent'}.",
            "Build it again with the loader on, from a clean tree.",
        )
    if not (library := tree.resolve(path)):
        message = f"It has not been built yet. Until then {claim.program} runs on the CPU."
        yield Finding(rule, "warning", path, message, f"Run {claim.made_by} on Windows.")
    elif not library.binary or not (library.binary.gpu_code or library.binary.damage):
        message = f"It holds no GPU code, so {claim.program} will run on the CPU."
        yield Finding(rule, "error", path, message, f"Make it again with {claim.made_by}.")
