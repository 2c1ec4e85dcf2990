"""Reports libraries that the loader would not find."""

import posixpath
import re
from collections.abc import Iterator

from cubake.audit.analysis import AuditSubject
from cubake.audit.cuda.driver import LIBCUDA
from cubake.audit.findings import Finding, Severity
from cubake.audit.loading import dlls
from cubake.audit.loading.loader import LoadedProcess, NeededLibrary
from cubake.inventory.model import Distribution
from cubake.inventory.records import FileRecord
from cubake.spec.knowledge import matches
from cubake.text import listed

NAME = "missing-library"
_LIBRARY_NAME = re.compile(r".+\.so(\.\d+)*")
# Kubernetes mounts the driver here when the container starts.
_DRIVER_MOUNT = "/usr/local/nvidia/"
_INSTALL_FOLDERS = ("/usr/", "/lib/", "/lib64/", "/opt/")


def check(subject: AuditSubject) -> Iterator[Finding]:
    if subject.board.is_windows:
        yield from dlls.missing(subject, NAME)
        return
    present = _libraries_by_name(subject)
    if subject.role == "part":
        yield from _expectations(subject, present)
        return
    processes = [
        process for process in subject.loader.processes if not _is_driver_extra(subject, process)
    ]
    programs = [process for process in processes if process.root.binary.kind == "program"]
    in_programs = {
        need.name for program in programs for need in program.needs if need.found.library
    }
    unmet = [(process, need) for process in processes for need in process.needs if _is_unmet(need)]
    for process, need in unmet:
        host_may_load = need.name in in_programs or _is_plug_in_of_package(subject, process)
        plug_in = process.root.binary.kind == "library" and need.name in present and host_may_load
        yield _not_found(subject, need, present.get(need.name), plug_in)
    yield from _interpreters(subject, programs)
    yield from _opened_at_run_time(subject, present)
    yield from _dangling_links(subject)
    yield from _build_tree_paths(subject, {need.user.entry.path for _, need in unmet})


def _is_unmet(need: NeededLibrary) -> bool:
    """A stub of the driver and a damaged file count as found: other rules report them."""
    entry = need.found.entry
    if entry and (LIBCUDA.fullmatch(need.name) or _is_damaged(entry)):
        return False
    return not (need.found.library or need.found.on_board)


def _is_driver_extra(subject: AuditSubject, process: LoadedProcess) -> bool:
    entry = process.root.entry
    is_extra = subject.knowledge.has(entry.name, "driver-extra")
    return is_extra and subject.is_in_overlay(entry.path)


def _is_damaged(entry: FileRecord) -> bool:
    return bool(entry.binary and entry.binary.damage)


def _is_plug_in_of_package(subject: AuditSubject, process: LoadedProcess) -> bool:
    """Packages often load their libraries by path. Ours promise to need no such help."""
    path = process.root.entry.path
    return subject.is_packaged(path) and not subject.inventory.manifest_of(path)


def _libraries_by_name(subject: AuditSubject) -> dict[str, FileRecord]:
    return {
        name: entry
        for entry, binary in subject.inventory.binaries
        if binary.kind == "library" and binary.machine == subject.board.cpu.arch
        for name in (entry.name, binary.soname)
    }


def _expectations(subject: AuditSubject, present: dict[str, FileRecord]) -> Iterator[Finding]:
    needs = [need for process in subject.loader.processes for need in process.needs]
    outside = [need for need in needs if _is_unmet(need) and need.name not in present]
    lacking = [(need, _only_provider(subject, need)) for need in outside]
    for need, package in lacking:
        if package:
            yield Finding(
                NAME,
                "error",
                need.user.entry.path,
                f"It needs {need.name}, which only {package.name} brings, and {package.name} "
                f"{package.version} lacks it.",
                f"Install the build of {package.name} that it was made for.",
                cause=package.folder,
            )
    outside = [need for need, package in lacking if not package]
    names = listed(sorted({need.name for need in outside}), most=30)
    for need in outside:
        yield Finding(
            NAME,
            "note",
            need.user.entry.path,
            f"It expects {names} from elsewhere.",
            "Install them where it will run. An audit of the whole image checks that.",
        )


def _only_provider(subject: AuditSubject, need: NeededLibrary) -> Distribution | None:
    """The installed package from which the library would have to come."""
    for known in subject.knowledge.own_libraries:
        if matches(need.name, known.names):
            return next(iter(subject.packages.seen_from(need.user.entry.path, known.package)), None)
    return None


def _not_found(
    subject: AuditSubject, need: NeededLibrary, elsewhere: FileRecord | None, plug_in: bool
) -> Finding:
    path, name = need.user.entry.path, need.name
    if need.found.entry and not need.found.entry.size and subject.loader.driver_provides(name):
        message = (
            f"It needs {name}, and {need.found.entry.path} is an empty placeholder. The container "
            "runtime mounts the library over it, if the board has it installed."
        )
        return Finding(NAME, "warning", path, message, f"Check that the board has {name}.")
    if need.found.entry:
        message = f"It needs {name}, and the loader would stop at {need.found.entry.path}"
        return Finding(
            NAME, "error", path, f"{message}, which is no library.", "Replace that file."
        )
    if elsewhere and plug_in:
        message = (
            f"It needs {name}, which lies off its search path, at {elsewhere.path}. "
            "It loads only into a program that has loaded that first."
        )
        return Finding(NAME, "warning", path, message, _put_on_path(name, elsewhere))
    if elsewhere:
        message = f"It needs {name}, and the loader would not find it at {elsewhere.path}."
        return Finding(NAME, "error", path, message, _put_on_path(name, elsewhere))
    if subject.role == "bundle" and subject.knowledge.has(name, "in-os-packages"):
        message = f"It needs {name}, which the OS of {subject.board.name} may not have installed."
        return Finding(NAME, "warning", path, message, f"Ship {name}, or install it on the board.")
    message = f"It needs {name}, which neither the {subject.role} nor the board's driver provides."
    fix = f"Add the package or layer that holds {name}."
    if package := subject.knowledge.debian_package_of(name):
        fix = f"Add the package that holds {name}. On Debian 13 that is {package}, for `apt`."
    return Finding(NAME, "error", path, message, fix)


def _put_on_path(name: str, library: FileRecord) -> str:
    link = "" if library.name == name else f"See that a link {name} leads to {library.name}. "
    return (
        f"{link}Put {library.folder or 'its folder'} on the search path: by a RUNPATH that starts "
        "with $ORIGIN, or by LD_LIBRARY_PATH (tell the audit with `cubake audit --library-path`)."
    )


def _interpreters(subject: AuditSubject, programs: list[LoadedProcess]) -> Iterator[Finding]:
    for program in programs:
        wanted = program.root.binary.interpreter
        on_board = wanted.startswith(("/lib/", "/lib64/")) and subject.loader.board_provides(
            posixpath.basename(wanted)
        )
        if wanted and not on_board and not subject.inventory.tree.resolve(wanted):
            message = f"Its loader, {wanted}, is absent, so it will not start."
            fix = "Run it on the C library that it was linked for, or link it for glibc."
            yield Finding(NAME, "error", program.root.entry.path, message, fix)


def _opened_at_run_time(subject: AuditSubject, present: dict[str, FileRecord]) -> Iterator[Finding]:
    for placed in subject.inventory.manifests:
        manifest = placed.manifest
        paths = [placed.path(name) for name in manifest.gpu_code or manifest.files]
        users = [user for user in map(subject.loader.as_loaded, paths) if user]
        for name in manifest.opens:
            outcomes = [subject.loader.find(name, user) for user in (*users, None)]
            if any(found.library or found.on_board for found in outcomes):
                continue
            if name in present and (misplaced := present[name]):
                problem, fix = "off the search path", _put_on_path(name, misplaced)
            else:
                problem, fix = "absent", "Add the layer that holds it to the recipe's `needs`."
            message = f"The recipe {manifest.recipe} opens {name} at run time, and it is {problem}."
            yield Finding(NAME, "error", users[0].entry.path if users else ".", message, fix)


def _dangling_links(subject: AuditSubject) -> Iterator[Finding]:
    inventory = subject.inventory
    for entry in inventory.tree:
        if entry.kind != "link" or inventory.tree.resolve(entry.path):
            continue
        # Every OS image has links to /proc, or to manuals that were left out.
        matters = _LIBRARY_NAME.fullmatch(entry.name) or inventory.manifest_of(entry.path)
        target = posixpath.basename(entry.link)
        to_board = entry.link.startswith("/") or subject.role == "image"
        if entry.link.startswith(_DRIVER_MOUNT):
            continue
        if matters and not (to_board and subject.loader.board_provides(target)):
            yield Finding(
                NAME,
                _grade_of_link(subject, entry),
                entry.path,
                f"This link leads to {entry.link}, where there is nothing in the {subject.role}.",
                "Ship that file too and make the link relative, or remove the link.",
                cause=f"links in {entry.folder}",
            )


def _grade_of_link(subject: AuditSubject, link: FileRecord) -> Severity:
    inventory = subject.inventory
    if (
        subject.role == "image"
        and link.name.endswith(".so")
        and not inventory.manifest_of(link.path)
    ):
        # A name without a version is for the linker, unless something loads it by that name.
        users = (binary for _, binary in inventory.binaries)
        if not any(link.name in (*user.needed, *user.named_libraries) for user in users):
            return "note"
    return "warning" if inventory.debian_package_of(link.path) else "error"


def _came_as_it_is(subject: AuditSubject, path: str) -> bool:
    inherited = subject.inventory.is_inherited(path)
    return inherited or subject.is_packaged(path) or subject.is_in_overlay(path)


def _build_tree_paths(subject: AuditSubject, failing: set[str]) -> Iterator[Finding]:
    tree = subject.inventory.tree
    for entry, binary in subject.inventory.binaries:
        stale = [
            folder
            for folder in binary.runpath or binary.rpath
            if folder.startswith("/")
            and not f"{folder}/".startswith(_INSTALL_FOLDERS)
            and not tree.resolve(folder)
        ]
        harmful = entry.path in failing or subject.is_compiled_by_recipe(entry.path)
        # What a package left in a file that loads all the same is nothing its user can mend.
        if stale and (harmful or not _came_as_it_is(subject, entry.path)):
            yield Finding(
                NAME,
                "error" if harmful else "warning",
                entry.path,
                f"Its RPATH names {listed(stale)}, which only the machine that built it has.",
                "Link with `-Wl,-rpath,'$ORIGIN'` (CMake: `-DCMAKE_INSTALL_RPATH='$ORIGIN' "
                "-DCMAKE_BUILD_WITH_INSTALL_RPATH=ON`), or mend it with patchelf.",
            )
