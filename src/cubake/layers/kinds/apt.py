"""`apt` and `apt_sources`: Debian packages that are installed into the system below."""

import posixpath
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

from cubake.errors import InputError
from cubake.files import overlay
from cubake.files import tree as trees
from cubake.files.system import SystemFiles
from cubake.files.tree import EPOCH, File, FileTree, Folder
from cubake.files.unpacking import Unpacker
from cubake.layers.keys import layer_document, script_hash, stage_hash
from cubake.layers.kinds.system import SYSTEM_PYTHON, exported_system
from cubake.layers.running.container import ImageCommand, run_in_image
from cubake.layers.step import OnOutput, Step, system_of
from cubake.layers.workshop import BuildContext, OwnKind, Workshop
from cubake.layers.writing import describe, write_base
from cubake.lock import system_set
from cubake.sources import AptState, source_files
from cubake.spec.bases import AptRepository, AptSource
from cubake.spec.layer import About, ImageFile, StackComponent
from cubake.spec.manifest import Input
from cubake.spec.reading.model import parse
from cubake.spec.reading.yaml_reader import YamlList, YamlTable, YamlText, at, child_at
from cubake.spec.recipe import Recipe
from cubake.spec.run_step import RunDefaults
from cubake.stage.inputs import PlacedInput
from cubake.stage.stages import AptStage
from cubake.store import fingerprint

_ADD_SCRIPT = "add-debian.sh"
_FOREIGN_SCRIPT = "add-to-base.sh"


class AptPackages(OwnKind):
    """`apt`, of an image or of a recipe."""

    @classmethod
    def read(cls, written: ImageFile) -> Iterator[Self]:
        names, base = written.located(written.contents.apt, "apt"), written.base
        facts = base.image.facts if base.image else None
        if names and (base.ships_nothing or (facts and not facts.dpkg)):
            raise InputError(
                f"Debian packages cannot be added to {facts.reference if facts else base.name}, "
                "because it has no dpkg and apt.",
                where=names[0].where,
                fix="Take a base that is made of Debian or Ubuntu, or give the .deb as a `url` "
                "source of a recipe.",
            )
        if names:
            yield cls._of(written.name, names, base, written.file, tuple(_repositories(written)))

    @classmethod
    def below(cls, recipe: StackComponent, table: YamlTable, base: Recipe) -> Iterator[Self]:
        """A base with no dpkg must bring what its recipes need."""
        facts = base.image.facts if base.image else None
        if recipe.recipe.apt and (base.debian or (facts and facts.dpkg)):
            names = tuple(at(child_at(table, "apt").where, name) for name in recipe.recipe.apt)
            yield cls._of(recipe.name, names, base, recipe.file, ())

    @classmethod
    def _of(
        cls,
        owner: str,
        names: tuple[YamlText, ...],
        base: Recipe,
        file: Path,
        repositories: tuple[AptRepository, ...],
    ) -> Self:
        # Debian's name would be wrong for another repository's packages, and so would NVIDIA's.
        is_debians = base.debian and not repositories
        facts = base.model_dump(include={"version", "supplier", "license"}) if is_debians else {}
        return cls(
            about=About(f"{owner}-apt", f"Debian packages for {owner}", **facts),
            file=file,
            where=names[0].where,
            role="base",
            debian_packages=names,
            repositories=repositories,
        )

    def step(self, workshop: Workshop, below: Sequence[Step]) -> Step:
        """A package of the system below is installed again if the lock has a newer one here."""
        workshop = workshop.for_system()
        stack, debian, system = workshop.stack, workshop.locks.debian, system_of(below)
        installed = set(debian.get(system_set(stack, system[-1].layer), ()))
        packages = [new for new in debian[system_set(stack, self)] if new not in installed]
        manifest = describe(self.about, stack.board, packages)
        install = self._in_foreign_base if workshop.foreign else self._in_our_base

        def make(result: Path, on_output: OnOutput) -> None:
            with workshop.unpacker() as unpacker:
                changed: FileTree = {}
                if packages:
                    changed = install(workshop, system, packages, result, unpacker, on_output)
                if self.repositories:
                    after = overlay.stacked([workshop.stacked(system, unpacker), changed])
                    changed |= self._source_files(after, stack.board.debian_arch)
                write_base(changed, manifest, result)

        script = workshop.catalog.template_text(
            _FOREIGN_SCRIPT if workshop.foreign else _ADD_SCRIPT
        )
        document = layer_document(manifest, map(PlacedInput, packages))
        document |= {"install_script": script_hash(script), "below": system[-1].key}
        downloads = tuple(packages)
        if workshop.foreign:
            document["traces"] = RunDefaults.of(workshop.catalog).traces
        else:
            stage = AptStage(self.name, stack.board.platform)
            document |= {
                "dockerfile": stage_hash(workshop.renderer, stage),
                **workshop.bytecode_key,
            }
            downloads += (*workshop.bytecode_downloads, *workshop.native_downloads)
        if self.repositories:
            document["apt_sources"] = fingerprint([one.described for one in self.repositories])
        return Step(self, "install", document, make, downloads, role=self.role, is_system=True)

    def _in_our_base(
        self,
        workshop: Workshop,
        system: Sequence[Step],
        packages: Sequence[Input],
        result: Path,
        unpacker: Unpacker,
        on_output: OnOutput,
    ) -> FileTree:
        old = _without_bytecode(workshop.stacked(system, unpacker))
        below, exported = result.with_name("below.tar"), result.with_name("exported.tar")
        trees.write_tar(old, below)
        context: BuildContext = {
            _ADD_SCRIPT: workshop.catalog.template_text(_ADD_SCRIPT).encode(),
            f"{self.name}/below.tar": below,
            **workshop.debs(self.name, packages),
        }
        whole = workshop.locks.debian[system_set(workshop.stack, self)]
        workshop.export_system(self.name, context, whole, exported, on_output)
        new = _without_bytecode(exported_system(workshop, exported, unpacker))
        return workshop.with_bytecode(overlay.difference(old, new), "", SYSTEM_PYTHON, unpacker)

    def _in_foreign_base(
        self,
        workshop: Workshop,
        system: Sequence[Step],
        packages: Sequence[Input],
        result: Path,
        unpacker: Unpacker,
        on_output: OnOutput,
    ) -> FileTree:
        """It runs in a container, since a stage would copy the whole base in and out."""
        files: FileTree = {
            f"debs/{package.sha256}.deb": File.at(workshop.store.blob(package.sha256))
            for package in packages
        }
        files[_FOREIGN_SCRIPT] = File.of(workshop.catalog.template_text(_FOREIGN_SCRIPT).encode())
        # With that date set, Python checks its .pyc files by hash, and not by the sources' times.
        env = {"SOURCE_DATE_EPOCH": str(EPOCH), "PYTHONHASHSEED": "0"}
        words = ("/bin/sh", posixpath.join("/cubake", _FOREIGN_SCRIPT))
        command = ImageCommand(self.name, self.where, words, env=env, files=files)
        changed = overlay.difference(*run_in_image(workshop, system, command, unpacker, on_output))
        folders = {path: entry for path, entry in changed.items() if isinstance(entry, Folder)}
        return folders | trees.drop(changed, RunDefaults.of(workshop.catalog).traces)

    def _source_files(self, system: FileTree, arch: str) -> FileTree:
        """apt refuses a repository that is listed twice, as it may be by one of its packages."""
        listed = AptState.read(SystemFiles(system), arch).repositories
        places = {(one.url, one.suite) for one in listed}
        files: FileTree = {}
        for repository in self.repositories:
            if (repository.url, repository.suite) not in places:
                files |= source_files(repository)
        return overlay.with_folders(files, system)


def _repositories(written: ImageFile) -> Iterator[AptRepository]:
    """Gives those of the image and of all that it extends. A later one of a name wins."""
    catalog, found = written.catalog, {}
    for table in catalog.image_tables(written.name):
        entries = table.get("apt_sources", YamlList())
        assert isinstance(entries, YamlList)
        for entry in entries:
            source, where = parse(AptSource, entry), child_at(entry, "key").where
            key = catalog.of_image(catalog.file("image", str(table["name"])), source.key, where)
            if not key.is_file():
                raise InputError(f"{source.key} is not a file.", where=where, fix="Name a file.")
            components = source.components or (() if source.suite.endswith("/") else ("main",))
            url, keys = source.url.rstrip("/"), (key.read_bytes(),)
            repository = AptRepository(
                url, source.suite, components, keys, source.name, entry.where
            )
            found[source.name] = repository
    yield from found.values()


def _without_bytecode(tree: FileTree) -> FileTree:
    return trees.drop(tree, ["usr/lib/**/__pycache__"])
