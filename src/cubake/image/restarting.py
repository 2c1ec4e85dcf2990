"""Keeps one container of an image's newest build running, for `run --watch`."""

import subprocess
import threading
import uuid
from contextlib import suppress

from cubake import process
from cubake.image.run import RunRequest, run_flags_and_command
from cubake.layers import BuiltImage
from cubake.terminal import err
from cubake.workspace import Workspace

_WATCH_LABEL = "io.cubake.watch"


class RestartedContainer:
    def __init__(self, request: RunRequest) -> None:
        self._request = request
        self._label = f"{_WATCH_LABEL}={uuid.uuid4().hex}"
        self._client: subprocess.Popen[bytes] | None = None
        self._digest = ""

    def use(self, workspace: Workspace, built: BuiltImage) -> None:
        if self._client and self._client.poll() is None and built.digest == self._digest:
            err.print("The image is the same, so its container keeps running.")
            return
        # The old one goes first, since it holds the ports and the volumes.
        self.close()
        words = run_flags_and_command(built.tag, self._request, workspace)
        # It gets no input, so that Ctrl-C stays ours. With a terminal, programs print each line.
        flags = [f"--label={self._label}", *(["-t"] if self._request.terminal else [])]
        line = ["docker", "run", "--rm", "--init", *flags, *words]
        err.print(f"Starting a container of {built.tag}", style="bold")
        process.announce(line)
        self._client = subprocess.Popen(line, stdin=subprocess.DEVNULL, start_new_session=True)
        self._digest = built.digest
        threading.Thread(target=self._report_end, args=[self._client], daemon=True).start()

    def close(self) -> None:
        """The program gets the time that `docker stop` gives, unless Ctrl-C comes meanwhile."""
        client, self._client = self._client, None
        if not client:
            return
        try:
            self._end(client, "stop")
        finally:
            self._end(client, "rm", "--force", "--volumes")

    def _end(self, client: "subprocess.Popen[bytes]", *command: str) -> None:
        """A client that runs may yet make its container, and one that ended may have left it."""
        is_last_look = False
        while not is_last_look:
            is_last_look = client.poll() is not None
            listed = process.run(["docker", "ps", "-aq", f"--filter=label={self._label}"])
            if listed.code:
                client.kill()  # The engine has gone.
            elif containers := listed.stdout.split():
                process.run(["docker", *command, *containers])
            with suppress(subprocess.TimeoutExpired):
                client.wait(timeout=1)

    def _report_end(self, client: "subprocess.Popen[bytes]") -> None:
        code = client.wait()
        if client is self._client:
            err.print(f"The container ended with code {code}. The next build starts a new one.")
