"""Reports GPU code that should be there and is not."""

from collections.abc import Iterator

from cubake.audit.analysis import AuditSubject
from cubake.audit.findings import Finding
from cubake.audit.loading import dlls
from cubake.inventory.model import InstalledManifest
from cubake.inventory.records import Binary

NAME = "no-gpu-code"


def check(subject: AuditSubject) -> Iterator[Finding]:
    inventory = subject.inventory
    broken = [
        finding
        for placed in inventory.manifests
        for name in placed.manifest.gpu_code
        for finding in _check_claim(subject, placed, placed.path(name))
    ]
    broken += dlls.unloaded(subject, NAME)
    yield from broken
    is_for_other_os = subject.for_other_os and not inventory.binaries
    if not (broken or is_for_other_os) and not any(
        _may_hold_gpu_code(subject, binary) for _, binary in inventory.binaries
    ):
        if _uses_other_code(subject):
            message = "It has no GPU code of its own. It compiles kernels, or calls a library's."
            yield Finding(NAME, "note", ".", message, "None needed.")
            return
        yield Finding(
            NAME,
            "warning",
            ".",
            "No GPU code was found. Unless it compiles kernels at run time or uses another "
            "package's, it will run on the CPU.",
            "Check that this is the CUDA build. Archives inside a target are not opened: "
            "audit each by itself.",
        )


def _uses_other_code(subject: AuditSubject) -> bool:
    """Whether a Python package here brings a GPU compiler, or links one of NVIDIA's libraries."""
    return any(
        binary.cuda.compiler
        or any(subject.knowledge.has(name, "picks-gpu-code") for name in binary.needed)
        for entry, binary in subject.inventory.binaries
        if subject.packages.owner(entry.path)
    )


def _may_hold_gpu_code(subject: AuditSubject, binary: Binary) -> bool:
    # Some of NVIDIA's libraries pack their kernels, and show only the stub of nvcc's link step.
    hidden = binary.fat_binaries and subject.knowledge.has(binary.soname, "picks-gpu-code")
    return bool(binary.gpu_code or binary.damage or hidden)


def _check_claim(subject: AuditSubject, placed: InstalledManifest, path: str) -> Iterator[Finding]:
    inventory, recipe = subject.inventory, placed.manifest.recipe
    entry = inventory.tree.resolve(path)
    if entry and entry.binary and _may_hold_gpu_code(subject, entry.binary):
        return
    if entry and (inventory.tree.layer_of(path) or 0) > placed.layer:
        problem = "a later layer replaces it with a file that has none"
        fix = "Remove the file from the later layer."
    elif entry:
        problem = "it has none, so it will run on the CPU"
        fix = "Turn CUDA on in the recipe's build, and see in its log that nvcc was found."
    elif any(shipped.path == path for shipped in inventory.layers[placed.layer].entries):
        problem, fix = "a later layer deletes it", "Remove the step that deletes it."
    else:
        problem, fix = "it is absent", "Check the recipe's build, and the files that it keeps."
    message = f"The recipe {recipe} says that this file holds GPU code, but {problem}."
    yield Finding(NAME, "error", path, message, fix)
