"""Predicts what glibc's loader would load for each program and library of a target."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property

from cubake.audit.loading import search_path
from cubake.inventory.model import Inventory
from cubake.inventory.records import Binary, FileRecord
from cubake.spec.board import Board
from cubake.spec.knowledge import Knowledge


@dataclass(frozen=True, eq=False)
class LoadedObject:
    entry: FileRecord
    binary: Binary
    origin: str
    """The folder that it was opened through. The loader does not follow a library's own link."""
    parent: "LoadedObject | None" = None

    def with_ancestors(self) -> Iterator["LoadedObject"]:
        loaded: LoadedObject | None = self
        while loaded:
            yield loaded
            loaded = loaded.parent


@dataclass(frozen=True)
class FoundLibrary:
    """The outcome of a search: a file of the target, one of the board's, or nothing."""

    entry: FileRecord | None = None
    folder: str = ""
    on_board: bool = False

    @property
    def library(self) -> Binary | None:
        binary = self.entry.binary if self.entry else None
        return binary if binary and binary.kind == "library" else None


@dataclass(frozen=True)
class NeededLibrary:
    user: LoadedObject
    name: str
    found: FoundLibrary


@dataclass
class LoadedProcess:
    """A program, or a library that nothing links, with all that comes in with it."""

    objects: list[LoadedObject]
    needs: list[NeededLibrary] = field(default_factory=list)

    @property
    def root(self) -> LoadedObject:
        return self.objects[0]


class Loader:
    def __init__(
        self,
        inventory: Inventory,
        board: Board,
        library_path: tuple[str, ...],
        *,
        is_system: bool,
        dormant: tuple[str, ...],
        knowledge: Knowledge,
        preloaded: Callable[[str, str], FileRecord | None],
    ) -> None:
        """`is_system` is for an image. Anything else runs on the board's own OS.

        The libraries in `dormant` folders load only if a search leads to them. `preloaded` gives
        a library that is in the process before `user` is, where no search would find it.
        """
        self._inventory, self._board, self._is_system = inventory, board, is_system
        self._library_path, self._dormant = library_path, dormant
        self._knowledge = knowledge
        self._preloaded = preloaded
        self._system_path: tuple[str, ...] = ()
        if is_system:
            configured = search_path.configured_folders(inventory.tree)
            self._system_path = configured + search_path.default_folders(board)
        self._searches: dict[tuple[str, tuple[str, ...]], FoundLibrary] = {}

    @cached_property
    def processes(self) -> list[LoadedProcess]:
        """A library is judged as its users load it, and alone only if it has none."""
        loadable = [
            (entry, binary)
            for entry, binary in self._inventory.binaries
            if binary.kind in ("program", "library") and binary.machine == self._board.cpu.arch
            if not binary.for_windows
        ]
        linked = {name for _, binary in loadable for name in binary.needed}
        loadable.sort(key=lambda pair: (pair[1].kind, pair[1].soname not in linked), reverse=True)
        processes: list[LoadedProcess] = []
        seen: set[str] = set()
        for entry, binary in loadable:
            if entry.path not in seen and entry.folder not in self._dormant:
                processes.append(self.load(LoadedObject(entry, binary, entry.folder)))
                seen.update(loaded.entry.path for loaded in processes[-1].objects)
        return processes

    def as_loaded(self, path: str) -> LoadedObject | None:
        return self._first_load.get(path)

    def find(self, name: str, user: LoadedObject | None = None) -> FoundLibrary:
        """Where a DT_NEEDED of `user`, or its call of dlopen, would lead."""
        folders: tuple[str, ...]
        if "/" in name:
            path = search_path.expand(name, user.origin if user else "", self._board)
            folder, _, name = (path or "").rpartition("/")
            folders = (folder,) if path else ()
        else:
            folders = self._folders(user)
        if (name, folders) not in self._searches:
            self._searches[name, folders] = self._search(name, folders)
        return self._searches[name, folders]

    def driver_provides(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self._board.driver.libraries)

    def board_provides(self, name: str) -> bool:
        from_os = not self._is_system and self._knowledge.has(name, "in-every-os")
        return from_os or self.driver_provides(name)

    @cached_property
    def _first_load(self) -> dict[str, LoadedObject]:
        return {
            loaded.entry.path: loaded
            for process in reversed(self.processes)
            for loaded in process.objects
        }

    def load(self, root: LoadedObject) -> LoadedProcess:
        process = LoadedProcess([root])
        by_name = {root.binary.soname: FoundLibrary(root.entry, root.origin)}
        # The loader itself is there before any library, so a copy in a wheel never replaces it.
        by_name |= self._running_loader
        paths = {root.entry.path}
        # The list grows as we walk it: the loader goes breadth first.
        for user in process.objects:
            for name in user.binary.needed:
                found = by_name.get(name) or self._find_for(root, name, user)
                process.needs.append(NeededLibrary(user, name, found))
                if found.entry and found.library:
                    by_name[name] = found
                    by_name.setdefault(found.library.soname, found)
                    if found.entry.path not in paths:
                        paths.add(found.entry.path)
                        process.objects.append(
                            LoadedObject(found.entry, found.library, found.folder, user)
                        )
        return process

    @cached_property
    def _running_loader(self) -> dict[str, FoundLibrary]:
        names = {name for _, binary in self._inventory.binaries for name in binary.needed}
        found = {name: self.find(name) for name in names if name.startswith("ld-linux")}
        return {name: loader for name, loader in found.items() if loader.library or loader.on_board}

    def _find_for(self, root: LoadedObject, name: str, user: LoadedObject) -> FoundLibrary:
        found = self.find(name, user)
        if found.entry or found.on_board or root.binary.kind == "program":
            return found
        entry = self._preloaded(root.entry.path, name)
        return FoundLibrary(entry, entry.folder) if entry else found

    def _folders(self, user: LoadedObject | None) -> tuple[str, ...]:
        rpath: list[str] = []
        if user and not user.binary.runpath:
            # RPATH is inherited. RUNPATH is not, and switches off the RPATH beside it.
            for owner in user.with_ancestors():
                if not owner.binary.runpath:
                    rpath += self._expanded(owner, owner.binary.rpath)
        runpath = self._expanded(user, user.binary.runpath) if user else []
        return (*rpath, *self._library_path, *runpath, *self._system_path)

    def _expanded(self, owner: LoadedObject, folders: tuple[str, ...]) -> list[str]:
        expanded = (search_path.expand(folder, owner.origin, self._board) for folder in folders)
        return [
            folder
            for folder in expanded
            if folder is not None and (self._is_system or not search_path.climbs_out(folder))
        ]

    def _search(self, name: str, folders: tuple[str, ...]) -> FoundLibrary:
        injected_into = f"usr/lib/{self._board.triplet}"
        for folder in folders:
            entry = self._inventory.tree.resolve(f"{folder}/{name}")
            if entry and entry.kind == "file" and not self._is_for_another_cpu(entry):
                return FoundLibrary(entry, folder)
            if self._is_system and folder == injected_into and self.driver_provides(name):
                break
        return FoundLibrary(on_board=self.board_provides(name))

    def _is_for_another_cpu(self, entry: FileRecord) -> bool:
        return bool(entry.binary and entry.binary.machine not in ("", self._board.cpu.arch))
