"""Works out the Dockerfile's stages as data, so that the templates only have to print them."""

import json
from dataclasses import dataclass

from cubake.files.tree import EPOCH
from cubake.spec.board import Board
from cubake.spec.layer import StackComponent
from cubake.spec.recipe import Build, Recipe
from cubake.spec.stack import Stack
from cubake.stage.in_stage import OPTIONAL

StageCommand = tuple[str, ...]

_IN_STAGE = ("python3", "/cubake/in_stage.py")


@dataclass(frozen=True)
class SystemStage:
    """A Debian system installed from locked packages: the base, or what a toolchain runs in."""

    name: str
    platform: str
    foreign_arches: tuple[str, ...] = ()
    script: StageCommand = ()


@dataclass(frozen=True)
class AptStage:
    """More Debian packages, installed into the system of the layers below."""

    name: str
    platform: str


@dataclass(frozen=True)
class CompileStage:
    name: str
    builder: SystemStage | None
    """None for a stage that runs in the foreign base."""
    platform: str
    env: dict[str, str]
    toolchain_script: StageCommand
    patch: StageCommand
    commands: tuple[StageCommand, ...]
    keep: StageCommand
    python_env: dict[str, str]
    python_script: StageCommand
    """Sets up the Python of `build.python`."""


def base_stage(stack: Stack) -> SystemStage:
    script = _script(stack.base.recipe.build)
    return SystemStage(stack.base.name, stack.board.platform, script=script)


def compile_stage(stack: Stack, layer: StackComponent) -> CompileStage:
    build, keep = layer.recipe.build, layer.recipe.files.keep
    toolchain = None if build.in_base else stack.toolchain_of(layer)
    with_jobs = (*_IN_STAGE, "compile", str(int(build.memory_per_job)), *_with_env(build))
    placements = (
        word
        for rule in keep
        for word in (OPTIONAL + rule.pattern if rule.optional else rule.pattern, rule.to)
    )
    commands = [(*with_jobs, *command) for command in _commands(stack.board, build)]
    if build.python:
        commands.append(("finish-wheels", *(rule.pattern for rule in keep)))
    return CompileStage(
        name=layer.name,
        builder=_builder_stage(toolchain, layer) if toolchain else None,
        platform=stack.board.platform,
        env=_environment(stack.board, build) | (toolchain.recipe.env if toolchain else {}),
        toolchain_script=_script(toolchain.recipe.build) if toolchain else (),
        patch=(*_IN_STAGE, "patch") if build.patches else (),
        commands=tuple(commands),
        keep=(*_IN_STAGE, "keep", _package_note(stack.board, layer.recipe), *placements),
        python_env=layer.python.recipe.env if layer.python else {},
        python_script=_script(layer.python.recipe.build) if layer.python else (),
    )


def _builder_stage(toolchain: StackComponent, layer: StackComponent) -> SystemStage:
    own = layer.recipe.build.packages
    arches = {name.partition(":")[2] for name in (*toolchain.debian.packages, *own)} - {""}
    name = f"{layer.name if own else toolchain.name}-system"
    return SystemStage(name, "$BUILDPLATFORM", tuple(sorted(arches)))


def _environment(board: Board, build: Build) -> dict[str, str]:
    tools = {"CC": "gcc", "CXX": "g++", "AR": "ar", "OBJCOPY": "objcopy"}
    return {
        **{variable: f"{board.triplet}-{tool}" for variable, tool in tools.items()},
        "CUBAKE_GPU": build.gpu or "",
        "CUBAKE_MARCH": board.cpu.march,
        "CCACHE_DIR": "/cache",
        # Every file has the same time, so ccache cannot tell compilers apart by their files' times.
        "CCACHE_COMPILERCHECK": "content" if build.in_base else "cat /usr/local/toolchain-id",
        # Saves running the preprocessor a second time for each file on a cold build.
        "CCACHE_DEPEND": "1",
        "CCACHE_SLOPPINESS": "include_file_ctime,include_file_mtime",
        "SOURCE_DATE_EPOCH": str(EPOCH),
    }


def _commands(board: Board, build: Build) -> list[StageCommand]:
    commands: list[StageCommand] = []
    if build.kind == "cmake":
        defines = _cmake_defaults(board, build) | build.defines
        flags = (f"-D{name}={value}" for name, value in defines.items())
        commands.append(("cmake", "-S", ".", "-B", "../build", "-G", "Ninja", *flags))
        targets = ("--target", *build.targets) if build.targets else ()
        commands.append(("cmake", "--build", "../build", *targets))
    elif build.kind == "make":
        # Variables on the command line win over a Makefile's own. make would expand a single $.
        values = {"CC": f"ccache {board.triplet}-gcc", "CXX": f"ccache {board.triplet}-g++"}
        values |= {name: value.replace("$", "$$") for name, value in build.defines.items()}
        commands.append(("make", *(f"{k}={v}" for k, v in values.items()), *build.targets))
    if build.script:
        commands.append(_bash(build.script))
    return commands


def _cmake_defaults(board: Board, build: Build) -> dict[str, str]:
    architectures = ";".join(f"{gpu}-real" for gpu in build.gpus)
    return {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_SYSTEM_NAME": board.os.family.title(),
        "CMAKE_SYSTEM_PROCESSOR": board.cpu.arch,
        "CMAKE_INSTALL_PREFIX": "/stage/install",
        "CMAKE_BUILD_WITH_INSTALL_RPATH": "ON",
        "CMAKE_INSTALL_RPATH": "$ORIGIN;$ORIGIN/../lib",
        **{f"CMAKE_{language}_COMPILER_LAUNCHER": "ccache" for language in ("C", "CXX", "CUDA")},
        **({"CMAKE_CUDA_ARCHITECTURES": architectures} if build.gpu else {}),
    }


def _script(build: Build) -> StageCommand:
    return (*_with_env(build), *_bash(build.script)) if build.script else ()


def _with_env(build: Build) -> StageCommand:
    env = _for_further_gpus(build) | build.env
    return ("env", *(f"{name}={value}" for name, value in env.items())) if env else ()


def _for_further_gpus(build: Build) -> dict[str, str]:
    """Has nvcc itself add them, so that a script or a Makefile for one GPU needs no change."""
    if not (further := build.gpus[1:]):
        return {}
    env = {"CUBAKE_GPUS": " ".join(build.gpus)}
    if build.kind == "cmake" and not build.python:
        return env
    flags = " ".join(f"-gencode=arch=compute_{gpu},code=sm_{gpu}" for gpu in further)
    # ccache does not see these flags, and would hand over an object that has the first GPU alone.
    return env | {"NVCC_APPEND_FLAGS": flags, "CCACHE_NAMESPACE": "-".join(further)}


def _bash(script: str) -> StageCommand:
    # Each line of the script is one argument, so that it stays readable in the Dockerfile.
    rejoin = 'eval "$(printf "%s\\n" "$@")"'
    return ("bash", "-euo", "pipefail", "-c", rejoin, "script", *script.splitlines())


def _package_note(board: Board, recipe: Recipe) -> str:
    note = {"type": "generic", "name": recipe.name, "version": recipe.version}
    note |= {"architecture": board.debian_arch, "license": recipe.license}
    return json.dumps(note, separators=(",", ":"))
