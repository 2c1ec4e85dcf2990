"""systemd's units: ours, which can always be written again, and the hand-made ones they replace."""

import subprocess
from pathlib import Path

from .basics import BAD_INPUT, MACHINE, Refusal, link, write
from .home import HAND_MADE, Home, Install
from .manifest import FOR_THE_BOARD

MARK = "# Written by cubake for "
_WANTED = "multi-user.target.wants"


def unit_name(service: str) -> str:
    return f"cubake-{service}.service"


def systemctl(*arguments: str, check: bool = True) -> str:
    done = subprocess.run(["systemctl", *arguments], capture_output=True, text=True)
    if check and done.returncode:
        raise Refusal(
            f"systemctl {arguments[0]} failed: {done.stderr.strip()}", "Run this as root.", MACHINE
        )
    return done.stdout.strip()


class Units:
    def __init__(self, home: Home) -> None:
        settings = home.settings()
        self.home = home
        self.folder = Path(settings.units) if settings.units else None
        self.systemd = settings.systemd
        self.kept = home.versions / HAND_MADE

    def keep_hand_made(self, named: list[str], services: list[str]) -> None:
        """Copy the user's units that will be replaced: those named, and any with our names."""
        self.kept.mkdir(exist_ok=True)
        for name in (*named, *map(unit_name, services)):
            if self.folder and (self.folder / name).is_file() and not self._is_ours(name):
                for wanted in self.folder.glob(f"*.wants/{name}"):
                    link(self.kept / wanted.parent.name / name, f"../{name}")
                write(self.kept / name, (self.folder / name).read_bytes())
            elif name in named and not (self.kept / name).exists():
                raise Refusal(
                    f"{self.folder or 'This machine'} has no unit {name}.",
                    "Give --replace the file's whole name, and --units its folder.",
                    BAD_INPUT,
                )

    def write(self, install: Install | None) -> None:
        """Leave the units of `install` in place, or with None the hand-made ones."""
        if not self.folder:
            return
        hand_made = {path.name: path.read_bytes() for path in self.kept.glob("*") if path.is_file()}
        wanted = self._rendered(install) if install else hand_made
        ours = (path.name for path in self.folder.glob("*.service") if self._is_ours(path.name))
        for name in {*hand_made, *ours}:
            path = self.folder / name
            changes_hands = path.exists() and self._is_ours(name) != bool(install)
            if path.exists() and (name not in wanted or changes_hands):
                if self.systemd:
                    systemctl("stop", name, check=False)
                for file in (*self.folder.glob(f"*.wants/{name}"), path):
                    file.unlink()
        for name, content in wanted.items():
            write(self.folder / name, content)
            enabled = [one.parent.name for one in self.kept.glob(f"*.wants/{name}")]
            for target in [_WANTED] if install else enabled:
                link(self.folder / target / name, f"../{name}")
        if self.systemd:
            systemctl("daemon-reload")
            if not install and hand_made:
                systemctl("start", *hand_made)

    def _rendered(self, install: Install) -> dict[str, bytes]:
        home = str(self.home.root).replace("%", "%%")
        templates = (install.prefix / FOR_THE_BOARD / "units").glob("*.service")
        return {
            path.name: path.read_text(encoding="utf-8").replace("@HOME@", home).encode()
            for path in templates
        }

    def _is_ours(self, name: str) -> bool:
        path = Path(self.folder or "", name)
        return path.is_file() and path.read_bytes().startswith(MARK.encode())
