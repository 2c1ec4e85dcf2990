"""Plans the layers that change the system: the base, more Debian packages, and an account."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cubake.errors import InputError
from cubake.files import overlay
from cubake.files import tree as trees
from cubake.files.reading import Archives
from cubake.files.tree import File, FileTree, Folder
from cubake.layers import placing
from cubake.layers.foreign_base import ForeignBase
from cubake.layers.step import BuildContext, OnOutput, Step, keyed_step
from cubake.layers.step_tools import StepTools
from cubake.layers.writing import describe, write_base
from cubake.lock.requirements import base_set, system_set
from cubake.spec.manifest import PREFIX, PYTHON_FOLDER
from cubake.spec.own_layers import Account, AptPackages
from cubake.spec.stack import StackComponent
from cubake.stage.stages import AptStage

_ADD_SCRIPT = "add-debian.sh"
# During a stage the engine mounts its own files over these paths, and leaves empty ones behind.
_ENGINE_LEFTOVERS = ("etc/hostname", "etc/hosts", "etc/resolv.conf", "dev/*", "cubake", "debs")
_SYSTEM_PYTHON = ("usr/lib/python3*",)
_FIRST_UID = 1000


@dataclass(frozen=True)
class SystemSteps:
    tools: StepTools
    foreign: ForeignBase | None

    def base(self) -> list[Step]:
        if self.foreign:
            return [self._on_foreign_base(self.foreign)]
        return [self._debian_base()] if self.tools.stack.base.recipe.debian else []

    def _debian_base(self) -> Step:
        tools, stack = self.tools, self.tools.stack
        base, packages = stack.base, tools.pins.debian[base_set(stack)]
        manifest = describe(base, stack.board, packages)

        def make(result: Path, on_output: OnOutput) -> None:
            exported = result.with_name("exported.tar")
            context = tools.system_context(base.name, packages) | tools.native_context(base.name)
            tools.export(base, context, exported, on_output)
            with tools.archives() as archives:
                tree = tools.with_bytecode(
                    self._read(exported, archives), "", _SYSTEM_PYTHON, archives
                )
                write_base(tree, manifest, result)

        document = tools.keys.debian_base(manifest) | tools.bytecode_key
        downloads = (*packages, *tools.bytecode_downloads, *tools.native_downloads)
        return keyed_step(base, "install", document, make, downloads, is_system=True)

    def _on_foreign_base(self, foreign: ForeignBase) -> Step:
        """Adds the base's manifest, and a .pth file that puts our packages after the base's."""
        base = self.tools.stack.base
        manifest = describe(base, self.tools.stack.board, [foreign.input])
        path = f"{foreign.image.site_packages}/cubake.pth"
        line = f"import site; site.addsitedir('/{PREFIX}/{PYTHON_FOLDER}')\n"

        def make(result: Path, _: OnOutput) -> None:
            system = self.outline(())
            placer = placing.Placer(system, str(base.file), "Correct `image.site_packages`.")
            if placer.followed(PREFIX) != PREFIX:
                raise InputError(
                    f"In this base, /{PREFIX} leads through a link, which a layer would replace.",
                    where=str(base.file),
                    fix="Use a base in which /opt is a folder.",
                )
            placer.add({path: File.of(line.encode())})
            write_base(placer.layer, manifest, result)

        document = self.tools.keys.on_foreign_base(manifest, path) | {"keeps_folders": True}
        return keyed_step(base, "link", document, make, is_system=True)

    def apt(self, layer: StackComponent, below: Sequence[Step]) -> Step:
        """A package of the system below is installed again if the lock has a newer one here."""
        tools, stack = self.tools, self.tools.stack
        lower = [
            step.component for step in below if isinstance(step.component.content, AptPackages)
        ]
        installed = tools.pins.debian[system_set(stack, lower[-1]) if lower else base_set(stack)]
        packages = [
            new for new in tools.pins.debian[system_set(stack, layer)] if new not in installed
        ]
        manifest = describe(layer, stack.board, packages)
        script = tools.catalog.template_text(_ADD_SCRIPT)

        def make(result: Path, on_output: OnOutput) -> None:
            with tools.archives() as archives:
                old = new = _without_bytecode(overlay.stacked(self._trees(below, archives)))
                if packages:
                    exported = result.with_name("exported.tar")
                    trees.write_tar(old, result.with_name("below.tar"))
                    context: BuildContext = {
                        _ADD_SCRIPT: script.encode(),
                        f"{layer.name}/below.tar": result.with_name("below.tar"),
                        **tools.debs(layer.name, packages),
                        **tools.native_context(layer.name),
                    }
                    tools.export(layer, context, exported, on_output)
                    new = _without_bytecode(self._read(exported, archives))
                changed = overlay.difference(old, new)
                write_base(
                    tools.with_bytecode(changed, "", _SYSTEM_PYTHON, archives), manifest, result
                )

        stage = AptStage(layer.name, stack.board.platform)
        document = tools.keys.apt(layer, manifest, stage, script) | tools.bytecode_key
        document["below"] = below[-1].key
        downloads = (*packages, *tools.bytecode_downloads, *tools.native_downloads)
        return keyed_step(layer, "install", document, make, downloads, is_system=True)

    def account(self, layer: StackComponent, account: Account, below: Sequence[Step]) -> Step:
        manifest = describe(layer, self.tools.stack.board, ())

        def make(result: Path, _: OnOutput) -> None:
            with self.tools.archives() as archives:
                system = overlay.stacked(self._trees(below, archives))
                placer = placing.Placer(system, account.where, "Choose another name.")
                placer.add(_account_files(account.user, system))
                write_base(placer.layer, manifest, result)

        document = self.tools.keys.unpacked(layer, manifest, ()) | {"below": below[-1].key}
        return keyed_step(layer, "link", document, make, is_system=True)

    def outline(self, below: Sequence[Step]) -> FileTree:
        inherited = self.foreign.content.layers if self.foreign else ()
        ours = filter(None, (self.tools.store.recall(step.key) for step in below))
        return placing.outline([*inherited, *ours], self.tools.store)

    def _trees(self, below: Sequence[Step], archives: Archives) -> list[FileTree]:
        store = self.tools.store
        inherited = self.foreign.content.layers if self.foreign else ()
        ours = [str(store.recall(step.key)) for step in below]
        paths = [*map(store.blob, inherited), *map(store.verified, ours)]
        return [archives.read(path, "layer.tar") for path in paths]

    def _read(self, exported: Path, archives: Archives) -> FileTree:
        dropped = (*_ENGINE_LEFTOVERS, *self.tools.stack.base.recipe.files.drop)
        return trees.drop(archives.read(exported, exported.name), dropped)


def _without_bytecode(tree: FileTree) -> FileTree:
    return trees.drop(tree, ["usr/lib/**/__pycache__"])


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
