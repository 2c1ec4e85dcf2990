"""Defines the model of an entry of `copy`: a file or folder of the project, or a download."""

import re
from typing import Annotated, Self

from pathspec import GitIgnoreSpec
from pydantic import AfterValidator, Field, model_validator

from cubake.spec.reading.model import Model, Prose, RelativePath, Sha256, matching
from cubake.spec.source import Url

_NAME_OR_NUMBER = r"([a-z_][a-z0-9_-]{0,31}|[0-9]{1,9})"
Owner = Annotated[
    str, matching(rf"{_NAME_OR_NUMBER}(:{_NAME_OR_NUMBER})?", "USER or USER:GROUP, or numbers")
]


def _exclude_pattern(pattern: str) -> str:
    if ".." in pattern.split("/") or not pattern.strip("./ "):
        raise ValueError("expected a pattern of files in the folder, without '..'")
    pattern = re.sub(r"^(\./)+", "/", pattern)
    # To git, such a line is a comment.
    pattern = re.sub(r"^#", r"\\#", pattern)
    try:
        GitIgnoreSpec.from_lines([pattern])
    except (ValueError, re.error):
        raise ValueError("expected a pattern as in .gitignore") from None
    return pattern


class Copy(Model):
    """Give `from`, or else `url` and `sha256`."""

    source: RelativePath | None = Field(default=None, alias="from")
    """A file or folder of the project. A folder's content is copied, less credentials and what
    .gitignore and .dockerignore list.
    """
    url: Url | None = None
    """A file to download. It gets a layer of its own, and is not unpacked."""
    sha256: Sha256 | None = None
    to: Annotated[str, matching(r"[^\x00-\x1f]+", "a path")]
    """Its path in the image. For a file, a path that ends in / is its folder. A relative path lies
    under /opt/cubake, and so can be part of a bundle.
    """
    exclude: tuple[Annotated[str, AfterValidator(_exclude_pattern)], ...] = ()
    """Patterns of files to leave out, as in .gitignore: one without a / matches at any depth."""
    owner: Owner | None = None
    """Who owns the files, and the folders that are made for them. The default is root."""
    executable: bool = False
    """Whether the file at `url` is a program."""
    license: Prose | None = None
    """The licence of the file at `url`, as an SPDX expression."""

    @model_validator(mode="after")
    def _has_consistent_keys(self) -> Self:
        if bool(self.source) == bool(self.url):
            raise ValueError("expected exactly one of `from` and `url`")
        if bool(self.url) != bool(self.sha256):
            raise ValueError("`url` and `sha256` go together")
        if self.url and self.exclude:
            raise ValueError("`exclude` goes with `from` only")
        if self.source and (self.executable or self.license):
            raise ValueError("`executable` and `license` go with `url` only")
        return self
