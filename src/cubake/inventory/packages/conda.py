"""Lists conda packages, from an installation's `conda-meta` or a single package's `info` folder."""

import posixpath
from dataclasses import dataclass, replace
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from cubake.inventory.tree import MergedTree


class _Index(BaseModel):
    name: str
    version: str
    build: str
    subdir: str | None = None
    license: str | None = None
    depends: tuple[str, ...] = ()


class _Installed(_Index):
    files: tuple[str, ...] = ()
    fn: str | None = None
    sha256: str | None = None
    extracted_package_dir: str | None = None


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
    depends: tuple[str, ...]
    """The names of the packages that it needs."""
    files: tuple[str, ...]
    prefix: str | None = None
    """The folder of the installation. None if the target is the package itself."""
    archive: str = ""
    sha256: str = ""
    """Of the archive that it was installed from."""
    unpacked: str = ""
    """The folder in conda's cache that has its `info`, and so its licence texts, unless cleaned."""


def packages(tree: MergedTree) -> tuple[CondaPackage, ...]:
    if index := _parse(_Index, tree.text("info/index.json")):
        about = _parse(_About, tree.text("info/about.json")) or _About()
        return (_package(index, about, tuple(entry.path for entry in tree)),)
    found = []
    for entry in tree:
        if entry.text and f"/{entry.folder}".endswith("/conda-meta"):
            installed = _parse(_Installed, entry.text)
            if installed:
                found.append(_installed_package(installed, posixpath.dirname(entry.folder)))
    return tuple(found)


def _installed_package(installed: _Installed, prefix: str) -> CondaPackage:
    files = tuple(posixpath.join(prefix, path) for path in installed.files)
    return replace(
        _package(installed, _About(), files),
        prefix=prefix,
        archive=installed.fn or "",
        sha256=installed.sha256 or "",
        unpacked=(installed.extracted_package_dir or "").strip("/"),
    )


def _package(index: _Index, about: _About, files: tuple[str, ...]) -> CondaPackage:
    return CondaPackage(
        index.name,
        index.version,
        index.build,
        platform=index.subdir or "",
        license=index.license or "",
        summary=(about.summary or "").strip().partition("\n")[0],
        homepage=about.home or "",
        depends=tuple(spec.partition(" ")[0] for spec in index.depends),
        files=files,
    )


def _parse(model: type[_Model], text: str | None) -> _Model | None:
    try:
        return model.model_validate_json(text or "")
    except ValidationError:
        return None
