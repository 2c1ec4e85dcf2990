"""Merges the YAML of an image with that of the images that it extends."""

from collections.abc import Sequence

from cubake.spec.image import Image
from cubake.spec.reading.model import validate
from cubake.spec.reading.yaml_reader import (
    YamlList,
    YamlTable,
    YamlText,
    at,
    child_at,
    merge,
    without,
)
from cubake.spec.variables import over_inherited

_APPENDED = ("layers", "apt", "python", "copy", "checks", "waivers", "extra_files")
_BOARDS = {"board", "boards"}


def inherited(tables: Sequence[YamlTable]) -> YamlTable:
    """`tables` start with the first ancestor."""
    merged, *children = tables
    for table in tables if children else ():
        validate(Image, table, partial=True)
    for child in children:
        # An image must never be published to the place of the one that it extends.
        parent = without(merged, "publish", *({"base"} & set(child)))
        parent = without(parent, *_BOARDS) if _BOARDS & set(child) else parent
        merged = merge(parent, child, append=False)
        appended = merge(parent, child, append=True)
        merged.update({key: appended[key] for key in _APPENDED if key in appended})
        container, ports = merged.get("container"), child_at(appended, "container", "ports")
        if isinstance(container, YamlTable) and isinstance(ports, YamlList):
            container["ports"] = ports
        _chain_variables(parent, child, merged)
        merged.where = child.where
    return merged


def _chain_variables(parent: YamlTable, child: YamlTable, merged: YamlTable) -> None:
    """Lets both images put a folder in front of $PATH."""
    old, new, env = map(_env_of, (parent, child, merged))
    for name, value in new.items():
        if isinstance(value, YamlText) and isinstance(old.get(name), YamlText):
            env[name] = at(value.where, over_inherited(name, value, str(old[name])))


def _env_of(image: YamlTable) -> YamlTable:
    container = image.get("container")
    env = container.get("env") if isinstance(container, YamlTable) else None
    return env if isinstance(env, YamlTable) else YamlTable()
