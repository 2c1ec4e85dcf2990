"""Gives a stage that installs another CPU's packages the builder's own dpkg, Perl and coreutils.

Under QEMU, starting these costs more than their work. They write the same bytes on every CPU.
Whatever could tell a package's script the builder's CPU stays emulated: uname, ldconfig, bash,
Python, and Perl for all but a few of Debian's own programs.
"""

import posixpath
import re
from collections.abc import Iterable
from pathlib import Path

from cubake.files import tree as trees
from cubake.files.archives.content import Window
from cubake.files.tree import File, FileTree
from cubake.spec.manifest import Input

_FOLDER = "/cubake/native"
"""Where the templates mount the tools. Their scripts put its bin/ first on the PATH."""
_LOADERS = (b"/lib64/ld-linux-x86-64.so.2\0", b"/lib/ld-linux-aarch64.so.1\0")
_PROGRAMS = (
    *("basename", "cat", "chgrp", "chmod", "chown", "cmp", "cp", "cut", "date", "dirname"),
    *("dpkg-deb", "dpkg-split", "expr", "find", "getopt", "grep", "head", "install", "ln", "ls"),
    *("md5sum", "mkdir", "mktemp", "mv", "readlink", "realpath", "rm", "rmdir", "sed", "sort"),
    *("stat", "tail", "tar", "touch", "tr", "uniq", "wc"),
)
_OF_DPKG = (
    *("dpkg-divert", "dpkg-query", "dpkg-realpath", "dpkg-statoverride", "dpkg-trigger"),
    "update-alternatives",
)
_START_DPKG = f"""#!{_FOLDER}/dash
PERL5OPT='-I{_FOLDER}/hook -MNativePerl' exec {_FOLDER}/dpkg "$@"
"""
# debconf's front end is started by its path, so only the emulated Perl itself can hand it over.
# These programs are essential to Debian, and so use no module beyond those of perl-base.
_HAND_OVER = rf"""
exec '{_FOLDER}/perl', '-I{_FOLDER}/perl-base', $0, @ARGV
  if $^X ne '{_FOLDER}/perl' and $0 =~ m{{^/usr/(share/debconf/frontend
    | bin/deb-systemd-helper | sbin/pam-auth-update | sbin/update-rc\.d)$}}x;
1;
"""


def native_tools(system: FileTree) -> FileTree:
    """`system` is the base's Debian release for the builder's CPU."""
    libraries = {
        posixpath.basename(path): system[path]
        for path, _ in trees.select(system, "usr/lib/*-linux-gnu/*.so*")
    }
    tools = trees.under("lib", libraries)
    for name, library in libraries.items():
        if name.startswith("ld-linux") and isinstance(library, File):
            tools["ld.so"] = File.of(_searching_our_folder(library.read()), 0o755)
    return tools | trees.under("bin", _programs(system, _PROGRAMS))


def native_dpkg(system: FileTree, builder: str, board: str) -> FileTree:
    """Gives the builder's dpkg as one for the board. Both CPUs have Debian's names.

    dpkg knows its CPU only as a name that is compiled in, and amd64 is as long as arm64.
    """
    renamed = {builder.encode(): board.encode()}
    tools = _programs(system, ["dpkg"], renamed) | _programs(system, ["dash", "perl"])
    tools |= trees.under("bin", _programs(system, _OF_DPKG, renamed))
    helper = {b"#!/bin/sh\n": f"#!{_FOLDER}/dash\n".encode()}
    tools |= trees.under("bin", _programs(system, ["dpkg-maintscript-helper"], helper))
    modules = trees.select(system, "usr/lib/*-linux-gnu/perl-base")
    tools |= {tail: system[path] for path, tail in modules}
    return tools | {
        "bin/dpkg": File.of(_START_DPKG.encode(), 0o755),
        "hook/NativePerl.pm": File.of(_HAND_OVER.encode()),
    }


def dpkg_version(packages: Iterable[Input]) -> str:
    return next((package.version for package in packages if package.name == "dpkg"), "")


def names_a_tool(exported: Path) -> bool:
    """Whether a package's script has recorded a tool's path, or has copied the tool itself."""
    path = re.compile(rf"{_FOLDER}/\w".encode())
    with exported.open("rb") as file:
        return any(map(path.search, Window.of_file(file).overlapping_chunks()))


def _searching_our_folder(loader: bytes) -> bytes:
    """A package's script may set LD_LIBRARY_PATH for a program of its own, and then run a tool."""
    ours = f"{_FOLDER}/lib".encode()
    return re.sub(rb"/usr/lib/\w+-linux-gnu/", lambda old: ours.ljust(len(old[0]), b"/"), loader)


def _programs(
    system: FileTree, names: Iterable[str], edits: dict[bytes, bytes] | None = None
) -> FileTree:
    """The stage has the board's libraries only, so the usual path of the loader leads nowhere."""
    loaders = {old: f"{_FOLDER}/ld.so".encode().ljust(len(old), b"\0") for old in _LOADERS}
    programs: FileTree = {}
    for name in names:
        if isinstance(file := system.get(f"usr/bin/{name}"), File):
            content = file.read()
            for old, new in (loaders | (edits or {})).items():
                content = content.replace(old, new)
            programs[name] = File.of(content, 0o755)
    return programs
