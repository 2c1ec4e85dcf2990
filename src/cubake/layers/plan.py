"""Prints what a build is about to do, and what it has made."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cubake.errors import CubakeError, InputError
from cubake.layers.keys import changes_between
from cubake.layers.kinds import load_stack
from cubake.layers.record import BuiltImage
from cubake.layers.step import Step
from cubake.sources import missing_from
from cubake.spec.catalog import Catalog
from cubake.spec.docker_run import run_lines
from cubake.spec.recipe import Build
from cubake.spec.stack import Stack
from cubake.stage.buildkit import BuildKit
from cubake.terminal import err, human_size, out
from cubake.text import counted, listed, printable
from cubake.workspace import Workspace

_LONG_CPU_MINUTES = 10


@dataclass(frozen=True)
class CacheOffer:
    """What a shared cache has for a step: its layer, or else results of its compiler."""

    place: str
    size: int
    is_layer: bool


Offers = Mapping[str, CacheOffer]
"""By the steps' keys."""


def print_plan(
    workspace: Workspace,
    stack: Stack,
    steps: list[Step],
    pending: list[Step],
    offers: Offers,
    buildkit: BuildKit,
) -> None:
    store = workspace.store
    err.print(f"Plan for {stack.image.name} ({stack.board.description})", style="bold")
    unaided = (step for step in pending if step.action == "compile" and step.key not in offers)
    long = [step for step in unaided if _is_long(step.build)]
    previous = None
    with suppress(InputError):  # This build replaces a damaged record.
        previous = BuiltImage.read(store, stack.image.name, workspace.project)
    titles = [f"{step.name} {step.layer.about.version}" for step in steps]
    for step, title in zip(steps, titles, strict=True):
        build = step.build
        state: str = step.action if step in pending else "cached"
        if state == "compile" and build.gpu:
            state += f" for {listed(f'sm_{gpu}' for gpu in build.gpus)}"
        if step in long:
            state += f", roughly {_duration(step, buildkit)}"
            state += "" if step.again else " unless the compiler cache has it"
        if step.again:
            state += ", to compare with the shared cache"
        if offer := offers.get(step.key):
            source = f"from {printable(offer.place)} ({human_size(offer.size)})"
            state = source if offer.is_layer else f"{state}, with the compiler cache {source}"
        if step in pending and (reason := _changes(step, previous)):
            state += f" (changed: {printable(reason)})"
        if not step.is_reproducible:
            cause = "it uses" if step.uses_network else "it rests on a step with"
            state += f"; not reproducible: {cause} the network"
        err.print(f"  {title:{max(map(len, titles))}}  {state}")
    # A project's folder is often both installed and copied.
    folders = [placed.folder for step in steps for placed in step.local if placed.folder]
    for folder in {repr((one.root, one.left_out, one.unmatched)): one for one in folders}.values():
        folder.report()
    if foreign := stack.base.recipe.image:
        err.print(f"The base is {foreign.reference}; its size is not counted below")
    missing = missing_from(store, (download for step in pending for download in step.downloads))
    size = human_size(sum(download.size for download in missing))
    line = f"To download: {size}" if missing else "Nothing to download"
    shared = human_size(sum(offer.size for offer in offers.values()))
    err.print(f"{line}, beside {shared} from the shared cache" if offers else line)
    if long and (quicker := _quicker_images(workspace.catalog, stack)):
        err.print(f"Quicker, with no long compile: {', '.join(quicker)}")


def print_outputs(built: BuiltImage, stack: Stack, exported: list[Path]) -> None:
    board = stack.board
    for file in exported:
        out.print(f"Built {file}: {human_size(file.stat().st_size)}", style="bold")
    if "bundle" in built.outputs:
        size = human_size(sum(layer.size for layer in built.layers if layer.role == "layer"))
        out.print(f"Built the bundle {built.name}: {size}", style="bold")
        out.print("For the board, `cubake check` and then `cubake release` it.")
    if "image" in built.outputs:
        out.print(f"Built {built.tag}: {human_size(built.size)}, {board.platform}", style="bold")
        for member in stack.boards:
            out.print(f"Run it on the board ({member.description}):")
            for line in run_lines(built.tag, member.docker_run, stack.examples):
                out.print(f"  {line}")


def _changes(step: Step, previous: BuiltImage | None) -> str:
    """Says which fields of the step's key differ from the previous build's."""
    documents = previous.origin.spec.get("layers", {}) if previous and previous.origin else {}
    return changes_between(documents[step.name], step.document) if step.name in documents else ""


def _duration(step: Step, buildkit: BuildKit) -> str:
    build = step.build
    jobs = buildkit.demand(step.name, build.memory_per_job).jobs
    if not jobs:  # Another builder's cores and memory are not known.
        return f"{build.cpu_minutes} CPU-minutes"
    return f"{-(-build.cpu_minutes // jobs)} min with {counted(jobs, 'job')}"


def _is_long(build: Build) -> bool:
    return build.cpu_minutes >= _LONG_CPU_MINUTES


def _quicker_images(catalog: Catalog, stack: Stack) -> list[str]:
    """Finds the board's images that have some of this one's layers, and no long compile."""
    quicker = []
    for name in catalog.files("image"):
        try:
            if catalog.image(name).board_names != stack.image.board_names:
                continue
            other = load_stack(catalog, name)
        except CubakeError:
            continue  # A fault in another image is reported when that image is used.
        is_part = {layer.name for layer in other.layers} < {layer.name for layer in stack.layers}
        if is_part and not any(_is_long(layer.recipe.build) for layer in other.recipes):
            quicker.append(name)
    return quicker
