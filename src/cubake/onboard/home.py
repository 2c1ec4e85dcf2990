"""The persistent folder on the board. Its state is three links, each changed in one step.

current    what runs
previous   what `rollback` returns to
fallback   exists only while `current` is unproven, and names what to go back to
"""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from .basics import BAD_INPUT, MACHINE, Refusal, write
from .manifest import PREFIX, Manifest, Service, read_manifest

HAND_MADE = "hand-made"
"""Stands among the versions for the board as it was before: the units that an install replaced."""


@dataclass(frozen=True)
class Settings:
    models: str
    units: str
    """Empty for none."""
    systemd: bool
    format: int = 1


@dataclass(frozen=True)
class Home:
    root: Path

    @property
    def versions(self) -> Path:
        return self.root / "versions"

    def named(self, link: str) -> str | None:
        path = self.root / link
        return path.readlink().name if path.is_symlink() else None

    def current(self) -> "Install | None":
        name = self.named("current")
        return Install.at(self.versions / name) if name and name != HAND_MADE else None

    def require_current(self) -> "Install":
        if install := self.current():
            return install
        raise Refusal(f"No release is active in {self.root}.", "Run `install` first.", BAD_INPUT)

    def settings(self) -> Settings:
        path = self.root / "settings.json"
        if path.exists():
            return Settings(**json.loads(path.read_bytes()))
        systemd = Path("/run/systemd/system").is_dir()
        return Settings(
            str(self.root / "models"), "/etc/systemd/system" if systemd else "", systemd
        )

    def save(self, settings: Settings) -> None:
        write(self.root / "settings.json", json.dumps(asdict(settings), indent=1).encode())

    @contextmanager
    def locked(self) -> Iterator[None]:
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
    manifest: Manifest

    @classmethod
    def at(cls, prefix: Path) -> "Install":
        return cls(prefix, read_manifest(prefix))

    @property
    def services(self) -> dict[str, Service]:
        return self.manifest["services"]

    def moved(self, text: str) -> str:
        """Recipes speak of the prefix that an image has."""
        return text.replace(f"/{PREFIX}", str(self.prefix))

    def command(self, words: list[str]) -> list[str]:
        return [self.moved(word) for word in (*self.manifest["wrappers"], *words)]

    def search_paths(self) -> dict[str, str]:
        folders = {"PATH": "bin", "LD_LIBRARY_PATH": "lib", "PYTHONPATH": "python"}
        return {variable: str(self.prefix / folder) for variable, folder in folders.items()}

    def environment(self) -> dict[str, str]:
        """The caller's own variables win over the recipes'."""
        env = {name: self.moved(value) for name, value in self.manifest["env"].items()}
        env |= os.environ
        for variable, folder in self.search_paths().items():
            rest = env.get(variable, os.defpath if variable == "PATH" else "")
            env[variable] = f"{folder}:{rest}" if rest else folder
        return env
