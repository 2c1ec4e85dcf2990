"""Finds what stops a lock, and the line of the user's that is its cause."""

from collections.abc import Mapping

from cubake.audit.rules.cpu_only_build import uses_cuda
from cubake.errors import InputError
from cubake.inventory.read import read_path
from cubake.lock.python.parts import Choice, Part
from cubake.sources import (
    Fetcher,
    UnresolvableError,
)
from cubake.spec.catalog import Catalog
from cubake.spec.manifest import Input
from cubake.spec.stack import Stack
from cubake.text import printable


def where_of(stack: Stack, catalog: Catalog, parts: list[Part], error: UnresolvableError) -> str:
    """Finds the line that uv objects to. The user's own lines are likelier than a recipe's."""
    if error.unparsed:
        name, offset = error.unparsed
        path = catalog.project / name
        if path.is_file():
            number = path.read_bytes().count(b"\n", 0, offset + 1) + 1
            return f"{path}:{number}"
    lines = [line for part in reversed(parts) for line in part.lines]
    for line in (line for line in lines if line.name in error.required):
        layers = (layer for layer in stack.layers if line.where.endswith(f" {layer.name}"))
        return next((str(layer.file) for layer in layers), line.where)
    return str(catalog.file("image", stack.image.name))


def require_gpu_builds(
    stack: Stack, fetcher: Fetcher, choice: Choice, files: Mapping[str, Input]
) -> None:
    parts, solution, held = choice.parts, choice.solution, choice.held
    catalog = fetcher.workspace.catalog
    knowledge = fetcher.workspace.knowledge
    with_cuda = {
        dependent
        for name in files
        if knowledge.package_has(name, "is-cuda")
        for dependent in solution.dependents.get(name, ())
    }
    for name in sorted(set(files) - with_cuda - set(stack.image.python.cpu_only)):
        if knowledge.package_has(name, "has-gpu-build") and not _uses_gpu(fetcher, files[name]):
            lines = (line.where for part in parts for line in part.lines if line.name == name)
            why = "".join(f"\n{printable(str(row))}" for row in held if row.name == name)
            raise InputError(
                f"{files[name].file} is a CPU-only build of {name}.{why}",
                where=next(lines, str(catalog.file("image", stack.image.name))),
                fix=f"Choose a version or an index that has a CUDA build, or add {name} to "
                "`python.build`, which cross-compiles one. If the CPU is meant, add it to "
                "`python.cpu_only`.",
            )


def _uses_gpu(fetcher: Fetcher, file: Input) -> bool:
    if file.kind != "wheel":
        return False
    fetcher.fetch([file])
    store, knowledge = fetcher.store, fetcher.workspace.knowledge
    inventory = read_path(store.blob(file.sha256), store, target=file.file)
    return any(uses_cuda(knowledge, binary) for _, binary in inventory.binaries)
