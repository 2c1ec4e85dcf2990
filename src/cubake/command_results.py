"""Defines what --json prints for the commands that have no function in `cubake.api`."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ListedImage:
    name: str
    boards: tuple[str, ...]
    description: str


@dataclass(frozen=True)
class ListedBoard:
    name: str
    gpu: str
    description: str


@dataclass(frozen=True)
class ListedRecipe:
    name: str
    kind: str
    description: str


@dataclass(frozen=True)
class ListResult:
    images: tuple[ListedImage, ...]
    boards: tuple[ListedBoard, ...]
    recipes: tuple[ListedRecipe, ...]


@dataclass(frozen=True)
class MachineNeed:
    name: str
    met: bool
    optional: bool
    state: str


@dataclass(frozen=True)
class DoctorResult:
    needs: tuple[MachineNeed, ...]


@dataclass(frozen=True)
class OutdatedInput:
    kind: str
    name: str
    version: str
    newest: str
    reason: str


@dataclass(frozen=True)
class OutdatedResult:
    image: str
    inputs: tuple[OutdatedInput, ...]


@dataclass(frozen=True)
class CacheResult:
    """Sizes are in bytes."""

    folder: Path
    size: int
    unused: int
    docker_images: dict[str, int] | None = None
    """The size of each. This and the next are None if the engine does not answer."""
    docker_stages: int | None = None


@dataclass(frozen=True)
class ProductMatch:
    path: Path
    name: str
    version: str
    affected: bool
    components: tuple[str, ...]
    files: tuple[str, ...]
    vulnerabilities: tuple[str, ...]


@dataclass(frozen=True)
class SearchResult:
    products: tuple[ProductMatch, ...]
    scan_problem: str


@dataclass(frozen=True)
class VerifyResult:
    problems: tuple[str, ...] = ()
    """Each missing, changed or extra file."""
    signature_checked: bool = False


@dataclass(frozen=True)
class DestinationOutcome:
    destination: str
    state: str
    """published, unchanged, failed, or "not sent" in a dry run."""
    detail: str
    """The address there, or why nothing was sent."""


@dataclass(frozen=True)
class PublishResult:
    destinations: tuple[DestinationOutcome, ...]


@dataclass(frozen=True)
class PullResult:
    image: str
    version: str
    folder: Path
    loaded: bool


@dataclass(frozen=True)
class HostOutcome:
    host: str
    state: str
    """deployed or failed."""
    bytes_sent: int
    detail: str
    receipt: Path | None


@dataclass(frozen=True)
class DeployResult:
    hosts: tuple[HostOutcome, ...]
