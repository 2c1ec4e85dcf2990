"""Defines the redistribution policy, and reads it from the files in licenses/."""

import fnmatch
import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from cubake.errors import InputError, MachineError
from cubake.spec.catalog import Catalog
from cubake.spec.knowledge import Wildcards, matches
from cubake.spec.policies.conclusions import CONCLUSIONS_FILE, Conclusion, Conclusions
from cubake.spec.policies.known_software import SoftwareFile, SoftwareIndex
from cubake.spec.reading.model import Model, Name, Sha256, matching, parse
from cubake.spec.reading.yaml_reader import read_table

_DOCKER_HUB = ("docker.io", "index.docker.io", "registry-1.docker.io")
DestinationName = Annotated[
    str, matching(r"hf|modelscope|oci:\S+", "hf, modelscope or oci:REGISTRY")
]


def matches_file_pattern(path: str, patterns: tuple[str, ...]) -> bool:
    """Return whether the path ends in one of the patterns. A * does not match across a slash."""
    name = path.rpartition("/")[2]
    if _compile_patterns(patterns).match(name):
        return True
    return any(f"/{path}".endswith(f"/{pattern}") for pattern in patterns if "/" in pattern)


@functools.cache
def _compile_patterns(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)) or "(?!)")


@dataclass(frozen=True)
class Destination:
    kind: Literal["hf", "modelscope", "oci"]
    registry: str = ""

    @classmethod
    def parse(cls, text: str) -> "Destination":
        """Parse an argument of `publish --to`. The registry's host is found by Docker's rules."""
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
    """One exact copy of a licence's text, identified by its hash."""

    sha256: Sha256
    seen_in: str
    without: tuple[str, ...] = ()
    """Files that the grants list, but that this copy of the text does not mention."""


class Grant(Model):
    """A clause that allows certain files to be redistributed."""

    clause: str
    files: tuple[str, ...]
    destinations: tuple[DestinationName, ...] = ()
    """The only places where the files may be published. If empty, there is no restriction."""
    condition: str = ""
    """A further condition of the clause that cannot be checked by looking at the files."""


class Duty(Model):
    """Something that a clause requires of whoever redistributes the files."""

    clause: str
    text: str
    met_by: Literal["notice", "publisher"] = "publisher"
    boards: tuple[str, ...] = ()
    """If given, the duty applies only to these boards. * is a wildcard."""
    in_notice: bool = False
    """Whether NOTICE.md states it, because it limits what recipients may do."""


class Terms(Model):
    """What one of NVIDIA's licences allows and requires."""

    format: Literal["1"]
    title: str
    family: Name
    texts: tuple[KnownText, ...] = Field(min_length=1)
    grants: tuple[Grant, ...]
    obligations: tuple[Duty, ...] = ()
    exception: str = ""
    """Another way to redistribute unlisted files, which only the publisher can rely on."""
    unlisted: str
    """The clause that forbids redistributing the files that no grant lists."""
    unmodified: str
    """The clause that forbids changing the files."""
    application: str = ""
    """The clause that requires an application. Empty if the files may be shipped alone."""

    def grant_for(self, path: str, text_sha256: str = "") -> Grant | None:
        if any(
            matches_file_pattern(path, text.without)
            for text in self.texts
            if text.sha256 == text_sha256
        ):
            return None
        return next(
            (grant for grant in self.grants if matches_file_pattern(path, grant.files)), None
        )


class Product(Model):
    """The file names by which one of NVIDIA's products is recognised outside its package."""

    name: Name
    families: tuple[Name, ...] = ("cuda",)
    """The families of licence that the product comes under, with the most likely first."""
    binaries: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    folders_with: tuple[str, ...] = ()
    """Marker files. Everything in a folder that holds one of them belongs to the product, except
    for the files that a package owns.
    """
    compiler: bool = False
    """Whether its programs are among those that a JIT runs."""


class StaticRuntime(Model):
    name: Name
    file: str


class OpenText(Model):
    """An open licence's text, in a package of NVIDIA's whose metadata says proprietary."""

    sha256: Sha256
    license: str
    seen_in: str


class UnsettledPackages(Model):
    """Packages of which the text inside says nothing, so that it neither allows nor forbids."""

    packages: tuple[str, ...]
    why: str


class NvidiaPolicy(Model):
    format: Literal["1"]
    supplier: str
    supplier_mark: str
    """A supplier or maintainer counts as NVIDIA if its name or address contains this text."""
    proprietary: str = "LicenseRef-NVIDIA-Proprietary"
    """The licence of a product's files that came without a known text."""
    static_runtime: StaticRuntime
    repackaged_rpaths: tuple[str, ...] = ()
    products: tuple[Product, ...]
    stand_ins: dict[Name, Name] = {}
    """For each licence family, the terms to use for files that came with no known text."""
    open_texts: tuple[OpenText, ...] = ()
    open_names: tuple[str, ...] = ()
    """Names that are not SPDX identifiers, and yet show that a package is open source."""
    unsettled: tuple[UnsettledPackages, ...] = ()
    compilers: str = ""
    """What it means to pass on a target that holds a `compiler` product's unlisted programs."""

    def why_unsettled(self, package: str) -> str:
        entries = (
            entry for entry in self.unsettled if matches_file_pattern(package, entry.packages)
        )
        return next((entry.why for entry in entries), "")


class Telemetry(Model):
    names: tuple[str, ...]
    since: str = ""
    """The first version that reports."""
    reports_to: str
    variable: str
    value: str


class TelemetryList(Model):
    format: Literal["1"]
    packages: tuple[Telemetry, ...]


class DebianLicense(Model):
    """The main licence of packages whose copyright file does not give it in a readable form."""

    packages: Wildcards
    license: str
    why: str


class OpenSourcePolicy(Model):
    format: Literal["1"]
    aliases: dict[str, str]
    copyleft: tuple[str, ...]
    debian: tuple[DebianLicense, ...] = ()

    def debian_license(self, package: str) -> str:
        return next((one.license for one in self.debian if matches(package, one.packages)), "")


class OpenSourceDuty(Model):
    licenses: tuple[str, ...]
    """SPDX identifiers. * is a wildcard."""
    clause: str
    text: str
    to_customer: str = ""


class OpenSourceDuties(Model):
    format: Literal["1"]
    duties: tuple[OpenSourceDuty, ...]


@dataclass(frozen=True)
class Policy:
    terms: dict[str, Terms]
    """NVIDIA's licences, keyed by the name of their file in licenses/terms/."""
    nvidia: NvidiaPolicy
    open_source: OpenSourcePolicy
    telemetry: tuple[Telemetry, ...]
    software: SoftwareIndex
    conclusions: dict[str, Conclusion]
    """By the hash of the text."""
    duties: tuple[OpenSourceDuty, ...]

    def terms_of(self, text_sha256: str) -> Terms | None:
        return self._by_text.get(text_sha256)

    def open_licenses(self, hashes: Iterable[str]) -> tuple[str, ...]:
        """Return the licences of the texts with these hashes if all are among `open_texts`."""
        known = {text.sha256: text.license for text in self.nvidia.open_texts}
        licenses = {known.get(sha256, "") for sha256 in hashes}
        return () if "" in licenses else tuple(sorted(licenses))

    def stand_in(self, families: Iterable[str]) -> Terms | None:
        names = (self.nvidia.stand_ins.get(family, "") for family in families)
        return next((self.terms[name] for name in names if name in self.terms), None)

    @functools.cached_property
    def _by_text(self) -> dict[str, Terms]:
        return {text.sha256: terms for terms in self.terms.values() for text in terms.texts}


def load_policy(catalog: Catalog) -> Policy:
    """Reads licenses/, preferring the project's files to cubake's own."""
    files = {
        path.stem: path
        for root in reversed(catalog.roots)
        for path in sorted(root.glob("licenses/terms/[!.]*.yaml"))
    }
    terms = {name: parse(Terms, read_table(path)) for name, path in sorted(files.items())}
    name_by_hash: dict[str, str] = {}
    for name, license_terms in terms.items():
        for text in license_terms.texts:
            if (first := name_by_hash.setdefault(text.sha256, name)) != name:
                raise InputError(
                    f"The text {text.sha256} also has terms in {files[first]}.",
                    where=str(files[name]),
                    fix="List the text in only one file. To replace terms that ship with cubake, "
                    "give your file the same name as cubake's.",
                )
    return Policy(
        terms,
        parse(NvidiaPolicy, read_table(_require_file(catalog, "licenses/nvidia.yaml"))),
        parse(OpenSourcePolicy, read_table(_require_file(catalog, "licenses/open-source.yaml"))),
        parse(
            TelemetryList, read_table(_require_file(catalog, "licenses/telemetry.yaml"))
        ).packages,
        _software(catalog),
        _conclusions(catalog),
        parse(OpenSourceDuties, read_table(_require_file(catalog, "licenses/duties.yaml"))).duties,
    )


def _software(catalog: Catalog) -> SoftwareIndex:
    folders = (root / "licenses/software" for root in catalog.roots)
    paths = (path for folder in folders for path in sorted(folder.glob("[!.]*.y*ml")))
    return SoftwareIndex([parse(SoftwareFile, read_table(path)) for path in paths])


def _conclusions(catalog: Catalog) -> dict[str, Conclusion]:
    paths = (root / CONCLUSIONS_FILE for root in reversed(catalog.roots))
    files = (parse(Conclusions, read_table(path)) for path in paths if path.is_file())
    return {conclusion.text: conclusion for file in files for conclusion in file.conclusions}


def _require_file(catalog: Catalog, relative: str) -> Path:
    if path := catalog.find(relative):
        return path
    raise MachineError(f"This installation lacks {relative}.", fix="Install cubake again.")
