"""Reads what apt needs to know of an image: its packages, sources, keys and preferences.

The image's apt.conf is not read, since it can name programs, which apt would run on this machine.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from email import message_from_string
from typing import Self

from cubake.files.system import SystemFiles
from cubake.files.tree import File, FileTree
from cubake.spec.bases import ARMOUR, AptRepository, key_file
from cubake.store import fingerprint

_ONE_LINE = re.compile(r"^[ \t]*deb[ \t]+(?:\[(.*?)\][ \t]*)?(\S+)[ \t]+([^\s#]+)([^#\n]*)", re.M)
_Stanza = Mapping[str, str]
"""One entry of a list of sources, by deb822's names in lower case."""


@dataclass(frozen=True)
class AptState:
    status: bytes
    """dpkg's database. It is empty if the image has none."""
    repositories: tuple[AptRepository, ...]
    preferences: bytes

    @classmethod
    def read(cls, files: SystemFiles, arch: str) -> Self:
        pins = ["etc/apt/preferences", *files.paths_in("etc/apt/preferences.d")]
        used = (path for path in pins if posixpath.splitext(path)[1] in ("", ".pref"))
        return cls(
            files.read("var/lib/dpkg/status"),
            tuple(_repositories(files, arch)),
            b"\n\n".join(map(files.read, used)),
        )

    @property
    def sha256(self) -> str:
        listed = [one.described for one in self.repositories]
        return fingerprint(self.status.hex(), self.preferences.hex(), listed)


def source_files(repository: AptRepository) -> FileTree:
    """The files that make an image's own apt use the repository."""
    suffix, key = key_file(repository.keys[0])
    path = f"etc/apt/keyrings/{repository.name}{suffix}"
    fields = {"Types": "deb", "URIs": repository.url, "Suites": repository.suite}
    fields |= {"Components": " ".join(repository.components), "Signed-By": f"/{path}"}
    text = "".join(f"{name}: {value}\n" for name, value in fields.items() if value)
    listed = f"etc/apt/sources.list.d/{repository.name}.sources"
    return {path: File.of(key), listed: File.of(text.encode())}


def _repositories(files: SystemFiles, arch: str) -> Iterator[AptRepository]:
    for path in ("etc/apt/sources.list", *files.paths_in("etc/apt/sources.list.d")):
        name = posixpath.splitext(posixpath.basename(path))[0]
        for stanza in _stanzas(path, files.text(path)):
            is_on = stanza.get("enabled", "yes").lower() not in ("no", "false", "0", "off")
            fits = arch in re.split(r"[\s,]+", stanza.get("architectures", arch))
            if not (is_on and fits and "deb" in stanza.get("types", "").split()):
                continue
            keys = _keys(files, stanza.get("signed-by", ""))
            components = tuple(stanza.get("components", "").split())
            for url in stanza.get("uris", "").split():
                for suite in stanza.get("suites", "").replace("$(ARCH)", arch).split():
                    address = url.replace("$(ARCH)", arch).rstrip("/")
                    yield AptRepository(
                        address, suite, components, keys, name, f"/{path} of the base"
                    )


def _stanzas(path: str, text: str) -> Iterator[_Stanza]:
    if path.endswith(".sources"):
        for paragraph in re.split(r"\n[ \t]*\n", re.sub(r"(?m)^#.*\n?", "", text)):
            fields = message_from_string(paragraph.strip()).items()
            yield {name.lower(): str(value) for name, value in fields}
    elif path.endswith(".list"):
        for options, url, suite, components in _ONE_LINE.findall(text):
            stanza = dict(re.findall(r"(\S+)=(\S+)", options))
            stanza |= {"architectures": stanza["arch"]} if "arch" in stanza else {}
            yield stanza | {"types": "deb", "uris": url, "suites": suite, "components": components}


def _keys(files: SystemFiles, signed_by: str) -> tuple[bytes, ...]:
    if ARMOUR.decode() in signed_by:
        lines = (line.strip() for line in signed_by.strip().splitlines())
        return ("".join("\n" if line == "." else f"{line}\n" for line in lines).encode(),)
    paths = [word for word in re.split(r"[\s,]+", signed_by) if word.startswith("/")]
    trusted = ["etc/apt/trusted.gpg", *files.paths_in("etc/apt/trusted.gpg.d")]
    paths = paths or [path for path in trusted if path.endswith((".gpg", ".asc"))]
    return tuple(filter(None, map(files.read, paths)))
