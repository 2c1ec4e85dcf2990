"""Starts the board's side of a deploy over one SSH connection, and sends it requests."""

import base64
import json
import subprocess
import tempfile
import threading
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

from cubake import process
from cubake.deploy.ssh import SshLogin
from cubake.errors import CubakeError, FailedError, InputError, MachineError
from cubake.files.board_script import board_modules
from cubake.onboard.deploy.channel import LONGEST_SILENCE, MARK
from cubake.remote.retry import TransientError
from cubake.terminal import err
from cubake.text import printable

_LONGEST_REPLY = 16 << 20
_ERRORS = {error.exit_code: error for error in (FailedError, InputError, MachineError)}

# It imports the package from memory, so a probe writes nothing, and works on a full disk. Any
# Python 3 must be able to parse it.
_BOOTSTRAP = """
import sys
if sys.version_info < (3, 10):
    sys.exit("cubake needs Python 3.10, and python3 is %d.%d" % sys.version_info[:2])
from importlib.machinery import ModuleSpec

class Importer:
    def find_spec(self, name, path, target=None):
        if name in SOURCES:
            is_package = any(other.startswith(name + ".") for other in SOURCES)
            return ModuleSpec(name, self, is_package=is_package)

    def create_module(self, spec):
        pass

    def exec_module(self, module):
        exec(compile(SOURCES[module.__name__], module.__name__, "exec"), vars(module))

sys.meta_path.insert(0, Importer())
from onboard.deploy.agent import serve
serve()
"""


class ConnectionCutError(TransientError):
    """The connection broke after the board had answered."""


class BoardSession:
    def __init__(self, login: SshLogin, ssh: "subprocess.Popen[bytes]", stderr: IO[bytes]) -> None:
        assert ssh.stdin and ssh.stdout
        self._login, self._ssh, self._stderr = login, ssh, stderr
        self._requests, self._replies = ssh.stdin, ssh.stdout
        self._writing = threading.Lock()
        self._has_answered = False

    def ask(self, request: str, content: Iterable[bytes] = (), /, **arguments: object) -> Any:
        """Calls a method of `onboard.deploy.agent.Agent`, and shows what that prints."""
        return self._exchange(json.dumps({"do": request, **arguments}), content)

    def start_agent(self) -> None:
        sources = {
            path.removesuffix(".py").removesuffix("/__init__").replace("/", "."): source
            for path, source in board_modules("onboard.deploy.agent").items()
        }
        program = f"SOURCES = {sources!a}\n{_BOOTSTRAP}".encode()
        packed = base64.b64encode(zlib.compress(program))
        line = f"import base64, zlib; exec(zlib.decompress(base64.b64decode({packed!r})))"
        self._exchange(line, ())
        self._has_answered = True

    def keep_alive(self, ended: threading.Event) -> None:
        """Tells the board that we are still here, while we audit or compress."""
        while not ended.wait(LONGEST_SILENCE / 6):
            with self._writing, suppress(OSError, ValueError):
                self._requests.write(b"\n")
                self._requests.flush()

    def _exchange(self, line: str, content: Iterable[bytes]) -> Any:
        # If the other end has gone, its last reply or ssh's own words say why.
        with self._writing, suppress(BrokenPipeError):
            self._requests.write(line.encode() + b"\n")
            for chunk in content:
                self._requests.write(chunk)
            self._requests.flush()
        while reply := self._next_reply():
            if "done" in reply:
                return reply["done"]
            if "refused" in reply:
                *what, fix = map(printable, str(reply["refused"]).split("\n"))
                raise _ERRORS.get(reply.get("code", 1), FailedError)("\n".join(what), fix=fix)
            err.print(f"  {printable(str(reply.get('say')))}")
        raise self._why_it_ended()

    def _next_reply(self) -> dict[str, Any] | None:
        while line := self._replies.readline(_LONGEST_REPLY):
            with suppress(ValueError, TypeError):
                if line.startswith(MARK) and (reply := dict(json.loads(line[len(MARK) :]))):
                    return reply
        return None

    def _why_it_ended(self) -> CubakeError:
        code = _end(self._ssh)
        self._stderr.seek(0)
        stderr = self._stderr.read().decode(errors="replace")
        if not self._has_answered:
            return self._login.failure(code, stderr)
        said = printable((stderr.strip().splitlines() or [f"ssh ended with code {code}"])[-1][:300])
        if "Traceback (most recent call last)" in stderr:
            return FailedError(
                f"The board's side of the deploy did not expect this: {said}",
                fix="Please report it, with the versions of the board's Python and Docker.",
            )
        return ConnectionCutError(
            f"The connection was cut ({said}).",
            fix="Run the command again: it goes on from there.",
        )


@contextmanager
def connected(login: SshLogin) -> Iterator[BoardSession]:
    # A file, since a ControlPersist master would keep a pipe open after ssh has ended.
    with tempfile.TemporaryFile() as stderr:
        pipe, ended = subprocess.PIPE, threading.Event()
        process.announce(login.command())
        ssh = subprocess.Popen(login.command(), stdin=pipe, stdout=pipe, stderr=stderr)
        try:
            session = BoardSession(login, ssh, stderr)
            session.start_agent()
            threading.Thread(target=session.keep_alive, args=[ended], daemon=True).start()
            yield session
        except KeyboardInterrupt:
            ssh.kill()  # Closing its input would wait for a link that may be stuck.
            raise
        finally:
            ended.set()
            _end(ssh)


def _end(ssh: "subprocess.Popen[bytes]") -> int:
    for pipe in filter(None, (ssh.stdin, ssh.stdout)):
        with suppress(OSError):
            pipe.close()
    try:
        return ssh.wait(timeout=10)
    except subprocess.TimeoutExpired:
        ssh.kill()
        return ssh.wait()
