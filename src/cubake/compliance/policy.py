"""The redistribution policy, as the files in licenses/ give it."""

import fnmatch
import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from cubake.errors import InputError
from cubake.spec.model import Model, Name, Sha256, matching

_DOCKER_HUB = ("docker.io", "index.docker.io", "registry-1.docker.io")
Place = Annotated[str, matching(r"hf|modelscope|oci:\S+", "hf, modelscope or oci:REGISTRY")]


def is_named(path: str, patterns: tuple[str, ...]) -> bool:
    """Whether the path ends in one of the patterns. * stays within one name."""
    name = path.rpartition("/")[2]
    if _any_of(patterns).match(name):
        return True
    return any(f"/{path}".endswith(f"/{one}") for one in patterns if "/" in one)


@functools.cache
def _any_of(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)) or "(?!)")


@dataclass(frozen=True)
class Destination:
    kind: Literal["hf", "modelscope", "oci"]
    registry: str = ""

    @classmethod
    def parse(cls, text: str) -> "Destination":
        """From what `publish --to` takes. The registry is found as Docker finds it."""
        kind, _, repository = text.partition(":")
        if kind == "hf":
            return cls("hf")
        if kind == "modelscope":
            return cls("modelscope")
        if kind != "oci" or not repository:
            raise InputError(
                f"'{text}' is not a destination.",
                fix="Write hf:OWNER/NAME, modelscope:OWNER/NAME or oci:REGISTRY/NAME.",
            )
        host = repository.split("/")[0].lower()
        is_host = "." in host or ":" in host or host == "localhost"
        return cls("oci", host if is_host and host not in _DOCKER_HUB else _DOCKER_HUB[0])

    def __str__(self) -> str:
        return f"oci:{self.registry}" if self.registry else self.kind


class KnownText(Model):
    sha256: Sha256
    seen_in: str
    without: tuple[str, ...] = ()
    """Files of the grants that this copy does not name."""


class Grant(Model):
    clause: str
    files: tuple[str, ...]
    destinations: tuple[Place, ...] = ()
    """The only places where they may go. Empty for anywhere."""
    condition: str = ""
    """What must also hold, and cannot be seen in the files."""


class Duty(Model):
    clause: str
    text: str
    met_by: Literal["notice", "publisher"] = "publisher"
    boards: tuple[str, ...] = ()
    """The only boards that it concerns. * is a wildcard."""


class Terms(Model):
    """One of NVIDIA's licences. The last three fields are clauses of it."""

    format: Literal["1"]
    title: str
    family: Name
    texts: tuple[KnownText, ...] = Field(min_length=1)
    grants: tuple[Grant, ...]
    obligations: tuple[Duty, ...] = ()
    exception: str = ""
    """Another way to pass on what is not listed, which only the publisher can claim."""
    unlisted: str
    unmodified: str
    application: str = ""
    """Empty where the files may go out on their own."""

    def grant_for(self, path: str, text_sha256: str = "") -> Grant | None:
        if any(is_named(path, one.without) for one in self.texts if one.sha256 == text_sha256):
            return None
        return next((grant for grant in self.grants if is_named(path, grant.files)), None)


class Product(Model):
    name: Name
    families: tuple[Name, ...] = ("cuda",)
    """The kinds of licence that it comes under, the likeliest first."""
    binaries: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    folders_with: tuple[str, ...] = ()
    """A folder that holds one of these files is the product's, less what packages own."""


class StaticRuntime(Model):
    name: Name
    file: str


class Nvidia(Model):
    format: Literal["1"]
    supplier: str
    supplier_mark: str
    """A supplier or maintainer with this in its name or address is NVIDIA."""
    static_runtime: StaticRuntime
    repackaged_rpaths: tuple[str, ...] = ()
    products: tuple[Product, ...]
    stand_ins: dict[Name, Name] = {}
    """By family: the terms whose list is used for files that came with no known text."""


class OpenSource(Model):
    format: Literal["1"]
    aliases: dict[str, str]
    copyleft: tuple[str, ...]


@dataclass(frozen=True)
class Policy:
    terms: dict[str, Terms]
    """By the name of their file."""
    nvidia: Nvidia
    open_source: OpenSource

    def terms_of(self, text_sha256: str) -> Terms | None:
        return self._by_text.get(text_sha256)

    def stand_in(self, families: Iterable[str]) -> Terms | None:
        names = (self.nvidia.stand_ins.get(family, "") for family in families)
        return next((self.terms[name] for name in names if name in self.terms), None)

    @functools.cached_property
    def _by_text(self) -> dict[str, Terms]:
        return {text.sha256: terms for terms in self.terms.values() for text in terms.texts}
