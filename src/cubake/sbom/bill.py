"""Defines the bill of materials: the components of a target, and the files that each owns."""

import functools
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from packageurl import PackageURL
from packaging.utils import canonicalize_name

from cubake.inventory.records import FileRecord
from cubake.sources import kind_of
from cubake.spec.manifest import Input, RecipeManifest
from cubake.spec.policies.conclusions import Conclusion
from cubake.spec.policies.license_policy import Terms

ComponentKind = Literal[
    "layer", "debian", "conda", "python", "vendored", "stamped", "bare", "listed"
]
"""How a component was identified. `layer` is one of cubake's recipes, and `vendored` is other
people's code inside another component. `stamped` is named by an ELF package note. `bare` is a set
of NVIDIA's files found outside NVIDIA's packages, and recognised by their names. `listed` is
any other package in somebody's SBOM.
"""
Evidence = Literal[
    "", "binary", "sbom", "vendor-list", "cargo", "go", "notice", "folder", "grafted"
]
"""What in a package shows that other code is inside it: a binary of well-known software, the
package's own SBOM, a vendor.txt, the build record of a Rust or Go binary, a third-party notice, a
licence in a folder such as third_party/NAME, or a library in a `*.libs` folder.
"""
STATED = "SBOM"
"""The form of a bill that was read from an SBOM."""


@dataclass(frozen=True, slots=True)
class ComponentFile:
    entry: FileRecord
    layer: int
    """The index of the layer that holds the file, counted from 0 at the bottom."""
    recorded: str = ""
    """The sha256 that the file's package records for it. Empty if there is none."""
    hidden: bool = False
    """True if a later layer deletes or replaces the file. Its bytes still ship."""

    @property
    def path(self) -> str:
        return self.entry.path

    @property
    def ref(self) -> str:
        return f"file:{self.path}" + (f" of layer {self.layer + 1}" if self.hidden else "")

    @property
    def changed(self) -> bool:
        return bool(self.recorded) and self.recorded != self.entry.sha256


@dataclass(eq=False)
class SbomComponent:
    kind: ComponentKind
    name: str
    version: str
    purl: str
    supplier: str = ""
    description: str = ""
    homepage: str = ""
    licenses: tuple[str, ...] = ()
    """The licences, all of which apply. Each is an SPDX expression or a free-form name."""
    texts: tuple[FileRecord, ...] = ()
    """The licence texts that came with the component."""
    sha256: str = ""
    """The hash of the package file (the wheel or .deb, say), or of the layer."""
    origin: str = ""
    """The name of the file that the component was installed from."""
    source: str = ""
    """A description, for the source offer, of where to get the source code."""
    patches: tuple[Input, ...] = ()
    """Those that were applied to an installed Python package, in order."""
    built_using: tuple[str, ...] = ()
    inherited: bool = False
    """True for a third-party ("foreign") base image, and for everything that came with it."""
    copyleft: bool = False
    proprietary_nvidia: bool = False
    terms: Terms | None = None
    """The policy's entry for the NVIDIA licence that came with the component."""
    terms_text: FileRecord | None = None
    """The licence text by whose hash `terms` was found."""
    manifest: RecipeManifest | None = None
    host: "SbomComponent | None" = None
    """The component whose files contain this component."""
    inside: tuple[str, ...] = ()
    """The paths of the files that this component is linked or copied into."""
    files: list[ComponentFile] = field(default_factory=list)
    depends_on: list["SbomComponent"] = field(default_factory=list)
    license_texts: dict[str, str] = field(default_factory=dict)
    """The text of each of `licenses` that is no SPDX expression, if it came with one."""
    source_package: tuple[str, str] | None = None
    """The name and version of a Debian package's source."""
    repository: str = ""
    """The address of the repository that gave a Debian package, unless that is Debian's archive."""
    from_main: bool = False
    """True if cubake took a Debian package from Debian's `main`."""
    evidence: Evidence = ""
    evidence_path: str = ""
    version_of_host: bool = False
    """True if `version` is the commit or release that the code came in, for lack of its own."""
    aliases: tuple[str, ...] = ()
    """What its package's records and its files call it, where that is not `name`."""
    written_as: dict[str, str] = field(default_factory=dict)
    """The package's own name for each of `licenses` that was named otherwise."""
    other_licenses: tuple[str, ...] = ()
    """Those of other files in a Debian package's source, such as its tests and build scripts."""
    conclusions: tuple[Conclusion, ...] = ()
    """The reviewers' conclusions that `licenses` rests on."""
    cpe: str = ""
    upstream: str = ""
    """The address of the source code of well-known software."""
    configuration: str = ""
    """The options that the binary says it was built with."""

    @property
    def ref(self) -> str:
        """An identifier that is unique within the bill.

        The purl is not enough: the same code may be inside two other components, or come with two
        different licence texts.
        """
        host = f" in {self.host.ref}" if self.host else ""
        text = f" under {self.terms_text.sha256[:12]}" if self.terms_text else ""
        base = " inherited" if self.inherited and not self.host else ""
        return f"{self.kind}:{self.purl}{host}{text if self.kind == 'bare' else ''}{base}"

    @property
    def label(self) -> str:
        return f"{self.name} {self.version}".strip()

    @property
    def size(self) -> int:
        return sum(file.entry.size for file in self.files)

    @property
    def title(self) -> str:
        """How a review names it, which includes its host."""
        label = self.name if self.version_of_host else self.label
        return label + (f" (in {self.host.name})" if self.host else "")

    @property
    def names(self) -> list[str]:
        """Every way in which a policy or an option may name it."""
        purl = self.purl.partition("?")[0]
        names = [self.name, *self.aliases]
        if self.kind == "python":
            names += [self.name.replace("_", "-"), self.name.replace("-", "_")]
        versioned = (f"{name}{sign}{self.version}" for name in names for sign in ("@", "=="))
        in_host = (f"{name} (in {self.host.name})" for name in names if self.host)
        purls = (self.purl, purl, purl.partition("@")[0])
        return [*names, *versioned, *purls, self.title, *in_host]

    @property
    def binaries(self) -> list[ComponentFile]:
        return [file for file in self.files if file.entry.binary]

    @property
    def only_groups(self) -> bool:
        """True for a layer that has no binaries, only packages with licences of their own."""
        has_packages = any(
            dependency.kind in ("python", "debian") for dependency in self.depends_on
        )
        return self.kind == "layer" and has_packages and not self.binaries

    @property
    def is_empty_layer(self) -> bool:
        """True for a layer that brings no file of its own, such as one that adds an account."""
        has_run = bool(self.manifest and self.manifest.ran)
        is_stated = self.licenses or self.inherited or self.depends_on or self.source
        return self.kind == "layer" and not (self.files or has_run or is_stated)

    @property
    def needs_no_license(self) -> bool:
        return self.only_groups or self.is_empty_layer

    @property
    def is_outside_main(self) -> bool:
        """True for a Debian package that cubake took from somewhere other than Debian's `main`."""
        return self.kind == "debian" and bool(self.origin) and not self.from_main

    @property
    def has_own_version(self) -> bool:
        return bool(self.version) and not self.version_of_host

    @property
    def hidden(self) -> bool:
        if self.evidence and self.host:
            return self.host.hidden
        return bool(self.files) and all(file.hidden for file in self.files)

    @property
    def gpu_targets(self) -> tuple[str, ...]:
        binaries = filter(None, (file.entry.binary for file in self.files))
        targets = {target for binary in binaries for target in binary.gpu_targets}
        return tuple(
            sorted(targets, key=lambda name: (name.split("_")[0], _gpu_number(name), name))
        )


def _gpu_number(target: str) -> int:
    return int(target.partition("_")[2].rstrip("af"))


@dataclass(frozen=True)
class BuildTool:
    input: Input
    purl: str
    used_by: tuple[str, ...]


@dataclass(frozen=True)
class LayerSize:
    name: str
    size: int


@dataclass(frozen=True)
class OperatingSystem:
    name: str
    """The `ID` of os-release, by which scanners choose their advisories."""
    version: str
    title: str
    homepage: str
    inherited: bool


@dataclass(frozen=True)
class Bill:
    name: str
    version: str
    form: str
    digest: str
    layers: tuple[LayerSize, ...]
    components: tuple[SbomComponent, ...]
    build_tools: tuple[BuildTool, ...]
    unattributed: tuple[ComponentFile, ...]
    """The binaries that belong to no component."""
    loose_texts: tuple[FileRecord, ...]
    """The licence texts that belong to no component."""
    common_texts: tuple[FileRecord, ...]
    """The texts in /usr/share/common-licenses that Debian's copyright files refer to."""
    inherited_layers: int
    """How many layers at the bottom come from a foreign base image."""
    base_image: str
    """The foreign base image as NAME@sha256:DIGEST. Empty if there is none."""
    system: OperatingSystem | None
    created: datetime | None
    vendor: str
    """Who the image's labels say that it is from."""
    content_digest: str
    """A hash of the paths and contents. It identifies a target that has no `digest`."""
    loose_files: tuple[ComponentFile, ...]
    """The scripts and archives that belong to no component, if they were read with SHA-512."""
    release: str = ""
    """The version of the release that it is of. Two releases may have the same `version`."""

    @property
    def own_version(self) -> str:
        return self.release or self.version

    @property
    def is_stated(self) -> bool:
        """True if it was read from an SBOM, and so has no files."""
        return self.form == STATED

    @property
    def sole_package(self) -> SbomComponent | None:
        """The package that the target is, or the only one that it holds."""
        outermost = [component for component in self.components if not component.host]
        return outermost[0] if len(outermost) == 1 and self.form != "image" else None

    def inherits(self, file: ComponentFile) -> bool:
        return file.layer < self.inherited_layers

    @property
    def size(self) -> int:
        return sum(layer.size for layer in self.layers)

    @property
    def label(self) -> str:
        return f"{self.name} {self.own_version}".strip()


def make_purl(kind: str, name: str, version: str, namespace: str = "", **qualifiers: str) -> str:
    # A slash would start a namespace, and a purl must have a name.
    name = name.replace("/", "-").strip() or "unnamed"
    given = {key: value for key, value in qualifiers.items() if value}
    return PackageURL(kind, namespace or None, name, version.strip() or None, given).to_string()


def input_purl(locked: Input) -> str:
    purl = kind_of(locked).purl(locked)
    return make_purl(purl.type, purl.name, purl.version, purl.namespace, **purl.qualifiers)


def purl_or_generic(claimed: str, name: str, version: str) -> str:
    try:
        return PackageURL.from_string(claimed).to_string()
    except ValueError:
        return make_purl("generic", name, version)


@functools.cache
def package_of(purl: str) -> PackageURL | None:
    """Parse another tool's purl. trivy gives a version's epoch as a qualifier."""
    try:
        parsed = PackageURL.from_string(purl)
    except ValueError:
        return None
    epoch = parsed.qualifiers.get("epoch", "0") if isinstance(parsed.qualifiers, dict) else "0"
    if epoch != "0" and parsed.version and ":" not in parsed.version:
        return parsed._replace(version=f"{epoch}:{parsed.version}")
    return parsed


def is_package(component: SbomComponent, theirs: PackageURL) -> bool:
    """A purl without a version stands for every version."""
    ours = package_of(component.purl)
    assert ours
    spelling = canonicalize_name if ours.type == "pypi" else str
    is_same = theirs[:2] == ours[:2] and spelling(theirs.name) == spelling(ours.name)
    is_alias = theirs[:2] == ("generic", None) and theirs.name in component.names
    is_alias = is_alias and bool(component.evidence) and ours.type == "generic"
    return (is_same or is_alias) and theirs.version in (None, ours.version)
