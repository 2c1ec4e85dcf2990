"""Each of NVIDIA's files in a bill, set against the licence text that it came with."""

from collections.abc import Iterator
from dataclasses import dataclass

from cubake.compliance.bill import Bill, ComponentFile, SbomComponent
from cubake.compliance.collect.attribution import sonames_used
from cubake.compliance.collect.nvidia import plain_path
from cubake.compliance.policy import Grant, Policy, Terms


@dataclass(frozen=True)
class NvidiaFile:
    component: SbomComponent
    path: str
    """For a static library, that of the binary that holds it."""
    listed_as: str
    file: ComponentFile | None
    """None for a static library."""
    terms: Terms | None
    """The component's, or a stand-in where it came with no known text."""
    grant: Grant | None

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
    products = (one for one in policy.nvidia.products if one.name == component.name)
    families = next((one.families for one in products), ())
    terms = component.terms or policy.stand_in(families)
    text_sha256 = component.terms_text.sha256 if component.terms_text else ""

    def judged(path: str, listed_as: str, file: ComponentFile | None) -> NvidiaFile:
        grant = terms.grant_for(listed_as, text_sha256) if terms else None
        return NvidiaFile(component, path, listed_as.rpartition("/")[2], file, terms, grant)

    runtime = policy.nvidia.static_runtime
    for path in component.inside:
        yield judged(path, runtime.file if component.name == runtime.name else component.name, None)
    for file in sorted(component.files, key=lambda file: (not file.entry.binary, file.path)):
        if not _is_packaging(file):
            yield judged(file.path, plain_path(file.entry), file)


def _is_packaging(file: ComponentFile) -> bool:
    """Metadata, licence texts and empty files are no part of the SDK."""
    entry, path = file.entry, f"/{file.path}"
    folders = (".dist-info/", "/share/doc/", "/share/licenses/")
    about_it = entry.text is not None or any(folder in path for folder in folders)
    return not entry.binary and (about_it or entry.size == 0 or "/__pycache__/" in path)


def has_application(bill: Bill, *, inherited: bool = False) -> bool:
    """Whether anything but NVIDIA's own code uses the files that may go out only with one.

    A program with the runtime linked in, such as a probe, is no user of the libraries beside it.
    A foreign base and the layers above it are each judged by themselves.
    """
    components = [one for one in bill.components if one.inherited == inherited]
    libraries = [one for one in components if one.proprietary_nvidia and not one.inside]
    libraries = [one for one in libraries if not one.terms or one.terms.application]
    binaries = (file.entry.binary for one in libraries for file in one.files)
    sonames = {binary.soname for binary in binaries if binary}
    # A layer that only groups packages, or a package that only names others, does nothing.
    users = [
        one
        for one in components
        if not (one.proprietary_nvidia or one.only_groups)
        and any(not file.hidden and not _is_packaging(file) for file in one.files)
    ]
    loose = [file for file in bill.unattributed if not file.hidden]
    loose = [file for file in loose if bill.inherits(file) == inherited]
    return bool(sonames & sonames_used(loose)) or any(
        sonames & sonames_used(user.files)
        or any(one in libraries and one.host is not user for one in user.depends_on)
        for user in users
    )
