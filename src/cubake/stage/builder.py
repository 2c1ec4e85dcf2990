"""Works out which CPU the stages will run on, and whether that CPU can build the image."""

import platform
from contextlib import closing

from cubake import engine
from cubake.errors import MachineError
from cubake.spec.reading.model import ARCHES, DEBIAN_ARCH, Arch
from cubake.spec.stack import Stack
from cubake.stage.buildkit import BuildKit


def builder_arch(buildkit: BuildKit, stack: Stack) -> Arch:
    """Prefers a node with the board's own CPU, because that node can run every stage."""
    if buildkit.builder:
        arches = list(map(as_arch, buildkit.native_cpus()))
        return stack.board.cpu.arch if stack.board.cpu.arch in arches else arches[0]
    with closing(engine.connect()) as client:
        return as_arch(engine.architecture(client))


def arch_to_fetch_for(buildkit: BuildKit, stack: Stack) -> Arch:
    """Fetching needs no engine. Without one, it fetches the tools for this machine's CPU."""
    try:
        return builder_arch(buildkit, stack)
    except MachineError:
        if buildkit.builder:
            raise
        return as_arch(platform.machine())


def require_native_builder(stack: Stack, builder: Arch) -> None:
    """A layer that is compiled inside the base needs its compilers, which are never emulated."""
    arch = stack.board.cpu.arch
    for layer in stack.recipes:
        if layer.recipe.build.in_base and builder != arch:
            raise MachineError(
                f"{layer.name} cannot be cross-compiled: it needs an {arch} builder, and this "
                f"one is {builder}.",
                fix="Build on such a machine, or name a buildx builder there with --builder. "
                f"{layer.recipe.build.otherwise}".strip(),
            )


def as_arch(cpu: str) -> Arch:
    for arch in ARCHES:
        if cpu in (arch, DEBIAN_ARCH[arch]):
            return arch
    raise MachineError(
        f"NVIDIA's compiler does not run on {cpu}.", fix="Build on an x86-64 or 64-bit Arm machine."
    )
