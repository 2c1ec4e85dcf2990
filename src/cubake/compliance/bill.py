"""The bill of materials: a target's components, and the files of each."""

import re
from dataclasses import dataclass, field
from typing import Literal

from packageurl import PackageURL

from cubake.compliance.policy import Terms
from cubake.inventory.records import FileRecord
from cubake.spec.manifest import Input, RecipeManifest

ComponentKind = Literal["layer", "debian", "conda", "python", "vendored", "stamped", "bare"]
"""`stamped` is known by an ELF package note, and `bare` by the names of NVIDIA's files."""
_REPOSITORY = re.compile(r"https://[\w.:/-]+")


@dataclass(frozen=True, slots=True)
class ComponentFile:
    entry: FileRecord
    layer: int
    recorded: str = ""
    """The sha256 that its package gives for it, if any."""
    hidden: bool = False
    """A later layer deletes or replaces it. Its bytes still ship."""

    @property
    def path(self) -> str:
        return self.entry.path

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
    """All of them apply. Each is an SPDX expression, or else a name."""
    texts: tuple[FileRecord, ...] = ()
    """The licence texts that came with it."""
    sha256: str = ""
    """Of the package's own file, or of the layer."""
    origin: str = ""
    """The name of the file that it was installed from."""
    source: str = ""
    """Where its source code is, in words."""
    built_using: tuple[str, ...] = ()
    inherited: bool = False
    """It is a foreign base image, or came with one."""
    copyleft: bool = False
    proprietary_nvidia: bool = False
    terms: Terms | None = None
    terms_text: FileRecord | None = None
    manifest: RecipeManifest | None = None
    host: "SbomComponent | None" = None
    """The component whose files hold this one."""
    inside: tuple[str, ...] = ()
    files: list[ComponentFile] = field(default_factory=list)
    depends_on: list["SbomComponent"] = field(default_factory=list)

    @property
    def ref(self) -> str:
        """Unique in a bill. The same code may lie in two hosts, or under two licence texts."""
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
    def binaries(self) -> list[ComponentFile]:
        return [file for file in self.files if file.entry.binary]

    @property
    def only_groups(self) -> bool:
        """A layer of packages, which bring their own licences."""
        has_packages = any(one.kind in ("python", "debian") for one in self.depends_on)
        return self.kind == "layer" and has_packages and not self.binaries

    @property
    def hidden(self) -> bool:
        return bool(self.files) and all(file.hidden for file in self.files)

    @property
    def gpu_targets(self) -> tuple[str, ...]:
        binaries = filter(None, (file.entry.binary for file in self.files))
        found = {target for binary in binaries for target in binary.gpu_targets}
        return tuple(sorted(found, key=lambda name: (name.split("_")[0], _number(name), name)))


def _number(target: str) -> int:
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
class Bill:
    name: str
    version: str
    form: str
    digest: str
    layers: tuple[LayerSize, ...]
    components: tuple[SbomComponent, ...]
    build_tools: tuple[BuildTool, ...]
    unattributed: tuple[ComponentFile, ...]
    """Binaries that no component claims."""
    loose_texts: tuple[FileRecord, ...]
    """Licence texts that no component claims."""
    common_texts: tuple[FileRecord, ...]
    """Licence texts that Debian's copyright files point to."""
    inherited_layers: int = 0
    base_image: str = ""
    """A foreign base, by name and digest."""

    def inherits(self, file: ComponentFile) -> bool:
        return file.layer < self.inherited_layers

    @property
    def size(self) -> int:
        return sum(layer.size for layer in self.layers)

    @property
    def label(self) -> str:
        return f"{self.name} {self.version}".strip()


def make_purl(kind: str, name: str, version: str, namespace: str = "", **qualifiers: str) -> str:
    # A slash would start a namespace, and a purl must have a name.
    name = name.replace("/", "-").strip() or "unnamed"
    given = {key: value for key, value in qualifiers.items() if value}
    return PackageURL(kind, namespace or None, name, version.strip() or None, given).to_string()


def input_purl(one: Input) -> str:
    """It names no host, except an image's registry and a repository on the web."""
    if one.kind == "debian":
        arch = one.file.removesuffix(".deb").rpartition("_")[2]
        return make_purl("deb", one.name, one.version, "debian", arch=arch)
    if one.kind == "image":
        name, digest = one.name.rpartition("/")[2], f"sha256:{one.sha256}"
        return make_purl("oci", name, digest, repository_url=one.name, tag=one.version)
    if one.kind == "git" and (address := _REPOSITORY.fullmatch(one.url.partition("#")[0])):
        return make_purl(
            "generic", one.name, one.version, vcs_url=f"git+{address[0]}@{one.version}"
        )
    kind = {"wheel": "pypi", "sdist": "pypi", "conda": "conda"}.get(one.kind, "generic")
    return make_purl(kind, one.name, one.version)


def purl_or_generic(claimed: str, name: str, version: str) -> str:
    try:
        return PackageURL.from_string(claimed).to_string()
    except ValueError:
        return make_purl("generic", name, version)
