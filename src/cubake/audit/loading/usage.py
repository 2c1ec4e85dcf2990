"""Works out which binaries load when a target is used in the ordinary way.

In a Python package we start from its programs, the modules that it imports, and its main library.
In a Debian package we start from what lies in the public folders. Any other binary counts, except
for alternatives and known plug-ins. From there we follow what is linked, and opened by default.
"""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property

from cubake.audit.loading.alternatives import Alternatives, find_alternatives
from cubake.audit.loading.loader import Loader
from cubake.audit.loading.python_packages import PythonPackages, closure, library_stem
from cubake.inventory.model import Inventory
from cubake.inventory.records import Binary, FatBinaries
from cubake.spec.knowledge import Knowledge

_COMMAND_FOLDERS = ("bin", "sbin")


class Usage:
    def __init__(
        self, inventory: Inventory, loader: Loader, packages: PythonPackages, knowledge: Knowledge
    ) -> None:
        self._inventory, self._loader = inventory, loader
        self._packages, self._knowledge = packages, knowledge
        self.binaries = {
            entry.path: (entry, binary)
            for entry, binary in inventory.binaries
            if binary.kind in ("program", "library") or binary.damage
        }

    def with_dependencies(self, paths: Iterable[str]) -> set[str]:
        return closure(paths, lambda path: (*self._links.get(path, ()), *self._opens(path)))

    @cached_property
    def alternatives(self) -> list[Alternatives]:
        candidates = (pair for path, pair in self.binaries.items() if not self._is_promised(path))
        return list(find_alternatives(candidates, self._packages))

    @cached_property
    def in_alternatives(self) -> set[str]:
        return {path for builds in self.alternatives for build in builds for path in build}

    @cached_property
    def entry_points(self) -> set[str]:
        """Where ordinary use starts. Of alternatives among them, only one is used."""
        start = {path for path in self.binaries if self._is_entry_point(path)}
        for files in self.by_package.values():
            start.update(self._main_files(files))
        return start

    @cached_property
    def certain(self) -> set[str]:
        """What loads whichever of the alternatives are picked."""
        return self.with_dependencies(self.entry_points - self.in_alternatives)

    @cached_property
    def by_package(self) -> dict[str, list[str]]:
        """The programs and libraries of each Python package, without its test data."""
        files: dict[str, list[str]] = {}
        for path in self.binaries:
            if (owner := self._packages.owner_folder(path)) and not self._is_set_aside(path):
                files.setdefault(owner, []).append(path)
        return files

    def modules(self, paths: Iterable[str]) -> list[str]:
        return [path for path in paths if self.binaries[path][1].is_python_module]

    def _is_promised(self, path: str) -> bool:
        """A recipe compiled it for this board, or says that it holds GPU code."""
        placed = self._inventory.manifest_of(path)
        claimed = map(placed.path, placed.manifest.gpu_code) if placed else ()
        return bool(placed and placed.manifest.compiled) or path in claimed

    def _is_set_aside(self, path: str) -> bool:
        name = self.binaries[path][0].name
        return self._packages.is_test_data(path) or self._knowledge.has(name, "optional")

    def _is_entry_point(self, path: str) -> bool:
        if self._is_promised(path):
            return True
        if self._is_set_aside(path):
            return False
        if self.binaries[path][1].for_windows:
            return True  # We do not follow the imports of DLLs, so any of them may load.
        if self._packages.owner(path):
            return self.binaries[path][1].kind == "program" or path in self._packages.imported
        return not self._inventory.debian_package_of(path) or self._is_public(path)

    def _is_public(self, path: str) -> bool:
        """What a Debian package keeps in its own folders, it starts with its own search path."""
        entry, binary = self.binaries[path]
        if binary.gpu_code or path in self._commands:
            return True
        if binary.kind == "program":
            return entry.folder.rpartition("/")[2] in _COMMAND_FOLDERS
        return "-packages/" in path or self._loader.find(entry.name).entry == entry

    @cached_property
    def _commands(self) -> set[str]:
        """The files that the image starts, and those that links in a `bin` folder lead to."""
        tree, config = self._inventory.tree, self._inventory.config
        paths = [*config.config.entrypoint, *config.config.command] if config else []
        paths += (
            entry.path
            for entry in tree
            if entry.kind == "link" and entry.folder.rpartition("/")[2] in _COMMAND_FOLDERS
        )
        return {entry.path for entry in map(tree.resolve, paths) if entry}

    @cached_property
    def candidates(self) -> list[list[str]]:
        """Sets of files of which at least one must load, although we cannot see which is used."""
        debian: dict[str, list[str]] = {}
        for path in self.binaries:
            package = self._inventory.debian_package_of(path)
            if package and not self._is_set_aside(path):
                debian.setdefault(package.name, []).append(path)
        return [*map(self.modules, self.by_package.values()), *debian.values()]

    def _main_files(self, files: list[str]) -> Iterator[str]:
        """A package's largest file of GPU code, and its largest library if it has no modules."""

        def rank(path: str) -> tuple[int, int]:
            entry, binary = self.binaries[path]
            return len(gpu_generations(binary)), entry.size

        if with_gpu_code := [path for path in files if self.binaries[path][1].gpu_code]:
            yield max(self.modules(with_gpu_code) or with_gpu_code, key=rank)
        elif not self.modules(files):
            native = [path for path in files if self._loader.as_loaded(path)]
            yield max(native or files, key=rank)
        yield from self._named_by_imports(files)

    def is_opened_by_import(self, path: str) -> bool:
        """Whether the code of its package shows that it loads, where `certain` also guesses."""
        files = self.by_package.get(self._packages.owner_folder(path))
        named = self._named_by_imports(files) if files else ()
        return path in self._packages.imported or path in named

    def _named_by_imports(self, files: list[str]) -> Iterator[str]:
        sources = self._packages.sources_of(files[0])
        for source in (source for source in sources if source.path in self._packages.imported):
            yield from self._sole_plug_in(source.python.libraries if source.python else (), files)

    @cached_property
    def _links(self) -> dict[str, set[str]]:
        links: dict[str, set[str]] = {}
        for process in self._loader.processes:
            for need in process.needs:
                if need.found.entry:
                    links.setdefault(need.user.entry.path, set()).add(need.found.entry.path)
        return links

    @cached_property
    def _linked(self) -> set[str]:
        return {path for paths in self._links.values() for path in paths}

    def _opens(self, path: str) -> list[str]:
        entry, binary = self.binaries.get(path, (None, None))
        files = self.by_package.get(self._packages.owner_folder(path), [])
        if not entry or not binary:
            return []
        if self._knowledge.suite_of(binary.soname):
            return [part for part in files if self._knowledge.suite_of(self._soname(part))]
        return self._sole_plug_in(binary.named_libraries, files)

    def _sole_plug_in(self, names: Collection[str], files: list[str]) -> list[str]:
        """A file that names one of its package's plug-ins opens it. Among several, it picks."""
        stems = set(map(library_stem, names))
        named = [
            path
            for path in (files if stems else ())
            if library_stem(self.binaries[path][0].name) in stems and path not in self._linked
        ]
        return named if len(named) == 1 and named[0] not in self.in_alternatives else []

    def _soname(self, path: str) -> str:
        return self.binaries[path][1].soname


def gpu_generations(binary: Binary) -> set[int]:
    return {entry.sm // 10 for group in binary.gpu_code for entry in group.entries}


def is_for_single_gpus(groups: Iterable[FatBinaries]) -> bool:
    """Whether GPU code was written for particular GPUs, and not merely compiled for too few."""
    targets = [target for group in groups for target in group.entries]
    if any(target.kind == "ptx" and not target.mark for target in targets):
        return False
    return len({target.sm // 10 for target in targets}) == 1 or any(
        target.mark for target in targets
    )
