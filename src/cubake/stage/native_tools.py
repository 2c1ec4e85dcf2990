"""Gives an emulated dpkg the builder's own build of the small programs that it starts most.

Under QEMU, starting a program costs more than the work that most of them do. These write the same
bytes on every CPU, so a layer does not depend on whether they were used.
"""

import posixpath

from cubake.files import tree as trees
from cubake.files.tree import File, FileTree

FOLDER = "/cubake/native"
"""Where the templates mount them."""
_FOR_DPKG = ("dpkg-deb", "dpkg-split", "rm", "tar")
_FOR_SCRIPTS = ("cat", "chmod", "cp", "find", "grep", "ln", "mkdir", "mv", "sed", "sort")
_LOADERS = (b"/lib64/ld-linux-x86-64.so.2\0", b"/lib/ld-linux-aarch64.so.1\0")


def native_tools(system: FileTree) -> FileTree:
    """`system` is the base's Debian release for the builder's CPU."""
    libraries = {
        posixpath.basename(path): system[path]
        for path, _ in trees.select(system, "usr/lib/*-linux-gnu/*.so*")
    }
    tools = trees.under("lib", libraries)
    for name, library in libraries.items():
        if name.startswith("ld-linux") and isinstance(library, File):
            tools["ld.so"] = library
    for name in (*_FOR_DPKG, *_FOR_SCRIPTS):
        if isinstance(program := system.get(f"usr/bin/{name}"), File):
            tools[f"bin/{name}"] = File.of(_with_our_loader(program.read()), 0o755)
    return tools


def _with_our_loader(program: bytes) -> bytes:
    """The stage has the board's libraries only, so the usual path of the loader leads nowhere."""
    for loader in _LOADERS:
        program = program.replace(loader, f"{FOLDER}/ld.so".encode().ljust(len(loader), b"\0"), 1)
    return program
