"""Gives a command that may use the network this machine's proxies, and hides their passwords."""

import os
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Self
from urllib.parse import unquote, urlsplit

from cubake.files.archives.content import CHUNK
from cubake.files.tree import File, FileTree

_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
# A shorter password is found by chance in other text.
_SHORTEST_BARE_PASSWORD = 12


@dataclass(frozen=True)
class StepNetwork:
    mode: str
    """As `docker run --network` takes it."""
    env: dict[str, str]
    secrets: tuple[str, ...]

    @classmethod
    def of(cls, *, allowed: bool) -> Self:
        if not allowed:
            return cls("none", {}, ())
        values = {name: os.getenv(name) or os.getenv(name.upper()) for name in _VARIABLES}
        env = {name: value for name, value in values.items() if value}
        proxies = [
            urlsplit(value if "://" in value else f"//{value}")
            for name, value in env.items()
            if name != "no_proxy"
        ]
        logins = [proxy.netloc.rpartition("@")[0] for proxy in proxies if proxy.password]
        passwords = [str(proxy.password) for proxy in proxies if proxy.password]
        secrets = [f"{login}@" for login in logins]
        secrets += [word for word in passwords if len(word) >= _SHORTEST_BARE_PASSWORD]
        # On a network of its own, a container would look for such a proxy in itself.
        is_local = any(_is_loopback(proxy.hostname or "") for proxy in proxies)
        return cls(
            "host" if is_local else "default",
            env | {name.upper(): value for name, value in env.items()},
            tuple(dict.fromkeys([*secrets, *map(unquote, secrets)])),
        )

    def hidden(self, line: str) -> str:
        for secret in self.secrets:
            line = line.replace(secret, "***")
        return line

    def leaks(self, layer: FileTree) -> list[str]:
        """Lists the files that hold a proxy's password."""
        files = layer.items() if self.secrets else ()
        return [path for path, file in files if isinstance(file, File) and self._is_in(file)]

    def _is_in(self, file: File) -> bool:
        secrets = list(map(os.fsencode, self.secrets))
        overlap, text = max(map(len, secrets)), b""
        with file.open() as content:
            for chunk in iter(lambda: content.read(CHUNK), b""):
                text = text[-overlap:] + chunk
                if any(secret in text for secret in secrets):
                    return True
        return False


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"
