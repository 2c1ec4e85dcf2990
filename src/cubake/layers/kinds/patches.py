"""`python.patches`: changes an installed package, in a layer over the one that holds it."""

import base64
import csv
import io
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from packaging.utils import canonicalize_name

from cubake import process
from cubake.drafts import draft_in
from cubake.errors import FailedError, InputError, suggest
from cubake.files import overlay
from cubake.files import tree as trees
from cubake.files.archives.members import contained
from cubake.files.tree import File, FileTree
from cubake.layers.bytecode import with_fresh_bytecode
from cubake.layers.keys import layer_document
from cubake.layers.kinds.compiled import patch_files, placed_patches, tar_of
from cubake.layers.step import OnOutput, Step
from cubake.layers.workshop import OwnKind, Workshop
from cubake.layers.writing import describe, write_from_root
from cubake.spec.layer import About, ImageFile
from cubake.spec.manifest import PREFIX, PYTHON_FOLDER
from cubake.spec.reading.yaml_reader import YamlTable, child_at
from cubake.terminal import warn
from cubake.text import listed, printable

_OUR_SITE = f"{PREFIX}/{PYTHON_FOLDER}"
_OTHER_SITES = ("/site-packages", "/dist-packages")


@dataclass(frozen=True)
class PatchedPackage(OwnKind):
    package: str
    patches: tuple[Path, ...]

    @classmethod
    def read(cls, written: ImageFile) -> Iterator[Self]:
        patches = written.contents.python.patches
        table = child_at(written.table, "python", "patches")
        for key in table if patches and isinstance(table, YamlTable) else ():
            package, path = canonicalize_name(key), ("python", "patches", key)
            names = written.located(patches[package], *path)
            found = (written.catalog.of_image(written.file, name, name.where) for name in names)
            yield cls(
                package,
                tuple(file for one in found for file in patch_files(one)),
                about=About(f"{written.name}-patched-{package}", f"Patches of {package}"),
                file=written.file,
                where=written.where(*path),
                role="layer" if "bundle" in written.image.outputs else "files",
            )

    def step(self, workshop: Workshop, below: Sequence[Step]) -> Step:
        store, patches = workshop.store, placed_patches(self.patches)
        applied = tuple(patch.input for patch in patches)
        manifest = describe(
            self.about, workshop.stack.board, (), patches=applied, patched=self.package
        )

        def make(result: Path, _: OnOutput) -> None:
            with workshop.unpacker() as unpacker, store.scratch() as scratch:
                before = after = workshop.stacked(below, unpacker)
                for record in self._records(before):
                    for patch in patches:
                        applying = _Patch(patch.stored(store), patch.input.file, self, scratch)
                        after = applying.applied_to(after, record)
                after = with_fresh_bytecode(workshop, before, after, unpacker)
                if self.role == "layer" and before.keys() - after.keys():
                    raise InputError(
                        f"A bundle cannot lose /{min(before.keys() - after.keys())}.",
                        where=self.where,
                        fix="Have the patch empty the file, and not delete it.",
                    )
                write_from_root(overlay.difference(before, after), manifest, result)

        document = layer_document(manifest, patches) | workshop.bytecode_key
        document |= {"below": [{"name": step.name, "key": step.key} for step in below]}
        return Step(
            self,
            "patch",
            document | {"role": self.role},
            make,
            workshop.bytecode_downloads,
            patches,
            self.role,
            rests_on=tuple(step.key for step in below),
            made_from=lambda: {"patches.tar": tar_of(store, patches, verify=False)},
        )

    def _records(self, tree: FileTree) -> list[str]:
        """Finds the RECORD of each install of the package. A bundle has none of the base's."""
        records: dict[str, list[str]] = {}
        for path in (path for path in tree if path.endswith(".dist-info/RECORD")):
            site, folder, _ = f"/{path}".rsplit("/", 2)
            if site == f"/{_OUR_SITE}" or (self.role != "layer" and site.endswith(_OTHER_SITES)):
                records.setdefault(canonicalize_name(folder.partition("-")[0]), []).append(path)
        if self.package not in records:
            raise InputError(
                f"The image has no Python package {self.package} to patch.",
                where=self.where,
                fix=suggest(self.package, records),
            )
        return records[self.package]


@dataclass(frozen=True)
class _Patch:
    """git applies it, on the builder. That runs none of the package's code."""

    file: Path
    name: str
    layer: PatchedPackage
    scratch: Path

    def applied_to(self, tree: FileTree, record_path: str) -> FileTree:
        site, record = record_path.rsplit("/", 2)[0], tree[record_path]
        assert isinstance(record, File)
        rows = {row[0]: row for row in csv.reader(record.read().decode().splitlines()) if row}
        tops = {path.partition("/")[0] for path in rows} - {".."}
        strip, root, paths = self._layout(tops)
        installed = trees.inside(site, tree)
        # A file that is renamed is listed by its new name alone, so git is given its old one too.
        text = self.file.read_bytes()
        named = {path for path in rows if f"{path}\n".encode() in text and ".." not in path}
        old = {path: installed[path] for path in {*paths, *named} & installed.keys()}
        old = {path: file for path, file in old.items() if isinstance(file, File)}
        new = self._changed(old, strip, root, tops)
        for path in old.keys() - new.keys():
            rows.pop(path, None)
        for path, file in new.items():
            digest = base64.urlsafe_b64encode(bytes.fromhex(file.sha256())).decode().rstrip("=")
            rows[path] = [path, f"sha256={digest}", str(file.size)]
        written = io.StringIO()
        csv.writer(written, lineterminator="\n").writerows(rows.values())
        gone = trees.under(site, old)
        kept = {path: entry for path, entry in tree.items() if path not in gone}
        renewed = replace(File.of(written.getvalue().encode(), record.mode), owner=record.owner)
        return kept | trees.under(site, {**new}) | {record_path: renewed}

    def _layout(self, tops: set[str]) -> tuple[str, str, list[str]]:
        """Gives git's -p, the patch's name for the site folder, and the package's paths in that.

        A repository may keep its package in a folder such as src/.
        """
        for strip in ("-p1", "-p0"):
            listing = self._git(strip, "--numstat", "-z")
            paths = [entry.split("\t", 2)[2] for entry in listing.stdout.split("\0") if entry]
            roots = (
                "".join(f"{name}/" for name in names[:depth])
                for names in (path.split("/") for path in paths)
                for depth, name in enumerate(names)
                if name in tops and ".." not in names
            )
            if (root := min(roots, key=len, default=None)) is None:
                continue
            starts = tuple(f"{root}{top}/" for top in tops)
            if others := [path for path in paths if not f"{path}/".startswith(starts)]:
                warn(
                    f"{self.name} also changes what {self.layer.package} does not install, and "
                    f"that is left out: {printable(listed(others, 5))}."
                )
            return strip, root, [path.removeprefix(root) for path in paths if path not in others]
        raise FailedError(
            printable(f"The patch {self.name} changes no file of {self.layer.package}."),
            where=self.layer.where,
            fix=f"Make it with `git diff`. The package has {printable(listed(sorted(tops), 5))}.",
        )

    def _changed(self, old: FileTree, strip: str, root: str, tops: set[str]) -> dict[str, File]:
        with draft_in(self.scratch) as folder:
            site = folder / contained(root)
            trees.write_folder(old, site)
            only = (f"--include={root}{top}{end}" for top in tops for end in ("", "/*"))
            result = self._git(strip, "--whitespace=nowarn", *only, folder=folder)
            if result.code:
                raise FailedError(
                    f"The patch {self.name} does not apply:\n{result.complaint}",
                    where=self.layer.where,
                    fix=f"Rebase it on the locked version of {self.layer.package}.",
                )
            return {
                path.relative_to(site).as_posix(): File.of(path.read_bytes(), File.at(path).mode)
                for path in sorted(site.rglob("*"))
                if path.is_file() and not path.is_symlink()
            }

    def _git(self, *flags: str, folder: Path | None = None) -> process.ProcessResult:
        """No repository around the store, and none of the user's settings, has a say."""
        env = {"GIT_DIR": os.devnull, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        return process.run(["git", "apply", *flags, self.file], cwd=folder or self.scratch, env=env)
