"""Reads and writes the home, the folder on the board that holds the installed versions.

Three symbolic links hold its state, and each of them is changed in one step:

current    the version that runs
previous   the version that `rollback` returns to
fallback   the version to go back to; it exists only until the services of `current` are healthy
"""

import fcntl
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from .basics import BAD_INPUT, MACHINE, Refusal, write
from .manifest import PREFIX, ReleaseManifest, Service, read_manifest

HAND_MADE = "hand-made"
"""The name of the version that stands for the owner's own units, which an install replaced."""
LINKS = ("current", "previous", "fallback")

# The prefix counts only as a whole path or the start of one. That is after a separator, after an
# option such as -I, or in a URL that has no host.
_PREFIX_IN_TEXT = re.compile(
    rf"""
    (?P<before> ^ | [\s=:,;"'`(\[{{<>|&@] | :- | :///? | (?:^|[\s=,"'])-[A-Za-z]+ )
    /{PREFIX}
    (?= $ | [/\s:,;"'`)\]}}<>|&?] )
    (?! /\.\.(?:/|$) )
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Settings:
    models: str
    units: str
    """The folder of systemd units, or empty if no units are written."""
    systemd: bool
    format: int = 1


@dataclass(frozen=True)
class Home:
    root: Path

    @classmethod
    def at(cls, folder: Path) -> "Home":
        root = folder.resolve()
        # The loader splits its search path at : and ; and expands $; systemd refuses the others.
        if found := re.search(r"""[:;$"'\\\x00-\x1f]""", str(root)):
            raise Refusal(
                f"The home's path has {found[0]!r} in it, which systemd or the loader would "
                "misread.",
                "Choose a --home without that character.",
                BAD_INPUT,
            )
        return cls(root)

    @property
    def versions(self) -> Path:
        return self.root / "versions"

    def named(self, link: str) -> str | None:
        path = self.root / link
        return path.readlink().name if path.is_symlink() else None

    def current(self) -> "Install | None":
        name = self.named("current")
        return Install.at(self.versions / name) if name and name != HAND_MADE else None

    def installs(self) -> "list[Install]":
        """List the unpacked versions. A folder without a readable release.json is not one."""
        installs = []
        for prefix in sorted(self.versions.glob("[!.]*")):
            with suppress(Refusal):
                installs.append(Install.at(prefix))
        return installs

    def require_current(self) -> "Install":
        if install := self.current():
            return install
        raise Refusal(f"No release is active in {self.root}.", "Run `install` first.", BAD_INPUT)

    def settings(self) -> Settings:
        path = self.root / "settings.json"
        if path.exists():
            try:
                return Settings(**json.loads(path.read_bytes()))
            except (ValueError, TypeError):
                raise Refusal(
                    f"{path} is damaged, or is not cubake's.",
                    "Repair it or move it away, or choose another --home.",
                    BAD_INPUT,
                ) from None
        systemd = Path("/run/systemd/system").is_dir()
        return Settings(
            str(self.root / "models"), "/etc/systemd/system" if systemd else "", systemd
        )

    def save(self, settings: Settings) -> None:
        path = self.root / "settings.json"
        if not path.exists() or self.settings() != settings:
            write(path.resolve(), json.dumps(asdict(settings), indent=1).encode())

    @contextmanager
    def locked(self) -> Iterator[None]:
        for path in (self.root / link for link in LINKS):
            is_ours = path.is_symlink() and (self.root / path.readlink()).parent == self.versions
            if os.path.lexists(path) and not is_ours:
                raise Refusal(
                    f"{path} is not cubake's link to a version, and cubake needs that name.",
                    "Move it away, or choose another --home.",
                    BAD_INPUT,
                )
        self.versions.mkdir(parents=True, exist_ok=True)
        with (self.root / "lock").open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise Refusal(
                    f"Another run is changing {self.root}.", "Wait until it ends.", MACHINE
                ) from None
            yield


@dataclass(frozen=True)
class Install:
    """One unpacked version."""

    prefix: Path
    manifest: ReleaseManifest

    @classmethod
    def at(cls, prefix: Path) -> "Install":
        return cls(prefix, read_manifest(prefix))

    @property
    def services(self) -> dict[str, Service]:
        return self.manifest["services"]

    def moved(self, text: str) -> str:
        """Point each path under /opt/cubake, an image's prefix, at this version's folder."""
        return _PREFIX_IN_TEXT.sub(lambda found: f"{found['before']}{self.prefix}", text)

    def command(self, words: list[str]) -> list[str]:
        return [self.moved(word) for word in (*self.manifest["wrappers"], *words)]

    def search_paths(self) -> dict[str, str]:
        folders = {"PATH": "bin", "LD_LIBRARY_PATH": "lib", "PYTHONPATH": "python"}
        return {variable: str(self.prefix / folder) for variable, folder in folders.items()}

    def environment(self) -> dict[str, str]:
        """Give the variables for a program. The caller's own override those of the recipes."""
        env = {name: self.moved(value) for name, value in self.manifest["env"].items()}
        env |= os.environ
        for variable, folder in self.search_paths().items():
            rest = env.get(variable, os.defpath if variable == "PATH" else "")
            env[variable] = f"{folder}:{rest}" if rest else folder
        return env
