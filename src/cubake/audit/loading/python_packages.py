"""Works out which Python a target has, and what its packages import, require and load."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from cubake.inventory.model import Distribution, Inventory
from cubake.inventory.records import FileRecord
from cubake.spec.manifest import PREFIX, PYTHON_FOLDER

_TEST_FOLDERS = {"test", "tests", "testdata"}
_REQUIREMENT = re.compile(r"([\w.-]+)\s*(?:\[([^\]]*)\])?")
_FOR_EXTRA = re.compile(r"""\bextra\s*==\s*["']([^"']*)""")
_INTERPRETER = re.compile(r"(?:python|libpython)(3\.\d+t?)(?:\.so[\d.]*)?")
_SITE = re.compile(r"(?:^|/)python(3\.\d+t?)/(?:site|dist)-packages/")
_TAGGED_MODULE = re.compile(r"([^.]+)\.cpython-3(\d+t?)[dm]*-[\w-]+\.so")


def closure(start: Iterable[str], following: Callable[[str], Iterable[str]]) -> set[str]:
    """Return `start`, and all that can be reached from it."""
    reached = set(start)
    waiting = list(reached)
    while waiting:
        new = set(following(waiting.pop())) - reached
        reached |= new
        waiting += new
    return reached


def library_stem(name: str) -> str:
    return name.partition(".so")[0]


class PythonPackages:
    """A package is known here by its metadata folder, since two environments may each have it."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self.installed = {
            package.folder: package
            for package in inventory.distributions
            if not self._is_vendored(package)
        }
        self._helpers: dict[str, tuple[set[str], set[str]]] = {}

    def owner(self, path: str) -> Distribution | None:
        owners = self._inventory.distributions_of(path)
        return next((package for package in owners if package.folder in self.installed), None)

    def owner_folder(self, path: str) -> str:
        package = self.owner(path)
        return package.folder if package else ""

    def seen_from(self, path: str, name: str) -> list[Distribution]:
        """The copies of a package that this file may get: the one beside it, or else any."""
        copies = [package for package in self.installed.values() if package.canonical_name == name]
        return [package for package in copies if package.site == self._site(path)] or copies

    def is_test_data(self, path: str) -> bool:
        package = self.owner(path)
        inside = path.removeprefix(package.site) if package else ""
        return not _TEST_FOLDERS.isdisjoint(inside.split("/")[:-1])

    def has_cuda_sources(self, package: Distribution) -> bool:
        return package.folder in self._with_cuda_sources

    def sources_of(self, path: str) -> list[FileRecord]:
        """The Python files of the package that owns this path, without its tests."""
        return self._sources_by_package.get(self.owner_folder(path), [])

    def is_dependency(self, package: Distribution) -> bool:
        """Whether it is here because another package requires it."""
        return any(package.folder in required for required in self._requirements.values())

    def required_by(self, package: Distribution) -> list[Distribution]:
        return [self.installed[folder] for folder in self._requirements[package.folder]]

    @cached_property
    def imported(self) -> set[str]:
        """The files that are certain to load when a package or one of its sub-packages does."""
        start = (
            path
            for path, entry in self._sources.items()
            if entry.name == "__init__.py" or entry.folder == self._site(path)
            if not self.is_test_data(path)
        )
        return closure(start, self._imports)

    def is_imported_by_name(self, path: str) -> bool:
        return any(path in self._imports(source) for source in self._sources if source != path)

    def preloaded(self, user: str, soname: str) -> FileRecord | None:
        """The library that Python code would have loaded by the time that it loads `user`.

        That is how an extension of a framework finds the framework's libraries.
        """
        package = self.owner(user)
        if not package:
            return None
        helpers, named = self._helpers_of(package)
        sites = self._sites_seen_from(package.site)
        libraries = [one for site in sites for one in self._libraries.get((site, soname), ())]
        for library in sorted(libraries, key=lambda entry: self.owner(entry.path) is not package):
            owner = self.owner_folder(library.path)
            if owner in helpers or library_stem(soname) in named:
                return library
            if owner == package.folder and self._is_linked_by_sibling(library, user):
                return library
        return None

    def _is_vendored(self, package: Distribution) -> bool:
        owners = self._inventory.distributions_of(f"{package.folder}/METADATA")
        return any(owner.site != package.site for owner in owners)

    def _site(self, path: str) -> str:
        package = self.owner(path)
        return package.site if package else ""

    def _sites_seen_from(self, site: str) -> tuple[str, ...]:
        """Our packages share their Python with those of a foreign base."""
        return (site, *self._sites_of_base) if site == f"{PREFIX}/{PYTHON_FOLDER}" else (site,)

    @cached_property
    def _sites_of_base(self) -> list[str]:
        inherited = filter(self._inventory.is_inherited, self.installed)
        return sorted({self.installed[folder].site for folder in inherited})

    @cached_property
    def _sources(self) -> dict[str, FileRecord]:
        return {
            entry.path: entry
            for entry in self._inventory.tree
            if entry.python and self.owner(entry.path)
        }

    @cached_property
    def _sources_by_package(self) -> dict[str, list[FileRecord]]:
        sources: dict[str, list[FileRecord]] = {}
        for path, entry in self._sources.items():
            if not self.is_test_data(path):
                sources.setdefault(self.owner_folder(path), []).append(entry)
        return sources

    @cached_property
    def _modules(self) -> dict[str, list[str]]:
        """The files that an import reaches, by the module's path without a suffix."""
        modules: dict[str, list[str]] = {}
        for entry in self._inventory.tree:
            if entry.name.endswith(".py") or (entry.binary and entry.binary.is_python_module):
                stem = posixpath.join(entry.folder, entry.name.partition(".")[0])
                modules.setdefault(stem.removesuffix("/__init__"), []).append(entry.path)
        return modules

    @cached_property
    def _libraries(self) -> dict[tuple[str, str], list[FileRecord]]:
        libraries: dict[tuple[str, str], list[FileRecord]] = {}
        for entry, binary in self._inventory.binaries:
            if binary.kind == "library" and (package := self.owner(entry.path)):
                for name in {binary.soname, entry.name} if "stubs" not in entry.folder else ():
                    libraries.setdefault((package.site, name), []).append(entry)
        return libraries

    @cached_property
    def _with_cuda_sources(self) -> set[str]:
        return {
            folder
            for folder, package in self.installed.items()
            for file in package.files
            if file.path.endswith(".cu") and not self.is_test_data(file.path)
        }

    @cached_property
    def _requirements(self) -> dict[str, set[str]]:
        folders = {
            (package.site, package.canonical_name): folder
            for folder, package in self.installed.items()
        }
        required: dict[str, set[str]] = {folder: set() for folder in self.installed}

        def follow(wanted: str) -> Iterator[str]:
            """`wanted` is a package's folder and one of its extras, or none."""
            folder, _, extra = wanted.rpartition(" ")
            package = self.installed[folder]
            for name, extras in _requirements_of(package, extra):
                copies = (folders.get((site, name)) for site in self._sites_seen_from(package.site))
                found = next(filter(None, copies), None)
                if found:
                    required[folder].add(found)
                    yield from (f"{found} {its_extra}" for its_extra in extras)

        closure((f"{folder} " for folder in self.installed), follow)
        return required

    def _imports(self, path: str) -> Iterator[str]:
        entry = self._sources.get(path)
        if not entry or not entry.python:
            return
        site = self._site(path)
        for statement in entry.python.imports.split():
            module, _, names = statement.partition(":")
            dots = len(module) - len(module.lstrip("."))
            top = module.partition(".")[0]
            homes = (one for one in self._sites_seen_from(site) if f"{one}/{top}" in self._modules)
            stem = entry.folder.rsplit("/", dots - 1)[0] if dots else next(homes, site)
            for part in filter(None, module.split(".")):
                stem = f"{stem}/{part}" if stem else part
                yield from self._modules.get(stem, ())
            for name in filter(None, names.split(",")):
                yield from self._modules.get(f"{stem}/{name}", ())
        for name in entry.python.opens:
            libraries = (library.path for library in self._libraries.get((site, name), ()))
            yield from (found for found in libraries if self.owner(found) is self.owner(path))

    def _helpers_of(self, package: Distribution) -> tuple[set[str], set[str]]:
        """The packages that it imports or requires, and the libraries that they or it name."""
        if package.folder not in self._helpers:
            sources = self._sources_by_package.get(package.folder, [])
            files = {path for source in sources for path in self._imports(source.path)}
            direct = {package.folder, *map(self.owner_folder, files)} - {""}
            related = closure(direct, self._requirements.__getitem__)
            named = {
                library_stem(name)
                for folder in related
                for source in self._sources_by_package.get(folder, ())
                for name in (source.python.libraries if source.python else ())
            }
            self._helpers[package.folder] = (related - {package.folder}, named)
        return self._helpers[package.folder]

    def _is_linked_by_sibling(self, library: FileRecord, user: str) -> bool:
        return any(
            library.name in binary.needed and (binary.rpath or binary.runpath)
            for entry, binary in self._inventory.binaries
            if entry.path != user and self.owner(entry.path) is self.owner(user)
        )


def may_require(package: Distribution) -> set[str]:
    """The names of what it requires, with any extra or none."""
    extras = _FOR_EXTRA.findall(" ".join(package.fields.get("requires-dist", ())))
    return {name for extra in {"", *extras} for name, _ in _requirements_of(package, extra)}


def _requirements_of(package: Distribution, extra: str) -> Iterator[tuple[str, list[str]]]:
    """The name and extras of each. Other markers need no test, since only what is here counts."""
    for line in package.fields.get("requires-dist", ()):
        found = _REQUIREMENT.match(line)
        if found and extra in (_FOR_EXTRA.findall(line) or [""]):
            yield re.sub(r"[-_.]+", "-", found[1]).lower(), re.findall(r"[\w.-]+", found[2] or "")


def pythons_in(inventory: Inventory) -> set[str]:
    names = (entry.name for entry, _ in inventory.binaries)
    return {found[1] for found in map(_INTERPRETER.fullmatch, names) if found}


def python_of_folder(path: str) -> str:
    """The version in a path such as lib/python3.12/site-packages, or nothing."""
    found = _SITE.search(path)
    return found[1] if found else ""


def python_of_module(name: str) -> str:
    """The only version that finds a module with this file name, or nothing if all do."""
    found = _TAGGED_MODULE.fullmatch(name)
    return f"3.{found[2]}" if found else ""
