"""Reads requirements files as pip does: with their includes, variables and options.

uv is given the lines. They also tell when a lock is stale, which hashes and indexes the files name,
and where a requirement stands.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from cubake.errors import InputError
from cubake.sources.python.direct import DirectRequirement
from cubake.spec.addresses import conceal_variables, file_name, is_private, unset_variables
from cubake.spec.reading.yaml_reader import read_text
from cubake.terminal import without_credentials
from cubake.text import listed, printable

INCLUDE = ("-r", "--requirement")
CONSTRAIN = ("-c", "--constraint")
PRE = "--pre"
_NO_BINARY = "--no-binary"
"""uv never gets it, since it would then run that package's back end on this machine."""
_EDITABLE = ("-e", "--editable")
_FOR_CUBAKE = (
    "-i",
    "--index-url",
    "--extra-index-url",
    "-f",
    "--find-links",
    "--trusted-host",
    PRE,
)
_FOR_UV = ("--no-index", "--only-binary")
_WITHOUT_EFFECT = ("--prefer-binary", "--require-hashes", "--use-feature", _NO_BINARY)
_WHEEL = re.compile(r"(.+?\.whl(?:[?#].*?)?)(?:\[.*\])?(?:;|$)")
_NAME_AT = re.compile(r"^[\w.-]+ ?(\[.*?\])? ?@")
_OPTION = re.compile(r"(--[\w-]+|-\w)[=\s]*(.*)")


@dataclass(frozen=True)
class RequirementLine:
    text: str
    where: str
    is_constraint: bool = False

    @property
    def requirement(self) -> Requirement | None:
        try:
            return Requirement(re.split(r"\s--\w", self.text)[0])
        except InvalidRequirement:
            return None

    @property
    def direct(self) -> DirectRequirement | None:
        return DirectRequirement.parse(self.text) if self.is_package else None

    @property
    def option(self) -> str:
        found = _OPTION.fullmatch(self.text)
        return found[1] if found else ""

    @property
    def is_package(self) -> bool:
        return self.option in ("", *_EDITABLE)

    @property
    def asks_for_source(self) -> bool:
        return self.value_of(_NO_BINARY) not in ("", ":none:")

    @property
    def is_for_uv(self) -> bool:
        """False for an option that cubake carries out itself."""
        if self.option in (*INCLUDE, *CONSTRAIN):
            return "://" in os.path.expandvars(self.text)
        return self.option not in (*_FOR_CUBAKE, *_WITHOUT_EFFECT)

    @property
    def name(self) -> str:
        if direct := self.direct:
            return direct.name
        # The name of a wheel's file is also a valid name for a package.
        parsed = None if self.wheel_file else self.requirement
        return canonicalize_name(parsed.name if parsed else self.wheel_file.partition("-")[0])

    @property
    def wheels(self) -> dict[str, str]:
        """The address or path of each wheel that it gives, by file name, with variables' values."""
        words = re.findall(r"""[^\s"']+""", _NAME_AT.sub("", self.text))
        found = filter(None, (_WHEEL.match(os.path.expandvars(word)) for word in words))
        return {file_name(address[1]): address[1] for address in found}

    @property
    def wheel_file(self) -> str:
        """The name of the file, if it requires a wheel by its address or path."""
        return "" if self.text.startswith("-") else next(iter(self.wheels), "")

    @property
    def hashes(self) -> list[tuple[str, str]]:
        """The algorithm and digest of each --hash."""
        return re.findall(r"""--hash[=\s]+["']?([\w-]*):?(\w*)""", self.text.lower())

    @property
    def address_hashes(self) -> list[tuple[str, str]]:
        address = self.text.split(";")[0] if self.direct else self.wheels.get(self.wheel_file, "")
        fragment = address.partition("#")[2]
        return re.findall(r"(?:^|&)(md5|sha\d+)=(\w*)", fragment.lower())

    @property
    def was_misread(self) -> bool:
        """Whether cubake 0.1.0 may have locked it with a secret, a wrong hash or a wrong marker."""
        if "platform_release" in self.text:
            return True
        names_wheel = ".whl" in self.text
        if is_private(self.text) and (names_wheel or not self.text.startswith("-")):
            return True
        is_bare = names_wheel and not _NAME_AT.match(self.text)
        return any(is_bare or algorithm != "sha256" for algorithm, _ in self.hashes)

    def value_of(self, *options: str) -> str:
        found = _OPTION.fullmatch(self.text)
        return found[2].strip("'\"") if found and found[1] in options else ""


def parse_requirement(text: str) -> Requirement:
    with suppress(InvalidRequirement):
        requirement = Requirement(text)
        if not requirement.url:
            return requirement
    raise InputError(
        f"'{without_credentials(text)}' does not name a package.",
        fix="Write it as pypi:NAME==VERSION.",
    )


def lines_of(files: Iterable[Path]) -> list[RequirementLine]:
    lines = [line for file in files for line in _of_file(file, False, ())]
    conceal_variables(line.text for line in lines)
    return lines


def _of_file(
    path: Path, is_constraint: bool, parents: tuple[Path, ...]
) -> Iterator[RequirementLine]:
    pending, first = "", 0
    for number, written in enumerate([*read_text(path).splitlines(), ""], 1):
        first = first if pending else number
        pending += re.sub(r"(^|\s)#.*", "", written)
        if pending.endswith("\\"):
            pending = pending[:-1] + " "
            continue
        for text in _statements(" ".join(pending.split())):
            line = _checked(RequirementLine(text, f"{path}:{first}", is_constraint))
            yield line
            if line.option in (*INCLUDE, *CONSTRAIN) and not line.is_for_uv:
                yield from _included(line, (*parents, path))
        pending = ""


def _statements(text: str) -> list[str]:
    """Fills in the variables that give no address, and parts the options of one line.

    A variable in an address may be a secret, and so stays until the address is used.
    """
    filled = os.path.expandvars(text).strip()
    is_address = text.startswith("-") or re.search(r"/|\.whl\b", filled)
    if not is_address or (text.startswith("$") and filled.startswith("-")):
        text = filled
    has_options = text.startswith("-") and not text.startswith(_EDITABLE)
    return [part for part in (re.split(r" (?=--?[a-z])", text) if has_options else [text]) if part]


def _checked(line: RequirementLine) -> RequirementLine:
    known = (*INCLUDE, *CONSTRAIN, *_FOR_CUBAKE, *_FOR_UV, *_WITHOUT_EFFECT)
    if line.option in known or line.requirement or line.direct or line.wheel_file:
        return line
    if line.text.startswith("$"):
        return line  # While its variable is not set, a locked wheel can still be used.
    require_variables(line)
    raise InputError(
        printable(f"'{without_credentials(line.text)}' is no requirement, and no option of pip's."),
        where=line.where,
        fix="Write a requirement as name>=1.0.",
    )


def require_variables(line: RequirementLine) -> None:
    if unset := unset_variables([line.text]):
        raise InputError(
            f"This line needs {listed(unset)}, which the environment does not have.",
            where=line.where,
            fix="Set the variable, or write the value in its place.",
        )


def _included(line: RequirementLine, chain: tuple[Path, ...]) -> Iterator[RequirementLine]:
    require_variables(line)
    name = line.value_of(*INCLUDE, *CONSTRAIN)
    included = chain[-1].parent / os.path.expandvars(name)
    if not included.is_file():
        raise InputError(f"There is no file {name}.", where=line.where, fix="Correct the path.")
    if included.resolve() not in map(Path.resolve, chain):
        yield from _of_file(included, line.is_constraint or line.option in CONSTRAIN, chain)
