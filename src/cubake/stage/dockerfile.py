"""Renders the Dockerfile from its templates, with users' text escaped so that it stays text."""

import difflib
import json
import re
from collections.abc import Sequence

from cubake.errors import FailedError, InputError
from cubake.files.tree import EPOCH
from cubake.spec.catalog import Catalog
from cubake.spec.reading.templates import Templates
from cubake.spec.stack import Stack
from cubake.stage.stages import AptStage, CompileStage, SystemStage, base_stage, compile_stage
from cubake.store import write_whole
from cubake.terminal import err

_WIDTH = 92
_MARK = "# Written by `cubake render "


def write_dockerfile(catalog: Catalog, stack: Stack, *, check: bool) -> None:
    """Brings the project's Dockerfile up to date. With `check`, a stale one is an error instead."""
    relative = f"images/{stack.image.name}/Dockerfile"
    text, path = Renderer(catalog).dockerfile(stack), catalog.find(relative)
    old = path.read_text(encoding="utf-8-sig", errors="replace") if path else ""
    if old == text:
        return
    if old and not old.startswith(_MARK):
        raise InputError(
            "cubake did not write this Dockerfile, and so does not replace it.",
            where=relative,
            fix="Move it away to get cubake's. A build reads neither.",
        )
    if check:
        changes = difflib.unified_diff(old.splitlines(), text.splitlines(), n=1, lineterm="")
        raise FailedError(
            "The Dockerfile is stale:\n" + "\n".join(list(changes)[2:30]),
            where=relative,
            fix=f"Run `cubake render {stack.image.name}`, and commit it.",
        )
    write_whole(catalog.project / relative, text)
    err.print(f"Wrote {relative}")


class Renderer:
    def __init__(self, catalog: Catalog) -> None:
        self.templates = Templates(catalog, exec_form=exec_form, env_value=env_value)

    def dockerfile(self, stack: Stack) -> str:
        compiled = [compile_stage(stack, layer) for layer in stack.recipes if layer.recipe.compiles]
        systems = [base_stage(stack)] if stack.base.recipe.debian else []
        systems += dict.fromkeys(stage.builder for stage in compiled if stage.builder)
        added = [
            AptStage(layer.name, stack.board.platform)
            for layer in stack.own
            if layer.debian_packages and not stack.base.recipe.image
        ]
        stages: list[SystemStage | AptStage | CompileStage] = [*systems, *added, *compiled]
        facts = {"stack": stack, "staged": [stage.name for stage in stages]}
        return self.templates.render("Dockerfile.j2", facts | {"stages": map(self.stage, stages)})

    def stage(self, stage: SystemStage | AptStage | CompileStage) -> str:
        kind = {SystemStage: "system", AptStage: "apt", CompileStage: "compile"}[type(stage)]
        return self.templates.render(f"{kind}.Dockerfile.j2", {"stage": stage, "epoch": EPOCH})


def exec_form(command: Sequence[str]) -> str:
    """Writes a command as a JSON list, which no shell reads and Docker does not expand."""
    is_script = "script" in command
    lines = [""]
    for position, word in enumerate(map(json.dumps, command)):
        own_line = is_script and position > command.index("script")
        if lines[-1] and (own_line or len(lines[-1]) + len(word) > _WIDTH):
            lines.append("")
        lines[-1] += f"{word}, "
    return "[" + "\\\n     ".join(lines).removesuffix(", ") + "]"


def env_value(value: str) -> str:
    """Quotes a value for ENV. Validation has already refused any line break in it."""
    return '"' + re.sub(r'(["\\$])', r"\\\1", value) + '"'
