"""Finds the Debian packages that must be extracted before dpkg can install a whole system."""

import re
from collections import defaultdict
from collections.abc import Sequence
from email import message_from_bytes
from email.message import Message

from cubake.files.unpacking import Unpacker
from cubake.spec.manifest import Input
from cubake.store import Store


def essential(packages: Sequence[Input], store: Store) -> tuple[Input, ...]:
    """Gives those on which Debian's policy lets a script rely before all are unpacked.

    They are the essential ones, those in any Pre-Depends, and all that these depend on.
    """
    needs: dict[str, set[str]] = defaultdict(set)
    waiting: set[str] = set()
    for package in packages:
        control = _control(package, store)
        needs[package.name] |= _names(control, "Depends")
        for name in _names(control, "Provides"):
            needs[name].add(package.name)
        waiting |= _names(control, "Pre-Depends")
        if control["Essential"] == "yes":
            waiting.add(package.name)
    found: set[str] = set()
    while waiting:
        found |= waiting
        waiting = {needed for name in waiting for needed in needs[name]} - found
    return tuple(package for package in packages if package.name in found)


def _control(package: Input, store: Store) -> Message:
    with Unpacker(store.folder("scratch")) as unpacker:
        return message_from_bytes(unpacker.debian_control(store.blob(package.sha256), package.file))


def _names(control: Message, field: str) -> set[str]:
    """Reads a list such as `libc6 (>= 2.34), python3:any | awk`."""
    return set(re.findall(r"(?:^|[,|])\s*([\w.+-]+)", control.get(field, "")))
