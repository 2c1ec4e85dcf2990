"""Recognises NVIDIA's files by their names and content, wherever they are in a target."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from cubake.inventory.records import FileRecord
from cubake.sbom.bill import ComponentFile, SbomComponent, make_purl
from cubake.spec.policies.license_policy import NvidiaPolicy, Policy, Product, matches_file_pattern

_VERSION = re.compile(r"(?<=\.so)((?:\.\d+)+)$")
_DLL_VERSION = re.compile(r"64(_[\d._]+)?(?=\.dll$)")
_GRAFT_MARK = re.compile(r"-[0-9a-f]{8}(?=(\.\w+)?\.so)")


def unversioned_path(entry: FileRecord) -> str:
    """Return the path with the file name that a licence would list.

    That name has no version and no auditwheel suffix. It comes from the soname if there is one, so
    a renamed library is still recognised.
    """
    name = entry.name
    if binary := entry.binary:
        name = "ptxas" if binary.cuda.compiler == "ptxas" else binary.soname or name
    name = _VERSION.sub("", _DLL_VERSION.sub("", _GRAFT_MARK.sub("", name)))
    return f"{entry.folder}/{name}".lstrip("/")


def is_grafted(entry: FileRecord) -> bool:
    """Return whether auditwheel copied the library into a wheel, which rewrites its soname."""
    return bool(entry.binary and _GRAFT_MARK.search(entry.binary.soname))


class NvidiaFileRecogniser:
    def __init__(self, known: NvidiaPolicy, entries: Iterable[FileRecord]) -> None:
        self._products = known.products
        self._files = tuple(name for product in known.products for name in product.files)
        markers = {name: product for product in known.products for name in product.folders_with}
        self._folders = {
            f"{entry.folder}/".lstrip("/"): markers[entry.name]
            for entry in entries
            if entry.name in markers and entry.kind == "file"
        }

    def product_of(self, entry: FileRecord, *, owned: bool) -> Product | None:
        if entry.binary:
            path = unversioned_path(entry)
            return next(
                (
                    product
                    for product in self._products
                    if matches_file_pattern(path, product.binaries)
                ),
                None,
            )
        if matches_file_pattern(entry.path, self._files):
            return next(
                product
                for product in self._products
                if matches_file_pattern(entry.path, product.files)
            )
        if owned or entry.text is not None:
            return None
        folders = self._folders.items()
        return next((product for folder, product in folders if entry.path.startswith(folder)), None)


def bare_components(
    product: Product,
    files: list[ComponentFile],
    host: SbomComponent | None,
    texts: Sequence[FileRecord],
    policy: Policy,
) -> list[SbomComponent]:
    """Group the files of one product into components, by version and licence text.

    `texts` are the licence texts that may have come with the files.
    """
    exact = _exact_versions([file.entry for file in files])
    versions = set(exact.values()) - {""}
    shared = min(versions) if len(versions) == 1 else ""
    folders = {file.entry.folder for file in files}
    if host and host.kind == "python":
        # A wheel's open licences may name NVIDIA as an author. Its own terms have such a title.
        texts = [
            text
            for text in texts
            if policy.terms_of(text.sha256)
            or "license agreement" in (text.text or "")[:200].lower()
        ]
    nearest = {folder: _likeliest_text(product, folder, texts, policy) for folder in folders}
    groups: dict[tuple[str, FileRecord | None], list[ComponentFile]] = defaultdict(list)
    for file in files:
        groups[exact[file.path] or shared, nearest[file.entry.folder]].append(file)
    return [
        SbomComponent(
            "bare",
            product.name,
            version,
            make_purl("generic", product.name, version, "nvidia"),
            supplier=policy.nvidia.supplier,
            description="Known by its file names; the version is as exact as the files show",
            texts=(text,) if text else (),
            host=host,
            files=group,
        )
        for (version, text), group in groups.items()
    ]


def _exact_versions(entries: list[FileRecord]) -> dict[str, str]:
    """Map each path to a version. A file that has none takes its folder's, if that has just one.

    A wheel has no links, so libx.so, libx.so.1 and libx.so.1.2 are three copies of one library.
    """
    copies: dict[str, set[str]] = defaultdict(set)
    for entry in entries:
        copies[entry.sha256].add(_file_version(entry))
    own: dict[str, str] = {}
    in_folder: dict[str, set[str]] = defaultdict(set)
    for entry in entries:
        named = _file_version(entry)
        own[entry.path] = named if "." in named else max(sorted(copies[entry.sha256]), key=len)
        in_folder[entry.folder] |= {own[entry.path]} - {""}
    sole = {folder: min(found) for folder, found in in_folder.items() if len(found) == 1}
    return {entry.path: own[entry.path] or sole.get(entry.folder, "") for entry in entries}


def _file_version(entry: FileRecord) -> str:
    marks = entry.binary.cuda if entry.binary else None
    in_content = ".".join(map(str, marks.cudnn or marks.compiler_release)) if marks else ""
    in_name = _VERSION.search(entry.name)
    return max(in_content, in_name[1][1:] if in_name else "", key=len)


def _likeliest_text(
    product: Product, folder: str, texts: Sequence[FileRecord], policy: Policy
) -> FileRecord | None:
    """Choose the licence text that most likely covers the product's files in `folder`.

    The product's licence families are tried in order, and the nearest known text of a family wins.
    If there is none, the nearest unknown text that mentions NVIDIA is chosen.
    """

    def family(text: FileRecord) -> str:
        terms = policy.terms_of(text.sha256)
        return terms.family if terms else ""

    def nearness(text: FileRecord) -> tuple[int, int]:
        return len(posixpath.commonpath([text.path, folder])), -text.path.count("/")

    mark = policy.nvidia.supplier_mark
    nvidia_texts = [
        text for text in texts if family(text) or mark in (text.text or "")[:2000].lower()
    ]
    for family_name in (*product.families, ""):
        if candidates := [text for text in nvidia_texts if family(text) == family_name]:
            return max(candidates, key=nearness)
    return None
