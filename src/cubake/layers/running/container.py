"""Runs a command in a container of the layers so far, and gives the files that it leaves.

It is a container and no stage, because BuildKit has no time limit, would be sent all the layers
again, and would keep in its cache what came from the network.
"""

import json
import os
import re
import socket
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING, Any, cast

from cubake import engine, process, progress
from cubake.errors import CubakeError, FailedError
from cubake.files import overlay
from cubake.files import tree as trees
from cubake.files.tree import FileTree
from cubake.files.unpacking import Unpacker
from cubake.layers.assembly import bare_image
from cubake.layers.loading import ensure_loaded
from cubake.layers.running.exported import read_exported
from cubake.layers.running.failure import LOCK_IT, Outcome
from cubake.layers.running.network import StepNetwork
from cubake.layers.step import OnOutput, Step
from cubake.layers.workshop import Workshop
from cubake.onboard.checks.checking import CheckContainer, qemu_choices
from cubake.onboard.checks.image_checks import flags_for
from cubake.store import fingerprint, is_abandoned
from cubake.terminal import err, for_threads, warn, without_credentials
from cubake.text import listed, printable

if TYPE_CHECKING:
    from docker import DockerClient
    from docker.models.containers import Container

# The engine makes these in every container, and /cubake holds the command's own `files`.
_NOT_THE_IMAGES = (
    *(".dockerenv", "dev", "proc", "sys", "cubake", "sbin/docker-init", "usr/sbin/docker-init"),
    *("etc/hostname", "etc/hosts", "etc/mtab", "etc/resolv.conf"),
)
_CUDA_COMPILE = re.compile(r"\bnvcc\b.*\.cu\b|/(cicc|cudafe\+\+) ")
_SECONDS_BETWEEN_LOOKS = 2


@dataclass(frozen=True)
class ImageCommand:
    name: str
    where: str
    words: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    user: str = "0"
    workdir: str = "/"
    network: bool = False
    seconds: int = 3600
    files: FileTree = field(default_factory=dict)
    """They lie under /cubake, and are no part of the result."""

    @property
    def title(self) -> str:
        return f"The step {self.name}"


def run_in_image(
    workshop: Workshop,
    below: Sequence[Step],
    command: ImageCommand,
    unpacker: Unpacker,
    on_output: OnOutput,
) -> tuple[FileTree, FileTree]:
    """Gives the image's files before and after, for `overlay.difference`."""
    before = workshop.stacked(below, unpacker)
    spool = unpacker.enter_context(tempfile.TemporaryFile(dir=unpacker.scratch))  # noqa: SIM115
    with closing(engine.connect()) as client:
        on_output("Loading the layers below")
        run = _Run(workshop, client, below, command, on_output)
        with run.container(command.words, run.emulation) as container:
            if failure := run.failure_of(container):
                run.offer_shell(container, failure)
                raise failure
            on_output("Looking for what it changed")
            path = f"/containers/{container.id}/export"
            with engine.api_get(client, path, {}, stream=True) as response:
                after, capable = read_exported(cast(IO[bytes], response.raw), before, spool)
    after = overlay.restored(after, before, _NOT_THE_IMAGES)
    changed = {path: entry for path, entry in after.items() if entry is not before.get(path)}
    if leaks := run.network.leaks(changed):
        raise FailedError(
            printable(f"{command.title} wrote the proxy's password into /{leaks[0]}."),
            where=command.where,
            fix="Have the step remove that file.",
        )
    if lost := capable if "setcap" in " ".join(command.words) else capable & changed.keys():
        names = printable(listed((f"/{path}" for path in sorted(lost)), 3))
        warn(f"{command.title} gave capabilities to {names}, which its layer does not keep.")
    return before, after


class _Run:
    def __init__(
        self,
        workshop: Workshop,
        client: "DockerClient",
        below: Sequence[Step],
        command: ImageCommand,
        on_output: OnOutput,
    ) -> None:
        self.workshop, self.client, self.command = workshop, client, command
        self.on_output = on_output
        self.network = StepNetwork.of(allowed=command.network)
        layers, store = workshop.layers_of(below), workshop.store
        # The same step gets the same name again, and so replaces what a killed run has left.
        identity = (socket.gethostname(), str(store.root), layers, command.name, command.words)
        self.name = f"step-{fingerprint(identity)[:12]}"
        image = bare_image(self.name, workshop.stack.board, layers, store)
        # It stays until the build ends, so that the finished image need not send its layers again.
        workshop.cleanup.callback(_remove_image, image.tag)
        self.image_id = ensure_loaded(client, image, store)
        self.is_emulated = engine.architecture(client) != workshop.stack.board.cpu.arch
        self.emulation = self._working_qemu() if self.is_emulated else CheckContainer()
        self._has_told_of_cuda = False

    @contextmanager
    def container(self, words: Sequence[str], qemu: CheckContainer) -> Iterator["Container"]:
        from docker.errors import NotFound

        command, name = self.command, f"cubake-{self.name}"
        with suppress(NotFound):
            self.client.api.remove_container(name, v=True, force=True)
        # Where NVIDIA's runtime is the default, it would put the builder's driver into the layer.
        env = {**qemu.env, **self.network.env, **command.env, "NVIDIA_VISIBLE_DEVICES": "void"}
        options: dict[str, Any] = {
            "entrypoint": list(words),
            "environment": env,
            "user": command.user,
            "working_dir": command.workdir,
            "hostname": "localhost",
            "network_mode": self.network.mode,
            "use_config_proxy": False,
            "volumes": {str(file): {"bind": to, "mode": "ro"} for to, file in qemu.mounts.items()},
            "platform": self.workshop.stack.board.platform,
            "log_config": {"type": "none"},
            "init": True,  # A crashed PID 1 hangs under QEMU.
        }
        try:
            yield self.client.containers.create(self.image_id, name=name, **options)
        finally:
            with suppress(NotFound):
                self.client.api.remove_container(name, v=True, force=True)

    def failure_of(self, container: "Container") -> CubakeError | None:
        from docker.errors import APIError

        command, logs = self.command, self.workshop.store.folder("logs")
        outcome = Outcome(logs / f"{command.name}-{time.strftime('%Y%m%d-%H%M%S')}.log")
        if command.files:
            container.put_archive("/", trees.tar_stream(trees.under("cubake", command.files)))
        self._tell_of_cuda(command.words)
        with closing(container.attach(stream=True)) as output:
            try:
                container.start()
            except APIError as error:
                raise FailedError(
                    f"{command.title} did not start: {error.explanation}",
                    where=command.where,
                    fix="Check its `user` and `workdir`.",
                ) from None
            reader = threading.Thread(target=for_threads(self._read), args=(output, outcome))
            reader.daemon = True
            reader.start()
            outcome.code = self._wait(container, reader)
        if outcome.code != 0:
            return outcome.error(
                command.title, command.where, command.seconds, network=command.network
            )
        if outcome.missed_network and not command.network:
            warn(f"{command.where}: {command.title} went on without the network. {LOCK_IT}")
        return None

    def offer_shell(self, container: "Container", failure: CubakeError) -> None:
        """With --shell, it returns when the user has left the shell."""
        if not self.workshop.buildkit.shell:
            failure.fix += "\nTo look around where it failed, run `cubake build --shell`."
            return
        kept, name = str(container.commit().id), f"cubake-{self.name}-shell"
        flags = ["--interactive", "--init", f"--name={name}", "--hostname=localhost"]
        flags += [f"--network={self.network.mode}", *flags_for(self.emulation)]
        flags += [f"--platform={self.workshop.stack.board.platform}", "--entrypoint=sh"]
        flags += ["--tty"] if os.isatty(0) and os.isatty(1) else []
        script = 'eval "retry() { $1; }"; export -f retry; exec bash'
        start = 'command -v bash > /dev/null && exec bash -c "$1" bash "$2"; exec sh'
        line = process.shell_line(self.command.words)
        try:
            with progress.paused():
                err.print(f"{failure}\n")
                err.print(
                    f"This is a shell in the image, as {self.command.name} left it. In Bash, "
                    "`retry` runs the failed command again. Changes are lost when you `exit`."
                )
                process.attach(["docker", "run", *flags, kept, "-c", start, "sh", script, line])
        finally:
            process.run(["docker", "rm", "--force", "--volumes", name])
            _remove_image(kept)

    def _wait(self, container: "Container", reader: threading.Thread) -> int | None:
        """Gives the exit code, or None if the command had to be stopped."""
        from docker.errors import APIError

        end = time.monotonic() + self.command.seconds
        while time.monotonic() < end and not is_abandoned.get()():
            reader.join(min(_SECONDS_BETWEEN_LOOKS, max(0, end - time.monotonic())))
            if not reader.is_alive():
                return int(container.wait()["StatusCode"])
            if self.is_emulated and not self._has_told_of_cuda:
                # An installer may hide what its compiler prints. The container may just have ended.
                with suppress(APIError):
                    self._tell_of_cuda([json.dumps(container.top())])
        with suppress(APIError):
            container.kill()
        reader.join(_SECONDS_BETWEEN_LOOKS)
        return None

    def _read(self, output: Iterable[bytes], outcome: Outcome) -> None:
        with outcome.log.open("w", buffering=1, encoding="utf-8") as log:
            for raw in filter(None, _lines(output)):
                line = self.network.hidden(without_credentials(raw.decode(errors="replace")))
                print(line, file=log)
                outcome.note(printable(line.expandtabs()))
                self.on_output(outcome.last_lines[-1])
                self._tell_of_cuda([line])

    def _tell_of_cuda(self, words: Sequence[str]) -> None:
        if self._has_told_of_cuda or not self.is_emulated:
            return
        if _CUDA_COMPILE.search(" ".join(words)):
            self._has_told_of_cuda = True
            warn(
                f"{self.command.where}: {self.command.title} compiles CUDA under QEMU, which is "
                "slow. cubake cross-compiles at full speed: name a Python package under "
                "`python.build`, or start a recipe with `cubake new recipe`."
            )

    def _working_qemu(self) -> CheckContainer:
        """QEMU's last choice is not tried: if that fails too, the command says why."""
        from docker.errors import APIError

        arch, store = self.workshop.stack.board.cpu.arch, self.workshop.store
        with store.lock("cpuinfo", "describing the emulated CPU"):
            *better, last = qemu_choices(arch, self.client.info()["NCPU"], store.folder("checks"))
        for choice in better:
            with suppress(APIError), self.container(choice.run, choice) as container:
                container.start()
                if not container.wait()["StatusCode"]:
                    return choice
        return last


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        *whole, rest = re.split(rb"[\r\n]", rest + chunk)
        yield from whole
    yield rest


def _remove_image(reference: str) -> None:
    process.run(["docker", "rmi", reference])
