"""Reads the members of an archive or folder, and records what each of them is."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from cubake.errors import InputError
from cubake.files.archives import limits
from cubake.files.archives.content import DamageError, UnsupportedError, digest_of
from cubake.files.archives.members import Member
from cubake.inventory import sha512, texts
from cubake.inventory.binary.read import is_binary, read_binary
from cubake.inventory.packages import python_source
from cubake.inventory.records import FileRecord
from cubake.store import is_abandoned
from cubake.text import printable


def scan(
    members: Iterator[Member], where: str, *, hashes: bool = True, known: Mapping[str, str] = {}
) -> tuple[FileRecord, ...]:
    """`known` has the sha256 of files that need not be hashed again, by path."""
    entries: dict[str, FileRecord] = {}
    text_size = 0
    with damage_as_error(where):
        for member in limits.applied_to(members, where):
            if is_abandoned.get()():
                raise InterruptedError
            entry = _entry(member, where, hashes, known.get(member.path, ""))
            if entry.kind == "hard-link" and (original := entries.get(entry.link)):
                entry = replace(original, path=entry.path)
            text_size += len(entry.text or "")
            limits.enforce(text_size, limits.ALL_TEXT_BYTES, "The size of all metadata", where)
            if entry.path:
                # A later member replaces an earlier one of the same name, as in unpacking.
                entries.pop(entry.path, None)
                entries[entry.path] = entry
    return tuple(entries.values())


@contextmanager
def damage_as_error(where: str) -> Iterator[None]:
    try:
        yield
    except UnsupportedError as error:
        raise InputError(
            f"It cannot be read: {printable(str(error))}.",
            where=printable(where),
            fix="Unpack it with another tool, and name the folder.",
        ) from None
    except DamageError as error:
        raise InputError(
            f"It is damaged: {printable(str(error))}.",
            where=printable(where),
            fix="Download, copy or pack it again.",
        ) from None


def _entry(member: Member, where: str, hashes: bool, known: str) -> FileRecord:
    content = member.content
    if content is None:
        return FileRecord(member.path, member.kind, mode=member.mode, link=member.link)
    binary, text, python = None, None, None
    if is_binary(content.head):
        binary = read_binary(content.window(), content.head)
    elif texts.is_kept(member.path) and b"\0" not in content.head:
        limits.enforce(member.size, limits.TEXT_BYTES, f"The size of {member.path}", where)
        text = content.window().read(0, member.size).decode(errors="replace")
    elif member.path.endswith(".py") and member.size <= python_source.LARGEST:
        python = python_source.read_source(content.window().read(0, member.size))
    is_wanted = sha512.is_wanted() and (
        binary or sha512.is_script_or_archive(member.path, content.head)
    )
    long_hash = digest_of(content.window().chunks(), "sha512") if is_wanted else ""
    sha256 = known or (content.sha256 if hashes else "")
    return FileRecord(
        member.path,
        "file",
        member.size,
        member.mode,
        sha256,
        binary=binary,
        text=text,
        python=python,
        sha512=long_hash,
    )
