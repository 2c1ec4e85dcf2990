"""Builds the wheel of a Python project in a stage that has no network and no compiler."""

import json
import posixpath
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cubake.errors import FailedError
from cubake.files import tree as trees
from cubake.files.tree import File, FileTree, Link
from cubake.files.unpacking import Unpacker
from cubake.memos import Memo
from cubake.spec.catalog import Catalog
from cubake.spec.manifest import PYTHON_FOLDER, Input
from cubake.spec.reading.model import DEBIAN_ARCH, Arch
from cubake.stage import edited_wheel, trace_reads
from cubake.stage.buildkit import BuildKit
from cubake.stage.inputs import LAYER_REVISION, KeyDocument, PlacedInput, tree_of
from cubake.stage.native_python import NativePython
from cubake.store import fingerprint

BuildTools = Mapping[str, tuple[Input, ...]]
"""The wheels that build a package, for each CPU of a builder."""

_DOCKERFILE, WHEEL_SCRIPT = "pure-wheel.Dockerfile", "build_pure_wheel.py"
METADATA_SCRIPT = "read_metadata.py"
_UNMET = "unmet.txt"


class UnmetRequirementsError(FailedError):
    """A build back end has asked for packages that its pyproject.toml does not list."""

    def __init__(self, requirements: list[str]) -> None:
        super().__init__(
            f"The build also needs {', '.join(requirements)}.",
            fix="Add that to `build-system.requires` in pyproject.toml.",
        )
        self.requirements = requirements


@dataclass(frozen=True)
class PureWheelBuilder:
    catalog: Catalog
    buildkit: BuildKit
    python: NativePython
    builder: Arch
    script: str = WHEEL_SCRIPT
    """With `METADATA_SCRIPT`, the wheel holds nothing but the file METADATA."""

    def document(self, tools: BuildTools) -> KeyDocument:
        """Takes the tools for every kind of builder, so the key depends on none."""
        return {
            "tools": sorted({tool.sha256 for wheels in tools.values() for tool in wheels}),
            "python": self.python.document,
            "stage": fingerprint(
                self.catalog.template_text(_DOCKERFILE), self.catalog.template_text(self.script)
            ),
        }

    def downloads(self, tools: BuildTools) -> tuple[Input, ...]:
        return (*tools[self.builder], *self.python.downloads_for(self.builder))

    def is_built(self, source: PlacedInput, tools: BuildTools) -> bool:
        return bool(self.buildkit.store.recall(self._key(source, tools)))

    def wheel(
        self,
        source: PlacedInput,
        tools: BuildTools,
        unpacker: Unpacker,
        on_output: Callable[[str], None],
    ) -> tuple[str, File]:
        """Gives the wheel's file name, and the wheel."""
        store = self.buildkit.store

        def make(result: Path) -> None:
            self._run_stage(source, tools[self.builder], result, on_output)
            with Unpacker(store.folder("scratch")) as reader:
                _pure_wheel_in(reader.read(result, "exported.tar"))

        exported = store.blob(store.derive(self._key(source, tools), make, verify=True))
        return _pure_wheel_in(unpacker.read(exported, "exported.tar"))

    def wheel_to_install(
        self,
        source: PlacedInput,
        tools: BuildTools,
        unpacker: Unpacker,
        on_output: Callable[[str], None],
    ) -> tuple[str, File]:
        """Gives the same files as `wheel`, perhaps packed otherwise. Most edits need no stage."""
        store = self.buildkit.store
        files = tree_of([source], unpacker, store)
        outline = edited_wheel.outline_of(files)
        memo = Memo(store, self.document(tools), outline)
        with suppress(OSError, ValueError, TypeError, KeyError):
            sha256, before = json.loads(memo.read())
            if store.has_intact(sha256):
                exported = unpacker.read(store.blob(sha256), "exported.tar")
                name, wheel = _pure_wheel_in(exported)
                trace = exported[trace_reads.TRACE]
                text = trace.read().decode() if isinstance(trace, File) else ""
                if edited := edited_wheel.with_edits(wheel, text, before, files):
                    return name, edited
        built = self.wheel(source, tools, unpacker, on_output)
        made = store.recall(self._key(source, tools))
        memo.write(json.dumps([made, edited_wheel.hashes_of(files)]))
        return built

    def _key(self, source: PlacedInput, tools: BuildTools) -> str:
        identity = (*source.identity, *filter(None, [source.input.subdir]))
        if source.folder:
            # The result holds the trace, and an earlier tracer may have seen less.
            identity += (_tracer().sha256(),)
        return fingerprint(LAYER_REVISION, "pure wheel", identity, self.document(tools))

    def _run_stage(
        self,
        source: PlacedInput,
        tools: Sequence[Input],
        result: Path,
        on_output: Callable[[str], None],
    ) -> None:
        store = self.buildkit.store
        with Unpacker(store.folder("scratch")) as unpacker:
            installed = tree_of([PlacedInput(tool) for tool in tools], unpacker, store)
            if source.folder:
                installed.setdefault(f"{PYTHON_FOLDER}/sitecustomize.py", _tracer())
            subdir = source.input.subdir
            tree = trees.under("whole" if subdir else "src", tree_of([source], unpacker, store))
            if subdir:
                # A project may read files above its own folder, such as the README.
                tree["src"] = Link(f"whole/{subdir}")
            trees.write_tar(tree | trees.under("tools", installed), result.with_name("stage.tar"))
        context: dict[str, Path | bytes] = {
            "python.tar": self.python.system(self.builder),
            "stage.tar": result.with_name("stage.tar"),
            WHEEL_SCRIPT: self.catalog.template_text(self.script).encode(),
        }
        self.buildkit.export(
            self.catalog.template_text(_DOCKERFILE),
            "pure-wheel",
            context,
            result,
            on_output,
            platform=f"linux/{DEBIAN_ARCH[self.builder]}",
        )


def _tracer() -> File:
    return File.at(Path(trace_reads.__file__))


def _pure_wheel_in(exported: FileTree) -> tuple[str, File]:
    if isinstance(unmet := exported.get(_UNMET), File):
        raise UnmetRequirementsError(unmet.read().decode().splitlines())
    files = ((path, file) for path, file in exported.items() if isinstance(file, File))
    [(path, wheel)] = (pair for pair in files if pair[0] != trace_reads.TRACE)
    if not path.endswith("-none-any.whl"):
        raise FailedError(
            f"It builds {path}, which is for one kind of machine.",
            fix="Build it for the board with `cubake wheel`.",
        )
    return posixpath.basename(path), wheel
