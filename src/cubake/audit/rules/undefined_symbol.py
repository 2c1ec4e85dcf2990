"""Reports symbols that a binary needs and that none of the libraries loaded with it define."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property

from cubake.audit.analysis import AuditSubject
from cubake.audit.findings import Finding
from cubake.audit.loading.loader import LoadedObject, LoadedProcess, NeededLibrary
from cubake.inventory.binary.symbols import ExportedKeys, keys_that_satisfy
from cubake.inventory.records import Binary
from cubake.text import as_version, counted, dotted, listed

NAME = "undefined-symbol"
_OF_THE_DRIVER = re.compile(r"cu[A-Z]|cuvid|nvml|Nv")
_OF_PYTHON = re.compile(r"_?Py")
# The first name in a C++ symbol, which is a namespace or a class. The standard library has none.
_CPP_NAME = re.compile(r"_Z(?:T[VIS])?N?K?(\d{1,3})(?!__cxxabiv1|__gnu_|\d)(\w+)")
_C_PREFIX = re.compile(r"_*([A-Za-z][a-z0-9]{2,})[_A-Z]")


def check(subject: AuditSubject) -> Iterator[Finding]:
    resolver = _Resolver(subject)
    for process in subject.loader.processes:
        if not subject.is_for_other_python(process.root.entry):
            yield from resolver.findings(process)


class _Resolver:
    def __init__(self, subject: AuditSubject) -> None:
        self._subject = subject
        self._unresolved: dict[tuple[str, tuple[str, ...]], list[str]] = {}
        self._reported: set[str] = set()
        self._defined = _Definitions()

    def findings(self, process: LoadedProcess) -> Iterator[Finding]:
        needs: dict[str, list[NeededLibrary]] = {}
        for need in process.needs:
            needs.setdefault(need.user.entry.path, []).append(need)
        for user in process.objects:
            own = needs.get(user.entry.path, [])
            if user.entry.path in self._reported or not (missing := self._left_over(user, own)):
                continue
            missing = self._defined.lacking(missing, [loaded.binary for loaded in process.objects])
            missing = self._not_from_the_host(self._certain(missing, user, own, process), process)
            if missing:
                self._reported.add(user.entry.path)
                yield self._of_newer_glibc(user, missing) or _finding(
                    user, missing, own, self._defined
                )

    @cached_property
    def _too_new(self) -> dict[str, str]:
        """The symbols that came after the target's glibc, each with the release that added it."""
        glibc = self._subject.glibc
        return {
            name: release
            for known in self._subject.knowledge.glibc
            for release, names in known.added.items()
            if glibc and as_version(release) > glibc
            for name in names
        }

    def _of_newer_glibc(self, user: LoadedObject, missing: list[str]) -> Finding | None:
        names = [name for name in missing if name in self._too_new]
        if not names:
            return None
        release = max((self._too_new[name] for name in names), key=as_version)
        return Finding(
            NAME,
            "error",
            user.entry.path,
            f"It needs {listed(names, 3)} of glibc {release}, and would run on glibc "
            f"{dotted(self._subject.glibc)}. It will fail with 'undefined symbol'.",
            f"Run it in an image with glibc {release} or newer, or compile all of it, with its "
            "static libraries, on an older system.",
            cause="newer glibc",
        )

    def _left_over(self, user: LoadedObject, needs: list[NeededLibrary]) -> list[str]:
        """What its own libraries do not define. That is the same in most processes."""
        found = tuple(need.found.entry.path if need.found.entry else "" for need in needs)
        if (key := (user.entry.path, found)) not in self._unresolved:
            imported = user.binary.symbols.imported if user.binary.symbols else []
            libraries = [need.found.library for need in needs if need.found.library]
            # Where a library or a whole version is absent, another rule says so.
            present = {
                version
                for need in needs
                if (library := need.found.library) and library.symbols
                for soname, version in user.binary.needs_versions
                if soname == need.name
                if version in library.defines_versions or not library.defines_versions
            }
            judged = [name for name in imported if name.partition("@")[2] in ("", *present)]
            self._unresolved[key] = self._defined.lacking(judged, libraries)
        return self._unresolved[key]

    def _certain(
        self,
        names: list[str],
        user: LoadedObject,
        needs: list[NeededLibrary],
        process: LoadedProcess,
    ) -> list[str]:
        """A symbol without a version may come from any library, also one that we cannot see."""
        unseen = [need for need in process.needs if not _symbols_of(need)] if names else []
        if any(not need.found.on_board for need in unseen):
            # A name that is reserved for the C library comes from no other.
            reserved = [name for name in self._too_new if name.startswith("__")]
            return [name for name in names if "@" in name or name in reserved]
        subject, root = self._subject, process.root.binary
        is_whole = (root.kind == "program" or root.is_python_module) and subject.role != "part"
        expected: dict[str, bool] = {}

        def is_certain(name: str) -> bool:
            if name in self._too_new:
                return True
            if _OF_THE_DRIVER.match(name):
                return False
            if _OF_PYTHON.match(name):
                return bool(subject.pythons) and root.is_python_module
            if is_whole and (not unseen or _CPP_NAME.match(name)):
                return True
            # A plug-in may expect symbols of a host that is elsewhere, so only its libraries count.
            if (family := _family(name)) not in expected:
                expected[family] = bool(_expected_in(name, user, needs, self._defined))
            return expected[family]

        return [name for name in names if "@" in name or is_certain(name)]

    def _not_from_the_host(self, missing: list[str], process: LoadedProcess) -> list[str]:
        """A library also sees the program that opens it, and whatever that has loaded globally."""
        if not missing or process.root.binary.kind == "program":
            return missing
        loaded = {loaded.binary.soname for loaded in process.objects} - {""}
        hosts = (host for host in self._hosts if host.soname not in loaded)
        plain = self._defined.lacking([name for name in missing if "@" not in name], hosts)
        return [name for name in missing if "@" in name] + plain

    @cached_property
    def _hosts(self) -> list[Binary]:
        """The interpreter defines most of what is left over, so it comes first."""
        pairs = sorted(
            (pair for pair in self._subject.inventory.binaries if pair[1].symbols),
            key=lambda pair: ("python3" not in pair[0].name, pair[1].kind != "program"),
        )
        return [binary for _, binary in pairs]


def _symbols_of(need: NeededLibrary) -> bool:
    return bool(need.found.library and need.found.library.symbols)


class _Definitions:
    """Keeps each library's keys decoded, since many files ask the same large ones."""

    def __init__(self) -> None:
        self._exports_of = cache(ExportedKeys)
        self._keys_of = cache(keys_that_satisfy)

    def lacking(self, names: list[str], libraries: Iterable[Binary]) -> list[str]:
        keys = {name: self._keys_of(name) for name in names}
        wanted = {key for pair in keys.values() for key in pair}
        for symbols in filter(None, (library.symbols for library in libraries)):
            if not keys:
                break
            if found := self._exports_of(symbols).among(wanted):
                keys = {name: pair for name, pair in keys.items() if found.isdisjoint(pair)}
                wanted = {key for pair in keys.values() for key in pair}
        return list(keys)


def _family(name: str) -> str:
    """The namespace of a C++ symbol, or the prefix of a C one."""
    if cpp := _CPP_NAME.match(name):
        return cpp[2][: int(cpp[1])]
    prefix = None if name.startswith("_Z") else _C_PREFIX.match(name)
    return prefix[1] if prefix else ""


def _expected_in(
    name: str, user: LoadedObject, needs: list[NeededLibrary], defined: _Definitions
) -> NeededLibrary | None:
    """The library that the symbol's version names, or that is named like it or has its kin."""
    if version := name.partition("@")[2]:
        sonames = [soname for soname, needed in user.binary.needs_versions if needed == version]
        return next((need for need in needs if need.name in sonames), None)
    if not (family := _family(name)) or not user.binary.symbols:
        return None
    kin = [other for other in user.binary.symbols.imported if family in other and "@" not in other]
    kin = [other for other in kin if _family(other) == family]
    visible = [need for need in needs if _symbols_of(need)]
    for need in visible:
        if need.found.library and len(defined.lacking(kin, [need.found.library])) < len(kin):
            return need
    named = (need for need in visible if re.match(rf"lib{re.escape(family)}\b", need.name, re.I))
    return next(named, None)


def _finding(
    user: LoadedObject, missing: list[str], needs: list[NeededLibrary], defined: _Definitions
) -> Finding:
    need = _expected_in(missing[0], user, needs, defined)
    more = f" and {counted(len(missing) - 1, 'more symbol')}" if len(missing) > 1 else ""
    if need and need.found.entry:
        provider = need.found.entry.path
        lack = f"which {provider} does not define"
        fix = f"Install the {need.name} that it was built against, or build it against this one."
    else:
        provider, lack = "", "which nothing that loads with it defines"
        fix = "Install the versions of its libraries that it was built against, or build it again."
    return Finding(
        NAME,
        "error",
        user.entry.path,
        f"It needs {missing[0]}{more}, {lack}. It will fail with 'undefined symbol'.",
        fix,
        cause=f"symbols of {provider}",
    )
