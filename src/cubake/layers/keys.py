"""Builds each layer's key: the sha256 of one canonical JSON document.

The document holds everything that changes the layer's content, and nothing else. It is worked out
from the recipes, the locks and the local sources, with no download.
"""

import hashlib
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace

from cubake.spec.layer import StackComponent
from cubake.spec.manifest import RecipeManifest
from cubake.spec.recipe import Files
from cubake.stage.dockerfile import Renderer
from cubake.stage.inputs import LAYER_REVISION, KeyDocument, PlacedInput
from cubake.stage.stages import AptStage, CompileStage, SystemStage
from cubake.text import listed

# They tell the plan and the scheduler about a build, or name inputs that are listed by hash.
_NOT_CONTENT = {"memory_per_job", "cpu_minutes", "otherwise", "patches", "packages", "toolchain"}
_FIELDS_SHOWN = 4
_HEREDOC = re.compile(r"(?<!<)<<(?!<)-?\s*[\\'\"]?([^\s'\";|&<>()]+)")


def layer_document(
    manifest: RecipeManifest, placed_inputs: Iterable[PlacedInput], files: Files | None = None
) -> KeyDocument:
    """The fields that the key of every layer with a manifest has. `files` is a recipe's layout."""
    inputs = {"sources", "patches", "build_tools"}
    return {
        "version": LAYER_REVISION,
        "manifest": manifest.model_dump(mode="json", exclude=inputs, exclude_defaults=True),
        "inputs": [placed.document for placed in placed_inputs],
        "files": (files or Files()).model_dump(mode="json"),
    }


def content_only(component: StackComponent) -> StackComponent:
    """Removes the component's memory hint, and the comments in its script."""
    build = component.recipe.build
    build = build.model_copy(update={"memory_per_job": 0, "script": without_comments(build.script)})
    return replace(component, recipe=component.recipe.model_copy(update={"build": build}))


def build_settings(component: StackComponent) -> KeyDocument:
    return content_only(component).recipe.build.model_dump(mode="json", exclude=_NOT_CONTENT)


def script_hash(script: str) -> str:
    return _text_sha256(without_comments(script))


def stage_hash(renderer: Renderer, stage: SystemStage | AptStage | CompileStage) -> str:
    """Hashes the stage as rendered, because a project may replace the templates."""
    lines = renderer.stage(stage).splitlines()
    return _text_sha256("\n".join(line for line in lines if line.strip()[:1] not in "#"))


def changes_between(old: KeyDocument, new: KeyDocument) -> str:
    fields = list(changed_fields(old, new))
    # The rendered stage and a file's size follow from other fields, which say more.
    causes = [field for field in fields if field != "dockerfile" and not field.endswith("].size")]
    return listed(causes or fields, _FIELDS_SHOWN)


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


def _by_name(items: object) -> dict[str, object]:
    """Indexes a list of inputs by name. Any other list, or a repeated name, gives nothing."""
    if not isinstance(items, list):
        return {}
    named = {item["name"]: item for item in items if isinstance(item, dict) and "name" in item}
    return dict(named) if len(named) == len(items) else {}


def _text_sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
