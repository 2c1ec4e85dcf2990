"""Matches each of NVIDIA's files in a bill against the licence text that it came with."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from cubake.sbom import Bill, ComponentFile, SbomComponent, sonames_used, unversioned_path
from cubake.spec.policies.license_policy import Grant, Policy, Terms, matches_file_pattern


@dataclass(frozen=True)
class NvidiaFile:
    component: SbomComponent
    path: str
    """The file's path. For a static library, this is the binary that it is linked into."""
    listed_as: str
    """The name under which a licence would list the file, such as libcudart.so."""
    file: ComponentFile | None
    """None for a static library, which is not a separate file in the target."""
    terms: Terms | None
    """The component's licence terms, or the policy's default if it came with no known text."""
    grant: Grant | None
    """The clause that allows the file to be redistributed. None if no clause lists it."""

    def is_inherited(self, bill: Bill) -> bool:
        return bill.inherits(self.file) if self.file else self.component.inherited


def nvidia_files(bill: Bill, policy: Policy) -> list[NvidiaFile]:
    return [
        file
        for component in bill.components
        if component.proprietary_nvidia
        for file in _files_of(component, policy)
    ]


def _files_of(component: SbomComponent, policy: Policy) -> Iterator[NvidiaFile]:
    products = (product for product in policy.nvidia.products if product.name == component.name)
    families = next((product.families for product in products), ())
    terms = component.terms or policy.stand_in(families)
    text_sha256 = component.terms_text.sha256 if component.terms_text else ""

    def with_grant(path: str, listed_as: str, file: ComponentFile | None) -> NvidiaFile:
        grant = terms.grant_for(listed_as, text_sha256) if terms else None
        return NvidiaFile(component, path, listed_as.rpartition("/")[2], file, terms, grant)

    runtime = policy.nvidia.static_runtime
    for path in component.inside:
        yield with_grant(
            path, runtime.file if component.name == runtime.name else component.name, None
        )
    for file in sorted(component.files, key=lambda file: (not file.entry.binary, file.path)):
        if not _is_packaging(file):
            yield with_grant(file.path, unversioned_path(file.entry), file)


def unlisted_compilers(files: Iterable[NvidiaFile], policy: Policy) -> list[NvidiaFile]:
    """Return the programs that a JIT runs, and that no clause allows to be redistributed."""
    products = (product for product in policy.nvidia.products if product.compiler)
    programs = tuple(name for product in products for name in product.binaries)
    return [
        file for file in files if not file.grant and matches_file_pattern(file.listed_as, programs)
    ]


def _is_packaging(file: ComponentFile) -> bool:
    """Return whether this is metadata, a licence text or an empty file, and so not SDK content."""
    entry, path = file.entry, f"/{file.path}"
    folders = (".dist-info/", "/share/doc/", "/share/licenses/")
    is_metadata = entry.text is not None or any(folder in path for folder in folders)
    return not entry.binary and (is_metadata or entry.size == 0 or "/__pycache__/" in path)


def has_application(bill: Bill, *, inherited: bool) -> bool:
    """Return whether any code other than NVIDIA's uses the libraries that need an application.

    Most of NVIDIA's licences allow their files to be redistributed only as part of an application.
    A program that merely links the CUDA runtime statically, such as a probe, does not use the
    shared libraries beside it, and so does not count.

    A foreign base image and the layers above it are judged separately; `inherited` selects the
    base.
    """
    components = [component for component in bill.components if component.inherited == inherited]
    libraries = [
        component
        for component in components
        if component.proprietary_nvidia and not component.inside
    ]
    libraries = [library for library in libraries if not library.terms or library.terms.application]
    binaries = (file.entry.binary for library in libraries for file in library.files)
    sonames = {binary.soname for binary in binaries if binary}
    # A layer that only groups packages has no code to use a library with, nor has a metapackage.
    users = [
        user
        for user in components
        if not (user.proprietary_nvidia or user.only_groups)
        and any(not file.hidden and not _is_packaging(file) for file in user.files)
    ]
    loose = [file for file in bill.unattributed if not file.hidden]
    loose = [file for file in loose if bill.inherits(file) == inherited]
    return bool(sonames & sonames_used(loose)) or any(
        sonames & sonames_used(user.files)
        or any(
            dependency in libraries and dependency.host is not user
            for dependency in user.depends_on
        )
        for user in users
    )
