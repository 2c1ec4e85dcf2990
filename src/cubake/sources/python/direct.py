"""Reads a requirement that names a folder, a git repository or an sdist's address."""

import os
import re
from dataclasses import dataclass
from urllib.parse import parse_qs, urlsplit

from packaging.utils import canonicalize_name

from cubake.spec.addresses import file_name
from cubake.store import fingerprint
from cubake.terminal import without_credentials

ARCHIVE_SUFFIXES = (".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar.zst", ".tar", ".zip")
_EDITABLE = re.compile(r"(-e|--editable)[=\s]*")
_NAME_AT = re.compile(r"([\w.-]+) ?(\[.*?\])? ?@ ?")
_EXTRAS = re.compile(r"(.*?)(\[[\w\s,.-]*\])?")


@dataclass(frozen=True)
class DirectRequirement:
    address: str
    """A path or an address, with its variables filled in and no fragment. It may hold a login."""
    subdir: str
    name: str
    """Empty where only the source can tell."""
    extras: str
    """With their brackets."""
    marker: str
    written: str
    """The whole requirement, with no variable filled in."""

    @classmethod
    def parse(cls, text: str) -> "DirectRequirement | None":
        """Gives None for an option, a wheel, and a package of an index."""
        editable = _EDITABLE.match(text)
        text = re.split(r"\s--\w", text[editable.end() :] if editable else text)[0]
        filled, _, marker = os.path.expandvars(text).partition(";")
        named = _NAME_AT.match(filled)
        parts = _EXTRAS.fullmatch(filled[named.end() if named else 0 :].strip().strip("'\""))
        assert parts
        address, _, fragment = parts[1].partition("#")
        is_location = address.startswith(".") or "/" in address
        if not (editable or named or is_location or address.endswith(ARCHIVE_SUFFIXES)):
            return None
        if address.startswith("-") or address.partition("?")[0].endswith(".whl"):
            return None
        options = {key: values[0] for key, values in parse_qs(fragment).items()}
        egg = re.match(r"([\w.-]*)(\[.*\])?", options.get("egg", ""))
        assert egg
        name, extras = (named or egg).groups()
        return cls(
            address=address,
            subdir=options.get("subdirectory", "").strip("/"),
            name=canonicalize_name(name),
            extras=extras or parts[2] or "",
            marker=marker.strip(),
            written=text,
        )

    @property
    def is_git(self) -> bool:
        return self.address.startswith("git+")

    @property
    def is_local(self) -> bool:
        return urlsplit(self.address).scheme in ("", "file")

    @property
    def file(self) -> str:
        """The name of the file, if it is an archive."""
        name = file_name(self.address)
        return name if name.endswith(ARCHIVE_SUFFIXES) and not self.is_git else ""

    @property
    def repository(self) -> tuple[str, str]:
        """The address as git takes it, and the ref."""
        address = urlsplit(self.address.removeprefix("git+"))
        path, _, ref = address.path.partition("@")
        return f"{address.scheme}://{address.netloc}{path}", ref or "HEAD"

    @property
    def locked_repository(self) -> str:
        """ADDRESS#REF with no login. A hash stands for an address that variables fill in."""
        url, ref = self.repository
        public = without_credentials(url)
        if public not in without_credentials(self.written):
            return f"{fingerprint(public)[:16]}#{ref}"
        # In an address for SSH, the user is no secret and cannot be left out.
        return f"{url if url.startswith('ssh:') else public}#{ref}"
