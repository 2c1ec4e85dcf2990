"""Finds the builder's CPU, and runs one stage of the Dockerfile in BuildKit for its files."""

import csv
import io
import platform
import re
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from cubake import engine, process
from cubake.errors import CubakeError, FailedError, InputError, MachineError
from cubake.spec.reading.model import ARCHES, DEBIAN_ARCH, Arch
from cubake.spec.stack import Stack
from cubake.stage.compile_lanes import CompileLanes, Demand, Lane
from cubake.stage.failure import OUTPUT_LINE, explain
from cubake.stage.shell import StageShell
from cubake.store import Store
from cubake.terminal import err, warn
from cubake.text import printable

_JOBS = re.compile(r"cubake-jobs: (?P<words>(?P<news>\d+) .*)")
_NOTE = re.compile(r"cubake-note: (?P<words>(?P<news>.*))")
_COMPILE_STEP_FAILED = re.compile(r"#\d+ ERROR.*/cubake/in_stage\.py")
_PATH_STARTS = (".", "/", "~")


@dataclass(frozen=True)
class BuildKit:
    store: Store
    jobs: int | None = None
    builder: str | None = None
    """A buildx builder, instead of the engine's own."""
    cache_from: Sequence[str] = ()
    cache_to: Sequence[str] = ()
    shell: bool = False
    """Whether a compile that fails opens a shell in its stage, before the error is raised."""
    _compiles: CompileLanes = field(default_factory=CompileLanes, init=False, compare=False)

    def __post_init__(self) -> None:
        if self.shell and self.cache_to:
            raise InputError(
                "With --shell, --cache-to would fill the cache with steps that no build can use.",
                fix="Leave one of them out.",
            )
        for flag, key, caches in (("from", "src", self.cache_from), ("to", "dest", self.cache_to)):
            if path := next((cache for cache in caches if cache.startswith(_PATH_STARTS)), None):
                raise InputError(
                    f"--cache-{flag} {path} looks like a folder, but would be taken for an image.",
                    fix=f"Write --cache-{flag} type=local,{key}={path}.",
                )

    def native_cpus(self) -> list[str]:
        """Lists the CPU of each node of the builder, as Docker names it."""
        command = [str(_client()), *self._buildx(), "inspect", "--bootstrap"]
        result = process.run(command, timeout=300)
        if cpus := re.findall(r"^Platforms:\s+linux/(\w+)", result.stdout, re.MULTILINE):
            return cpus
        raise MachineError(
            f"The builder {self.builder} cannot be used:\n{result.complaint}",
            fix="--builder needs the buildx plug-in. `docker buildx ls` lists the builders.",
        )

    def _buildx(self) -> list[str]:
        return [*self._context(), "buildx", "--builder", str(self.builder)]

    def _context(self) -> list[str]:
        """Each Docker context is a builder too, which buildx uses only from within that context."""
        if self.builder and process.run([_client(), "context", "inspect", self.builder]).code == 0:
            return ["--context", self.builder]
        return []

    def export(
        self,
        dockerfile: str,
        stage: str,
        context: Mapping[str, Path | bytes],
        result: Path,
        on_output: Callable[[str], None],
        *,
        memory_per_job: int = 0,
        platform: str,
        base: str = "",
    ) -> None:
        """`platform` picks the builder's node, and `base` is the foreign base's reference.

        Only a stage that compiles has a `memory_per_job`.
        """
        compiles = bool(memory_per_job)
        flags = [*self._buildx(), "build"] if self.builder else ["build"]
        flags += ["--platform", platform] if self.builder else []
        flags += ["--build-arg", f"BASE={base}"] if base else []
        flags += [f"--cache-from={cache_for(stage, cache)}" for cache in self.cache_from]
        flags += [f"--cache-to={cache_for(stage, cache)}" for cache in self.cache_to]
        engine.require_readable(_client(), self.store.root)
        log_path = self.store.folder("logs") / f"{stage}-{time.strftime('%Y%m%d-%H%M%S')}.log"
        shell = StageShell(stage) if self.shell and compiles else None
        if shell:
            dockerfile, context = shell.dockerfile(dockerfile), shell.context(context)
        with self._lane(stage, memory_per_job) as lane, self.store.scratch(lane.name) as folder:
            _lay_out(folder / "context", context)
            (folder / "Dockerfile").write_text(dockerfile)
            (folder / "jobs").write_text(str(lane.jobs or self.jobs or 0))
            command: list[str | Path] = [_client(), *flags, "--progress=plain", "--network=none"]
            command += ["--file", folder / "Dockerfile", folder / "context"]
            # A secret, unlike a build argument, is no part of the cache key.
            command += ["--secret", _fields("id=jobs", f"src={folder / 'jobs'}")]
            as_tar = ["--output", _fields("type=tar", f"dest={result}")]
            if _run_stage(command, stage, as_tar, log_path, on_output):
                raise self._failure(stage, log_path, compiles=compiles)
            if self.cache_from and _has_unread_cache(log_path.read_text(encoding="utf-8")):
                warn(f"BuildKit could not read a --cache-from for {stage}; see {log_path}")
            if not (shell and shell.holds_failure(result)):
                return
            failure = explain(stage, _lines(log_path), log_path)
            on_output("Preparing a shell")
            as_image = ["--tag", shell.name, *(["--load"] if self.builder else [])]
            log_path = log_path.with_suffix(".shell.log")
            if _run_stage(command, shell.name, as_image, log_path, on_output):
                failure.fix += f"\nNo shell could be opened; see {log_path}"
                raise failure
        shell.open([_client(), *self._context()], failure)
        raise failure

    def demand(self, stage: str, memory_per_job: int) -> Demand:
        return Demand(stage) if self.builder else Demand.on_engine(stage, memory_per_job, self.jobs)

    @contextmanager
    def _lane(self, stage: str, memory_per_job: int) -> Iterator[Lane]:
        """Names the stage's folder. A path that BuildKit knows is sent only what has changed."""
        if memory_per_job:
            measure = partial(self.demand, stage, memory_per_job)
            with self._compiles.lane(self.store, measure) as lane:
                yield lane
        else:
            with self.store.lock("base", "a base stage"):
                yield Lane("base", None)

    def _failure(self, stage: str, log_path: Path, *, compiles: bool) -> CubakeError:
        log = _lines(log_path)
        failure = explain(stage, log, log_path)
        if self.shell and compiles:
            failure.fix += "\nThere is no shell, because no step of the compile itself failed."
        elif isinstance(failure, FailedError) and any(map(_COMPILE_STEP_FAILED.match, log)):
            failure.fix += "\nTo look around in the stage that failed, run `cubake build --shell` "
            failure.fix += "or `cubake wheel --shell`."
        return failure


def _run_stage(
    build: process.Command,
    stage: str,
    output: Sequence[str],
    log_path: Path,
    on_output: Callable[[str], None],
) -> int:
    told: set[str] = set()
    with log_path.open("w", buffering=1, encoding="utf-8") as log:
        # The command is not logged, because a cache's flag may hold a secret.
        print(f"# The stage {stage}", file=log)

        def on_line(line: str) -> None:
            print(line, file=log)
            if not (found := OUTPUT_LINE.match(line)):
                return
            if not (notice := _JOBS.match(found[1]) or _NOTE.match(found[1])):
                on_output(found[1])
            elif notice["news"] not in told:
                told.add(notice["news"])
                err.print(printable(f"  {notice['words']}"))

        command = [*build, "--target", stage, *output]
        return process.stream(command, on_line, env={"DOCKER_BUILDKIT": "1"})


def _lines(log_path: Path) -> list[str]:
    return log_path.read_text(encoding="utf-8").splitlines()[1:]


def cache_for(stage: str, cache: str) -> str:
    """Gives each stage a cache of its own, since in one place they would overwrite each other."""
    pairs = (pair.partition("=") for pair in next(csv.reader([cache])))
    fields = {key: value for key, _, value in pairs} if "=" in cache else {"ref": cache}
    kind = fields.setdefault("type", "registry")
    if ref := fields.get("ref"):
        fields["ref"] = ref + ("-" if ":" in ref.rpartition("/")[2] else ":") + stage
    elif kind == "local":
        fields |= {key: f"{fields[key]}/{stage}" for key in ("src", "dest") if key in fields}
    else:
        key = "scope" if kind == "gha" else "name"
        fields[key] = f"{fields.get(key, 'cubake')}-{stage}"
    if kind == "registry" and set(fields) == {"type", "ref"}:
        return fields["ref"]  # The only form that a client without buildx reads.
    return _fields(*(f"{key}={value}" for key, value in fields.items()))


def _has_unread_cache(log: str) -> bool:
    """BuildKit goes on without a cache that is missing or refuses, and says so only in its log."""
    imports = re.findall(r"^(#\d+) importing cache manifest", log, re.MULTILINE)
    failures = ("WARNING: local cache import", *(f"{step} ERROR" for step in imports))
    return any(line.startswith(failures) for line in log.splitlines())


def _client() -> Path:
    if client := engine.build_client():
        return client
    raise MachineError("No `docker` program here can drive BuildKit.", fix="Run `cubake setup`.")


def _lay_out(folder: Path, context: Mapping[str, Path | bytes]) -> None:
    for name, content in context.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            path.write_bytes(content)
            path.chmod(0o444)
            continue
        # BuildKit follows no symbolic link out of the context.
        try:
            path.hardlink_to(content)
        except OSError:
            shutil.copy2(content, path)


def _fields(*fields: str) -> str:
    """Docker reads these flags as CSV, and a path may hold a comma."""
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(fields)
    return line.getvalue()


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
                fix="Build on such a machine, or name a buildx builder there with `cubake build "
                f"--builder`. {layer.recipe.build.otherwise}".strip(),
            )


def as_arch(cpu: str) -> Arch:
    for arch in ARCHES:
        if cpu in (arch, DEBIAN_ARCH[arch]):
            return arch
    raise MachineError(
        f"NVIDIA's compiler does not run on {cpu}.", fix="Build on an x86-64 or 64-bit Arm machine."
    )
