"""Reads an ssh:// address, writes the `ssh` command for it, and explains why that failed."""

import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from cubake import process
from cubake.errors import InputError, MachineError
from cubake.terminal import warn
from cubake.text import printable

# ssh puts the user and host into the shell lines of ProxyCommand and Match, so both are kept plain.
_ADDRESS = re.compile(
    r"ssh://(?:(?P<user>\w[\w.@-]*)@)?(?P<host>\w[\w.-]*|\[[0-9a-f:.]+(?:%\w+)?\])"
    r"(?::(?P<port>\d{1,5}))?/?",
    re.ASCII | re.IGNORECASE,
)
# This is all that the board's shell ever sees. Everything else is data on standard input.
_REMOTE_COMMAND = "python3 -ISc 'import sys; exec(sys.stdin.buffer.readline())'"
# As scp does, leave out what the user's config sets up for interactive logins.
_ALWAYS = (
    "RemoteCommand=none",
    "ClearAllForwardings=yes",
    "ForwardAgent=no",
    "ForwardX11=no",
    "PermitLocalCommand=no",
    "NoHostAuthenticationForLocalhost=no",
)
_UNLESS_CONFIGURED = {"ConnectTimeout": 20, "ServerAliveInterval": 15}
_SSH_FAILED, _NOT_FOUND = 255, 127


class UnreachableError(MachineError):
    """No SSH server answers."""


@dataclass(frozen=True)
class SshHost:
    host: str
    user: str = ""
    port: int = 0

    @classmethod
    def parse(cls, address: str) -> "SshHost":
        found = _ADDRESS.fullmatch(address)
        if not found or not 0 < int(found["port"] or 22) < 1 << 16:
            without_password = re.sub(r"(://[^:@]*):.*@", r"\1:...@", address)
            raise InputError(
                f"{without_password!a} is not the address of a host.",
                fix="Write ssh://HOST or ssh://USER@HOST:PORT, with no password or path. HOST may "
                "be a name from your ssh config, and --home chooses the folder.",
            )
        return cls(found["host"], found["user"] or "", int(found["port"] or 0))

    def __str__(self) -> str:
        address = f"{self.user}@{self.host}" if self.user else self.host
        return f"{address}:{self.port}" if self.port else address

    def login(self, config: Path | None) -> list[str]:
        """The arguments of `ssh` that name this host."""
        return [
            *(("-F", str(config)) if config else ()),
            *(("-l", self.user) if self.user else ()),
            *(("-p", str(self.port)) if self.port else ()),
            self.host.strip("[]"),
        ]


@dataclass(frozen=True)
class SshLogin:
    host: SshHost
    config: Path | None
    sudo: bool

    def command(self) -> list[str]:
        options = [word for option in self._options() for word in ("-o", option)]
        remote = f"sudo -n {_REMOTE_COMMAND}" if self.sudo else _REMOTE_COMMAND
        return ["ssh", "-T", *options, *self.host.login(self.config), remote]

    def failure(self, code: int, stderr: str) -> MachineError:
        """The error for an `ssh` that ended before the board's side had answered."""
        lines = stderr.strip().splitlines()
        said = printable(lines[-1][:300]) if lines else f"ssh ended with code {code}"
        by_hand = f"`{process.shell_line(['ssh', *self.host.login(self.config)])}`"
        if code == _SSH_FAILED and "IDENTIFICATION HAS CHANGED" in stderr:
            what = "The board's host key is not the one that ssh has on record."
            fix = f"If the board was flashed again, {by_hand} says how to remove the old key."
        elif code == _SSH_FAILED and "Host key verification failed" in stderr:
            what = "Its host key is not known."
            fix = f"Log in once with {by_hand}, and compare the fingerprint with the board's."
        elif code == _SSH_FAILED and re.search("Permission denied|authentication fail", stderr):
            what = f"It refused the login ({said})."
            fix = "Check the user's name, and put your public key there with `ssh-copy-id`."
        elif code == _SSH_FAILED:
            fix = f"Check that it is on, and that {by_hand} logs in."
            return UnreachableError(f"It cannot be reached ({said}).", fix=fix)
        elif self.sudo and "sudo" in said and "python3" not in said:
            what = f"sudo does not let this user become root without a password ({said})."
            fix = "Allow that in its sudoers, or log in as root."
        elif code == _NOT_FOUND or re.search(r"python3.*not found|needs Python 3", said):
            what = f"It has no Python 3.10 or newer ({said})."
            fix = "Install python3 there, on the PATH that a command over ssh gets."
        else:
            what = f"Python did not start there ({said})."
            fix = f"Check that {by_hand} gives a shell in which `python3` runs."
        return MachineError(what, fix=fix)

    def _options(self) -> list[str]:
        settings = self._settings()
        options = list(_ALWAYS)
        options += [
            f"{name}={value}"
            for name, value in _UNLESS_CONFIGURED.items()
            if settings.get(name.lower(), "0") in ("none", "0")
        ]
        checking = settings.get("stricthostkeychecking")
        forgets_keys = settings.get("userknownhostsfile", "none").split()[0] in (os.devnull, "none")
        if checking in ("false", "no", "off") or (checking == "accept-new" and forgets_keys):
            warn(f"Your ssh config does not check the host key of {self.host}. A deploy does.")
            options.append("StrictHostKeyChecking=ask")
        if not (sys.stdin and sys.stdin.isatty()):
            options.append("BatchMode=yes")
        return options

    def _settings(self) -> dict[str, str]:
        """What the user's config says for this host, by the keyword in lower case."""
        result = process.run(["ssh", "-G", *self.host.login(self.config)], timeout=60)
        if result.code:
            raise InputError(
                f"ssh cannot use its config: {printable(result.complaint)}",
                fix="Correct that file.",
            )
        return dict(line.partition(" ")[::2] for line in result.stdout.splitlines())


def require_ssh() -> None:
    if not shutil.which("ssh"):
        raise MachineError(
            "The program ssh is not installed.",
            fix="Run `cubake setup`, or install OpenSSH's client.",
        )
