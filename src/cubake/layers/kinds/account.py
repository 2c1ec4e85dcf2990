"""`container.user`: the account that the container runs as."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from cubake.files.tree import File, FileTree, Folder
from cubake.layers.keys import layer_document
from cubake.layers.placing import Placer
from cubake.layers.step import OnOutput, Step, system_of
from cubake.layers.workshop import OwnKind, Workshop
from cubake.layers.writing import describe, write_base
from cubake.spec.own_layers import (
    About,
    ImageFile,
    LayerRole,
)
from cubake.spec.reading.yaml_reader import child_at

_FIRST_UID = 1000


@dataclass(frozen=True)
class Account(OwnKind):
    user: str

    @property
    def role(self) -> LayerRole:
        return "files"

    @classmethod
    def read(cls, written: ImageFile) -> Iterator[Self]:
        user = written.image.container.user
        if user and not user[0].isdigit() and user != "root" and written.name == written.image.name:
            about = About(f"{written.name}-user", f"The account {user}")
            where = child_at(written.merged, "container", "user").where
            yield cls(user, about=about, file=written.file, where=where)

    def step(self, workshop: Workshop, below: Sequence[Step]) -> Step:
        manifest, system = describe(self.about, workshop.stack.board, ()), system_of(below)

        def make(result: Path, _: OnOutput) -> None:
            with workshop.unpacker() as unpacker:
                files = workshop.stacked(system, unpacker)
                placer = Placer(files, self.where, "Choose another name.")
                placer.add(_account_files(self.user, files))
                write_base(placer.layer, manifest, result)

        document = layer_document(manifest, ()) | {"below": system[-1].key}
        return Step(self, "link", document, make, role=self.role, is_system=True)


def _account_files(user: str, system: FileTree) -> FileTree:
    """Adds the user, a group of that name and a home folder, unless the system has the user."""
    files = {name: system.get(f"etc/{name}") for name in ("passwd", "group", "shadow", "gshadow")}
    texts = {name: file.read() for name, file in files.items() if isinstance(file, File)}
    users, groups = (
        {
            row[0]: row[2]
            for line in texts.get(name, b"").splitlines()
            if len(row := line.split(b":")) > 2
        }
        for name in ("passwd", "group")
    )
    if user.encode() in users:
        return {}
    taken = {*users.values(), *groups.values()}
    uid = next(uid for uid in range(_FIRST_UID, 1 << 16) if b"%d" % uid not in taken)
    gid, home = int(groups.get(user.encode(), uid)), posixpath.join("home", user)
    lines = {"passwd": f"x:{uid}:{gid}::/{home}:/bin/sh", "shadow": "!:::::::"}
    lines |= {} if user.encode() in groups else {"group": f"x:{gid}:", "gshadow": "!::"}
    added: FileTree = {home: Folder(0o750, (uid, gid))}
    for name, line in lines.items():
        new, old = File.of(texts.get(name, b"") + f"{user}:{line}\n".encode()), files[name]
        if isinstance(old, File):
            added[f"etc/{name}"] = replace(new, mode=old.mode, owner=old.owner)
        elif "shadow" not in name:
            added[f"etc/{name}"] = new
    return added
