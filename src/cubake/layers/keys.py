"""Builds each layer's key: the sha256 of one canonical JSON document.

The document holds everything that changes the layer's content, and nothing else. It is worked out
from the recipes, the locks and the local sources, with no download.
"""

import hashlib
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from cubake.spec.manifest import Input, RecipeManifest
from cubake.spec.stack import Stack, StackComponent
from cubake.stage.dockerfile import Renderer
from cubake.stage.inputs import LAYER_REVISION, KeyDocument, PlacedInput
from cubake.stage.stages import AptStage, CompileStage, SystemStage, base_stage, compile_stage
from cubake.store import sha256_of_json

# They tell the plan and the scheduler about a build, or name inputs that are listed by hash.
_NOT_CONTENT = {"memory_per_job", "cpu_minutes", "otherwise", "patches", "packages", "toolchain"}
_HEREDOC = re.compile(r"(?<!<)<<(?!<)-?\s*[\\'\"]?([^\s'\";|&<>()]+)")


class KeyWriter:
    """Writes the documents of one stack's layers."""

    def __init__(self, stack: Stack, renderer: Renderer, install_script: str) -> None:
        self._stack = replace(
            stack,
            base=_content_only(stack.base),
            toolchains={name: _content_only(tools) for name, tools in stack.toolchains.items()},
        )
        self._renderer = renderer
        self._install_script = _text_sha256(without_comments(install_script))

    def debian_base(self, manifest: RecipeManifest) -> KeyDocument:
        base = self._stack.base
        return _layer(base, manifest, map(PlacedInput, manifest.sources)) | {
            "build": _settings(base),
            "dockerfile": self._dockerfile(base_stage(self._stack)),
            "install_script": self._install_script,
        }

    def apt(
        self, layer: StackComponent, manifest: RecipeManifest, stage: AptStage, script: str
    ) -> KeyDocument:
        return _layer(layer, manifest, map(PlacedInput, manifest.sources)) | {
            "dockerfile": self._dockerfile(stage),
            "install_script": _text_sha256(without_comments(script)),
        }

    def on_foreign_base(self, manifest: RecipeManifest, pth_file: str) -> KeyDocument:
        inputs = map(PlacedInput, manifest.sources)
        return _layer(self._stack.base, manifest, inputs) | {"pth_file": pth_file}

    def links(self, links: Mapping[str, str]) -> KeyDocument:
        return {"version": LAYER_REVISION, "image_links": dict(links)}

    def unpacked(
        self, layer: StackComponent, manifest: RecipeManifest, placed_inputs: Sequence[PlacedInput]
    ) -> KeyDocument:
        return _layer(layer, manifest, placed_inputs)

    def compiled(
        self,
        layer: StackComponent,
        manifest: RecipeManifest,
        placed_inputs: Sequence[PlacedInput],
        patches: Sequence[PlacedInput],
        toolchain: KeyDocument,
    ) -> KeyDocument:
        layer, board = _content_only(layer), self._stack.board
        return _layer(layer, manifest, placed_inputs) | {
            "board": {"triplet": board.triplet, "march": board.cpu.march},
            "build": _settings(layer),
            "patches": list(map(_placed, patches)),
            "dockerfile": self._dockerfile(compile_stage(self._stack, layer)),
            "toolchain": toolchain,
        }

    def toolchain(
        self,
        layer: StackComponent,
        system: SystemStage,
        placed_inputs: Iterable[PlacedInput],
        packages: Iterable[Input],
    ) -> KeyDocument:
        """Takes the inputs and packages for every kind of builder, so the key depends on none."""
        toolchain = self._stack.toolchain_of(layer)
        return {
            "name": toolchain.name,
            "version": toolchain.recipe.version,
            "inputs": list(map(_placed, placed_inputs)),
            "packages": sha256_of_json(sorted({package.sha256 for package in packages})),
            "files": toolchain.recipe.files.model_dump(mode="json"),
            "build": _settings(toolchain),
            "env": dict(toolchain.recipe.env),
            "dockerfile": self._dockerfile(system),
            "install_script": self._install_script,
        }

    def _dockerfile(self, stage: SystemStage | AptStage | CompileStage) -> str:
        """Hashes the stage as rendered, because a project may replace the templates."""
        lines = self._renderer.stage(stage).splitlines()
        return _text_sha256("\n".join(line for line in lines if line.strip()[:1] not in "#"))


def compile_key(document: KeyDocument, builder: str) -> str:
    """Keys a stage's export, so that a new description, claim or wheel compiles nothing again."""
    sources = [source for source in document["inputs"] if source["kind"] != "wheel"]
    stage = {name: document[name] for name in ("version", "patches", "dockerfile", "toolchain")}
    # The manifest lists the tools that compiled the layer, and those differ by builder.
    return sha256_of_json(stage | {"inputs": sources, "builder": builder})


def changed_fields(old: object, new: object, path: str = "") -> Iterator[str]:
    """Names each field in which two documents differ, such as `inputs[app].sha256`."""
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for name in sorted({*old, *new}):
            yield from changed_fields(old.get(name), new.get(name), f"{path}.{name}".lstrip("."))
    elif (before := _by_name(old)) and (after := _by_name(new)) and before != after:
        for name in {**before, **after}:
            yield from changed_fields(before.get(name), after.get(name), f"{path}[{name}]")
    else:
        yield path


def without_comments(script: str) -> str:
    """Removes a shell script's comment lines and blank lines, wherever they cannot be data."""
    kept: list[str] = []
    lines = iter(script.splitlines())
    for line in lines:
        continues = bool(kept) and kept[-1].endswith("\\")
        if not continues and line.strip()[:1] in "#":
            continue
        kept.append(line)
        try:
            shlex.split(line.removesuffix("\\"))
        except ValueError:
            # A quoted string may go on over the next lines, so all of the rest counts.
            return "\n".join([*kept, *lines])
        for delimiter in _HEREDOC.findall(line):
            for text in lines:
                kept.append(text)
                if text.lstrip("\t") == delimiter:
                    break
    return "\n".join(kept)


def _layer(
    component: StackComponent, manifest: RecipeManifest, placed_inputs: Iterable[PlacedInput]
) -> KeyDocument:
    inputs = {"sources", "patches", "build_tools"}
    return {
        "version": LAYER_REVISION,
        "manifest": manifest.model_dump(mode="json", exclude=inputs, exclude_defaults=True),
        "inputs": list(map(_placed, placed_inputs)),
        "files": component.recipe.files.model_dump(mode="json"),
    }


def _placed(placed: PlacedInput) -> KeyDocument:
    place = {"subdir": placed.subdir, "to": placed.to, "form": placed.form}
    mode = {"executable": True} if placed.executable else {}
    return placed.input.model_dump(mode="json", exclude_defaults=True) | place | mode


def _settings(component: StackComponent) -> KeyDocument:
    return component.recipe.build.model_dump(mode="json", exclude=_NOT_CONTENT)


def _content_only(component: StackComponent) -> StackComponent:
    """Removes the component's memory hint, and the comments in its script."""
    build = component.recipe.build
    build = build.model_copy(update={"memory_per_job": 0, "script": without_comments(build.script)})
    return replace(component, recipe=component.recipe.model_copy(update={"build": build}))


def _by_name(items: object) -> dict[str, object]:
    """Indexes a list of inputs by name. Any other list, or a repeated name, gives nothing."""
    if not isinstance(items, list):
        return {}
    named = {item["name"]: item for item in items if isinstance(item, dict) and "name" in item}
    return dict(named) if len(named) == len(items) else {}


def _text_sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
