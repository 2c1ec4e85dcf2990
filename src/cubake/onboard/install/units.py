"""Writes the systemd units of a version, and keeps what the owner wrote in their place.

A unit is its file together with the links that enable it. It counts as cubake's own only while it
equals what a version in this home renders. Anything else is copied into the home first:

versions/hand-made/   the owner's own units, which `rollback hand-made` puts back
kept/edits/           the owner's edits to our units; each is used with the unit it was made to
kept/older/           earlier copies from those two folders, and whatever else was in the way

Drop-in folders and units with other names are never touched.
"""

import hashlib
import os
import re
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..basics import BAD_INPUT, MACHINE, Refusal
from ..home import HAND_MADE, Home, Install
from ..manifest import FOR_THE_BOARD
from .owner_files import FileCopy, set_aside

MARK = "# Written by cubake for "
_LINK_FOLDERS = (".wants", ".requires", ".upholds")
_HOME_IN_UNIT = re.compile(rb'^ExecStart=.*?(/[^"\n]*)/current/board/run/', re.MULTILINE)

_UnitFiles = dict[str, FileCopy]
"""A unit's file and links, by their paths in the folder of units."""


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
        """Copy the owner's units that will be replaced: those named, and any with our names."""
        for name in named:
            if "/" in name or not (self._in_place(name) or FileCopy.of(self.kept / name)):
                raise Refusal(
                    f"{self.folder or 'This machine'} has no unit {name}.",
                    "Give --replace the unit's whole file name. If it is in another folder, "
                    "install on the board itself, and name that folder with --units.",
                    BAD_INPUT,
                )
        names = [unit_name(service) for service in services]
        self._require_not_taken(name for name in names if name not in named)
        self.kept.mkdir(exist_ok=True)
        for name in (*named, *names):
            is_named = name in named and self._in_place(name) and not self._is_ours(name)
            if is_named or self._is_hand_made(name):
                self._keep(name, self.kept, _unit_files(self.folder, name))

    def prepare(self, install: Install | None) -> None:
        """Before a switch to `install`, check its units' names and keep the owner's edits."""
        self._require_not_taken(self._rendered(install.prefix) if install else self._hand_made())
        current = self.home.versions / (self.home.named("current") or HAND_MADE)
        for name, original in self._rendered(current).items():
            if self._is_ours(name):
                self._keep_edit(name, original)

    def write(self, install: Install | None) -> None:
        """Put the units of `install` in place, or the hand-made ones if it is None."""
        if not self.folder:
            return
        originals = self._rendered(install.prefix) if install else {}
        self._require_not_taken(originals if install else self._hand_made())
        # The owner may have changed a unit since `prepare`, or after a run that was interrupted.
        for name in sorted({*originals, *self._hand_made()}):
            if self._is_hand_made(name):
                self._keep(name, self.kept, _unit_files(self.folder, name))
            elif name in originals and self._is_ours(name) and not self._can_write_again(name):
                self._keep_edit(name, originals[name])
        hand_made = self._hand_made()
        wanted = {name: self._edited(name, original) for name, original in originals.items()}
        wanted = wanted if install else hand_made

        installed = (name for units in self._all_rendered() for name in units)
        for name in sorted({*hand_made, *installed}):
            if self._in_place(name) and not self._can_write_again(name):
                continue
            changes_owner = self._in_place(name) and self._is_ours(name) != bool(install)
            if name not in wanted or changes_owner:
                self._remove(self.folder, name)
        for name, files in wanted.items():
            self._put(self.folder, name, files)
        if self.systemd:
            systemctl("daemon-reload")
            # systemd refuses to start a masked unit, and a template without an instance.
            masked = FileCopy(target=os.devnull)
            startable = [name for name in hand_made if hand_made[name][name] != masked]
            startable = [name for name in startable if "@." not in name]
            if not install and startable:
                systemctl("start", *startable)

    def _remove(self, folder: Path, name: str) -> None:
        files = _unit_files(folder, name)
        self._set_aside_unknown(name, files)
        if name in files and self.systemd:
            systemctl("stop", name, check=False)
        if name in files and not self._is_ours(name):
            print(f"Your unit {name} is retired. `rollback {HAND_MADE}` puts it back.", flush=True)
        # The file goes first and comes last, so an interruption never leaves it without its links.
        for path in sorted(files, key=lambda path: path != name):
            (folder / path).unlink()

    def _put(self, folder: Path, name: str, files: _UnitFiles) -> None:
        present = _unit_files(folder, name)
        replaced = {path: copy for path, copy in present.items() if files.get(path, copy) != copy}
        self._set_aside_unknown(name, replaced)
        if name in replaced:
            for edit in sorted(self._edit_folders(name)):
                if FileCopy.of(edit / name) == replaced[name]:
                    print(
                        f"This version has a different {name}, so your edit is not used. It is "
                        f"kept in {edit}, and `rollback` puts it back.",
                        flush=True,
                    )
        for path in sorted(files, key=lambda path: path == name):
            files[path].put(folder / path)

    def _keep(self, name: str, folder: Path, files: _UnitFiles) -> None:
        """Make `files` the copy of this unit in `folder`, and set the earlier copy aside."""
        earlier = _unit_files(folder, name)
        if outdated := {path: copy for path, copy in earlier.items() if files.get(path) != copy}:
            older = set_aside(self.home, outdated)
            print(f"The earlier copy of your {name} is kept in {older}.", flush=True)
        for path, copy in files.items():
            copy.put(folder / path)
        for path in earlier.keys() - files.keys():
            (folder / path).unlink()

    def _keep_edit(self, name: str, original: _UnitFiles) -> None:
        present = _unit_files(self.folder, name)
        # An interrupted switch may have left another version's unit here, and that is no edit.
        if present[name] != original[name] and any(
            present[name] == files[name] for files in self._originals(name)
        ):
            return
        edits = {path: copy for path, copy in present.items() if original.get(path) != copy}
        self._keep(name, self._edit_folder(name, original), edits)

    def _set_aside_unknown(self, name: str, files: _UnitFiles) -> None:
        known = self._known(name)
        if unknown := {path: copy for path, copy in files.items() if (path, copy) not in known}:
            older = set_aside(self.home, unknown)
            print(f"A copy of {', '.join(unknown)} is kept in {older}.", flush=True)

    def _require_not_taken(self, names: Iterable[str]) -> None:
        for name in names:
            if self.folder and not self._in_place(name) and (self.folder / name).exists():
                raise Refusal(
                    f"{self.folder / name} is not a file.", "Move it out of the way.", BAD_INPUT
                )
            other = self._other_home(name)
            if other and (other / "versions").is_dir() and not self._can_write_again(name):
                raise Refusal(
                    f"The unit {name} in {self.folder} belongs to another home, {other}.",
                    f"Use that --home, rename the service, or install with --replace {name}.",
                    BAD_INPUT,
                )

    def _in_place(self, name: str) -> FileCopy | None:
        return FileCopy.of(self.folder / name) if self.folder else None

    def _is_ours(self, name: str) -> bool:
        """Whether the unit in place is one that this home wrote, be it edited or not."""
        unit = self._in_place(name)
        if not unit or not (originals := self._originals(name)):
            return False
        if any(unit == files[name] for files in originals):
            return True
        runs_a_home = _HOME_IN_UNIT.search(unit.content)
        return not self._other_home(name) if runs_a_home else unit.content.startswith(MARK.encode())

    def _is_hand_made(self, name: str) -> bool:
        return bool(self._in_place(name)) and not self._is_ours(name) and not self._other_home(name)

    def _other_home(self, name: str) -> Path | None:
        """Give the home whose service the unit in place starts, unless it is this home."""
        unit = self._in_place(name)
        if not unit or not (found := _HOME_IN_UNIT.search(unit.content)):
            return None
        root = Path(os.fsdecode(found[1]).replace("%%", "%"))
        with suppress(OSError):
            if root.samefile(self.home.root):
                return None
        return root

    def _can_write_again(self, name: str) -> bool:
        return (name, self._in_place(name)) in self._known(name)

    def _known(self, name: str) -> set[tuple[str, FileCopy]]:
        """Give the files and links of this unit, in every form that the home has a copy of."""
        folders = (self.kept, *self._edit_folders(name))
        forms = [*self._originals(name), *(_unit_files(folder, name) for folder in folders)]
        return {entry for files in forms for entry in files.items()}

    def _hand_made(self) -> dict[str, _UnitFiles]:
        paths = sorted(self.kept.glob("[!.]*"))
        return {path.name: _unit_files(self.kept, path.name) for path in paths if FileCopy.of(path)}

    def _edited(self, name: str, original: _UnitFiles) -> _UnitFiles:
        return original | _unit_files(self._edit_folder(name, original), name)

    def _edit_folder(self, name: str, original: _UnitFiles) -> Path:
        sha256 = hashlib.sha256(original[name].content).hexdigest()
        return self.home.root / "kept/edits" / name / sha256[:12]

    def _edit_folders(self, name: str) -> Iterable[Path]:
        return (self.home.root / "kept/edits" / name).glob("*")

    def _originals(self, name: str) -> list[_UnitFiles]:
        return [units[name] for units in self._all_rendered() if name in units]

    def _all_rendered(self) -> list[dict[str, _UnitFiles]]:
        return [self._rendered(prefix) for prefix in self.home.versions.glob("[!.]*")]

    def _rendered(self, prefix: Path) -> dict[str, _UnitFiles]:
        home = os.fsencode(self.home.root).replace(b"%", b"%%")
        return {
            path.name: {
                path.name: FileCopy(path.read_bytes().replace(b"@HOME@", home)),
                f"multi-user.target.wants/{path.name}": FileCopy(target=f"../{path.name}"),
            }
            for path in sorted((prefix / FOR_THE_BOARD / "units").glob("*.service"))
        }


def _unit_files(folder: Path | None, name: str) -> _UnitFiles:
    children = folder.glob("*") if folder else ()
    paths = [name, *(f"{child.name}/{name}" for child in children if child.suffix in _LINK_FOLDERS)]
    return {path: copy for path in paths if folder and (copy := FileCopy.of(folder / path))}
