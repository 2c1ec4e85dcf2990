"""Generates the JSON Schemas that editors use to check boards, recipes and images.

`python -m cubake.spec.schemas FOLDER` writes them. They describe the files as a user writes them,
which differ from the models in four ways: the name comes from the file's path, a board may inherit
keys, any scalar in a recipe may be a template, and a recipe may have variants.
"""

import copy
import json
import sys
from pathlib import Path
from typing import Any

from cubake.spec.board import Board
from cubake.spec.image import Image
from cubake.spec.knowledge import Knowledge
from cubake.spec.recipe import Recipe

Schema = dict[str, Any]

_TEMPLATE = {"type": "string", "pattern": r"\{[{%]"}


def schemas() -> dict[str, Schema]:
    board, image, recipe = (model.model_json_schema() for model in (Board, Image, Recipe))
    for schema in (board, *board["$defs"].values()):
        schema.pop("required", None)
    image["required"].remove("name")
    choice = image["$defs"]["LayerChoice"]
    image["$defs"]["LayerChoice"] = {"anyOf": [{"type": "string"}, choice]}
    recipe["required"].remove("name")
    variant = {
        "type": "object",
        "properties": {"when": {"type": "string"}, **copy.deepcopy(recipe["properties"])},
        "required": ["when"],
        "additionalProperties": False,
    }
    for completed_by_variants in ("Example", "Serve"):
        recipe["$defs"][completed_by_variants].pop("required")
    recipe["properties"]["variants"] = {"type": "array", "items": variant}
    return {
        "board": _as_written(board, templates=False),
        "image": _as_written(image, templates=False),
        "knowledge": _as_written(Knowledge.model_json_schema(), templates=False),
        "recipe": _as_written(recipe, templates=True),
    }


def as_text(schema: Schema) -> str:
    return json.dumps(schema, indent=1, sort_keys=True) + "\n"


def _as_written(node: Any, *, templates: bool) -> Any:
    if isinstance(node, list):
        return [_as_written(item, templates=templates) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: _as_written(value, templates=templates) for key, value in node.items()}
    if node.get("type") == "string":
        # cubake reads `13.20` and `true` as text, but an editor's parser does not.
        node["type"] = ["string", "number", "boolean"]
    if templates and (node.get("type") in ("boolean", "integer", "array") or "enum" in node):
        return {"anyOf": [node, _TEMPLATE], "description": node.get("description", "")}
    return node


if __name__ == "__main__":
    for name, generated in schemas().items():
        Path(sys.argv[1], f"{name}.json").write_text(as_text(generated), encoding="utf-8")
