"""Reads a conda package's description from its `info` folder."""

from dataclasses import dataclass
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from cubake.inventory.tree import MergedTree


class _Index(BaseModel):
    name: str
    version: str
    build: str
    subdir: str | None = None
    license: str | None = None


class _About(BaseModel):
    summary: str | None = None
    home: str | None = None


_Model = TypeVar("_Model", bound=BaseModel)


@dataclass(frozen=True)
class CondaPackage:
    name: str
    version: str
    build: str
    platform: str
    """What conda calls the subdir, such as `linux-aarch64`."""
    license: str
    summary: str
    homepage: str


def conda_package(tree: MergedTree) -> CondaPackage | None:
    """Describe the tree if it is the content of one conda package."""
    if not (index := _parse(_Index, tree.text("info/index.json"))):
        return None
    about = _parse(_About, tree.text("info/about.json")) or _About()
    return CondaPackage(
        index.name,
        index.version,
        index.build,
        platform=index.subdir or "",
        license=index.license or "",
        summary=(about.summary or "").strip().partition("\n")[0],
        homepage=about.home or "",
    )


def _parse(model: type[_Model], text: str | None) -> _Model | None:
    try:
        return model.model_validate_json(text or "")
    except ValidationError:
        return None
