"""Defines what is known of a foreign base, and the apt repositories that an image can add."""

from dataclasses import dataclass, field
from typing import Annotated, Self

from pydantic import model_validator

from cubake.spec.manifest import Record
from cubake.spec.reading.model import Model, Name, RelativePath, matching

OUR_BASE = "debian"
ANY_IMAGE = "base-image"
"""The recipe that `base: {image: REFERENCE}` stands for."""
ARMOUR = b"-----BEGIN PGP PUBLIC KEY BLOCK-----"
ImageReference = Annotated[
    str,
    matching(
        r"\w[\w.:/-]*(?<![:/])(@sha256:[0-9a-f]{64})?", "[REGISTRY/]NAME:TAG, and @DIGEST if known"
    ),
]


class BaseFacts(Record):
    """What a foreign base's files show. A text is empty where the base has no such thing."""

    reference: str
    platform: str
    os: str = ""
    """As os-release has it, such as ubuntu-24.04."""
    glibc: str = ""
    python: str = ""
    """The version of the `python3` that its PATH finds."""
    site_packages: str = ""
    cuda: str = ""
    cuda_libraries: tuple[str, ...] = ()
    """The sonames of NVIDIA's libraries."""
    cuda_wheel_folders: tuple[str, ...] = ()
    """Where wheels have put such libraries, which the loader does not search by itself."""
    dpkg: str = ""
    """A hash of dpkg's database and of apt's sources, keys and preferences."""
    packages: dict[str, str] = {}
    """The versions of the packages that its Python finds."""


class AptSource(Model):
    """A further repository for `apt`."""

    name: Name
    url: Annotated[
        str, matching(r"https?://[^\s/@?#]+(/[^\s?#]*)?", "an http(s) address with no password")
    ]
    suite: Annotated[str, matching(r"[\w./+~-]+", "a suite such as stable")]
    """A flat repository has a folder here, which ends in /."""
    components: tuple[Annotated[str, matching(r"[\w./+-]+", "a name such as main")], ...] = ()
    """The default is `main`. A flat repository has none."""
    key: RelativePath
    """A file of the project with the public key that signs the repository, armoured or binary."""

    @model_validator(mode="after")
    def _is_flat_or_not(self) -> Self:
        if self.suite.endswith("/") and self.components:
            raise ValueError("a `suite` that ends in / is a flat repository, with no `components`")
        return self


@dataclass(frozen=True)
class AptRepository:
    """One suite that apt reads, with the keys of which one must have signed it."""

    url: str
    suite: str
    components: tuple[str, ...]
    keys: tuple[bytes, ...]
    name: str = ""
    """Empty for Debian's archive as cubake itself names it."""
    where: str = field(default="", compare=False)

    @property
    def described(self) -> object:
        """As JSON data, for a hash. A key's line ends do not count, since git may change them."""
        keys = [key_file(key)[1].hex() for key in self.keys]
        return self.name, self.url, self.suite, self.components, keys


def key_file(key: bytes) -> tuple[str, bytes]:
    """Gives the suffix by which apt knows the key's form, and the key as apt can read it."""
    _, armour, rest = key.partition(ARMOUR)
    return (".asc", armour + rest.replace(b"\r", b"")) if armour else (".gpg", key)
