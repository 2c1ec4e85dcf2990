"""Merges the YAML of an image with that of the images that it extends."""

from collections.abc import Sequence

from cubake.spec.image import Image
from cubake.spec.model import validate
from cubake.spec.yaml_reader import YamlList, YamlTable, child_at, merge, without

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
        merged.where = child.where
    return merged
