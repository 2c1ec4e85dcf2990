"""The layers that change the system: the base, and an account."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from cubake.errors import InputError
from cubake.files import tree as trees
from cubake.files.tree import File, FileTree, Folder
from cubake.files.unpacking import Unpacker
from cubake.layers.foreign_base import ForeignBase
from cubake.layers.keys import build_settings, content_only, layer_document, script_hash, stage_hash
from cubake.layers.kinds.recipe import describe_recipe
from cubake.layers.placing import Placer
from cubake.layers.step import OnOutput, Step, system_of
from cubake.layers.workshop import Kind, OwnKind, Workshop
from cubake.layers.writing import describe, write_base
from cubake.lock import base_set
from cubake.spec.layer import About, ImageFile
from cubake.spec.manifest import PREFIX, PYTHON_FOLDER
from cubake.spec.reading.yaml_reader import child_at
from cubake.stage.inputs import PlacedInput
from cubake.stage.stages import base_stage

_FIRST_UID = 1000
_OURS = repr(f"/{PREFIX}/{PYTHON_FOLDER}")
_OURS_LAST = f"import site; site.addsitedir({_OURS})\n"
# Once the lock knows the base's packages, we hold one of the same name only to replace it.
_OURS_FIRST = (
    "import site, sys; "
    "first = [folder.endswith('-packages') for folder in [*sys.path, '-packages']].index(True); "
    f"sys.path.insert(first, {_OURS}); site.addsitedir({_OURS})\n"
)
SYSTEM_PYTHON = ("usr/lib/python3*",)
# During a stage the engine mounts its own files over these paths, and leaves empty ones behind.
_ENGINE_LEFTOVERS = ("etc/hostname", "etc/hosts", "etc/resolv.conf", "dev/*", "cubake", "debs")


class DebianBase(Kind):
    def step(self, workshop: Workshop, below: Sequence[Step]) -> Step:
        workshop = workshop.for_system()
        stack, base = workshop.stack, workshop.stack.base
        packages = workshop.locks.debian[base_set(stack)]
        manifest = describe_recipe(base, stack.board, packages)

        def make(result: Path, on_output: OnOutput) -> None:
            exported = result.with_name("exported.tar")
            # All are extracted first, since the layer keeps some files that dpkg would leave out.
            context = workshop.system_context(base.name, packages, packages)
            workshop.export_system(base.name, context, packages, exported, on_output)
            with workshop.unpacker() as unpacker:
                system = exported_system(workshop, exported, unpacker)
                system = workshop.with_bytecode(system, "", SYSTEM_PYTHON, unpacker)
                write_base(system, manifest, result)

        stage = base_stage(replace(stack, base=content_only(base)))
        document = layer_document(manifest, map(PlacedInput, packages), base.recipe.files) | {
            "build": build_settings(base),
            "dockerfile": stage_hash(workshop.renderer, stage),
            "install_script": script_hash(workshop.install_script),
            **workshop.bytecode_key,
        }
        downloads = (*packages, *workshop.bytecode_downloads, *workshop.native_downloads)
        return Step(base, "install", document, make, downloads, role="base", is_system=True)


@dataclass(frozen=True)
class OnForeignBase(Kind):
    """Holds the base's manifest, and a .pth file that shows our packages to the base's Python."""

    foreign: ForeignBase

    def step(self, workshop: Workshop, below: Sequence[Step]) -> Step:
        base, image = workshop.stack.base, self.foreign.input
        manifest = describe_recipe(base, workshop.stack.board, [image])
        assert base.recipe.image
        site = "" if workshop.stack.brings_python else base.recipe.image.site_packages
        path = site and f"{site}/cubake.pth"
        line = _OURS_FIRST if base.facts else _OURS_LAST

        def make(result: Path, _: OnOutput) -> None:
            placer = Placer(workshop.outline(()), str(base.file), "Correct `image.site_packages`.")
            if placer.followed(PREFIX) != PREFIX:
                raise InputError(
                    f"In this base, /{PREFIX} leads through a link, which a layer would replace.",
                    where=str(base.file),
                    fix="Use a base in which /opt is a folder.",
                )
            placer.add({path: File.of(line.encode())} if path else {})
            write_base(placer.layer, manifest, result)

        document = layer_document(manifest, [PlacedInput(image)], base.recipe.files)
        document |= {"pth_file": path, "keeps_folders": True}
        document |= {"pth_line": line} if base.facts else {}
        return Step(base, "link", document, make, role="base", is_system=True)


@dataclass(frozen=True)
class Account(OwnKind):
    """The account that `container.user` names."""

    user: str

    @classmethod
    def read(cls, written: ImageFile) -> Iterator[Self]:
        """An image that is extended adds its own account only if its steps or files need one."""
        contents = written.contents
        is_needed = contents.run or any(copy.owner for copy in contents.copy_)
        user = written.container.user if is_needed or written.name == written.image.name else None
        if user and not user[0].isdigit() and user != "root":
            about = About(f"{written.name}-user", f"The account {user}")
            where = child_at(written.own, "container", "user").where
            yield cls(user, about=about, file=written.file, where=where, role="files")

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


def exported_system(workshop: Workshop, exported: Path, unpacker: Unpacker) -> FileTree:
    dropped = (*_ENGINE_LEFTOVERS, *workshop.stack.base.recipe.files.drop)
    return trees.drop(unpacker.read(exported, exported.name), dropped)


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
