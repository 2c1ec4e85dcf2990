"""Reads all that uv writes. Check this module when uv's upper bound is raised.

Versions, files and dependents come from its requirements files and pylock.toml. It tells the range
and the extras that a package asks for only in its debug log, and why it failed only in prose.
"""

import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from cubake.errors import CubakeError, InputError, MachineError, concealed
from cubake.spec.addresses import file_name
from cubake.terminal import is_verbose, without_credentials

ENVIRONMENT = {"NO_COLOR": "1", "UV_NO_WRAP": "1", "RUST_LOG": "uv_resolver::resolver=debug"}
"""Makes uv write what is read here."""
Versions = Mapping[str, str]

_LOGGED = ("DEBUG ", "INFO ", "WARN ")
_NETWORK_FAULT = re.compile(r"Failed to (fetch|download)|[Rr]equest failed|HTTP status|timed? ?out")
# A requirement, and the indented comments below it, which say what requires it.
_ENTRY = re.compile(r"^((?=\S)([\w.-]*)(?:==([^\s;]+))?.*)((?:\n +#.*)*)", re.MULTILINE)
# Should this line change, `held_back` finds no range and asks uv for the newer version instead.
_RANGE = re.compile(
    r"Adding transitive dependency for ([\w.-]+)(?:\[.*?\]|\{.*?\})*==(\S+): "
    r"([\w.-]+)(?:\[.*?\]|\{.*?\})*(.*)"
)
# Should these lines change, the graph does not match the solution, and uv is asked for each part.
_NODE = r"([\w.-]+)(?:\[(.*?)\])?"
_SEARCH = re.compile(rf"DEBUG Searching for a compatible version of {_NODE}")
_DIRECT = re.compile(rf"DEBUG Adding direct dependency: {_NODE}")
_EDGE = re.compile(rf"DEBUG Adding transitive dependency for ([\w.-]+).*?==(\S+): {_NODE}")
_SELECTED = re.compile(r"^DEBUG Selecting: ([\w.-]+)==(\S+)", re.MULTILINE)
_AND = re.compile(r",? and (?=you require|there |all |only |we know|the |\S+ (?:dep|ha[sv]|was ))")
_VERSIONS = re.compile(r"[<>=!~]\S*| \d\S*")
_REWORDED = (
    (r"^you require (.*)", r"\1 is asked for"),
    (r"^all versions of (\S+) depend\b", r"\1 depends"),
    (r"^all versions of ", ""),
    (r"ha(?:s|ve) no wheels with a matching Python.*", "has no wheel for this Python"),
    (r"ha(?:s|ve) no (?:usable wheels|wheels with a matching).*", "has no wheel for the board"),
    (r"==(\S+ has no wheel)", r" \1"),
)
_ASKED = re.compile(
    r"(?:you require|depends? on) (?!one of)([\w.-]*\w)"
    r"(?:\[.*?\]|\{.*?\})*((?:[<>=!~]+[\w.*+!]+,?)*)"
)
_MOST_FACTS = 8


@dataclass(frozen=True)
class Range:
    """The versions of the package `name` that `dependent` allows."""

    dependent: str
    name: str
    specifier: SpecifierSet


class Node(NamedTuple):
    """A package, or one of its extras."""

    name: str
    extra: str = ""


@dataclass(frozen=True)
class Graph:
    direct: set[Node]
    """What the request itself asks for, after markers and overrides."""
    edges: Mapping[Node, set[Node]]

    def needed_by(self, roots: Iterable[Node]) -> set[str]:
        seen: set[Node] = set()
        waiting = list(roots)
        while waiting:
            node = waiting.pop()
            if node not in seen:
                seen.add(node)
                waiting += (Node(node.name), *self.edges.get(node, ()))
        return {node.name for node in seen}


@dataclass(frozen=True)
class Solution:
    versions: Versions
    addresses: Mapping[str, str]
    """NAME @ ADDRESS for each package that is asked for so, with its variables not filled in."""
    dependents: Mapping[str, list[str]]
    """The packages that require each package."""
    ranges: tuple[Range, ...]
    graph: Graph | None = None
    """None if uv's log does not bear out the solution."""
    is_first_choice: bool = False
    """Whether uv kept the first version that it tried of each package."""

    @property
    def pins(self) -> list[str]:
        return [f"{name}=={version}" for name, version in self.versions.items()]

    @property
    def exact(self) -> dict[str, str]:
        """A constraint for each version, by name. With ==, 2.0 would also admit 2.0+cpu."""
        return {name: f"{name}==={version}" for name, version in self.versions.items()}


@dataclass(frozen=True)
class PackageFile:
    url: str
    size: int
    sha256: str

    @property
    def name(self) -> str:
        return file_name(self.url)

    @property
    def path(self) -> Path | None:
        """Where it lies, if it is on this machine."""
        address = urlsplit(self.url)
        return Path(url2pathname(address.path)) if address.scheme == "file" else None


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    wheels: tuple[PackageFile, ...]
    """Empty for a folder, a repository or a source archive."""
    sdist: PackageFile | None
    by_address: bool
    """Whether a requirement gives its file, and no index."""


class UnresolvableError(InputError):
    def __init__(self, explanation: str) -> None:
        self.explanation = concealed(explanation)
        """In uv's own words."""
        lines = explanation.splitlines()
        if not is_verbose() and self._facts:
            hints = (hint for hint in re.findall(r"hint: .*", explanation) if "Wheels" not in hint)
            lines = [f"  {line}" for line in (*self._facts[:_MOST_FACTS], *islice(hints, 2))]
            lines.append("With --verbose, `cubake lock` shows the resolver's own words.")
        elif not is_verbose() and len(lines) >= 25:
            lines[4:-16] = ["  ..."]
        super().__init__(
            "\n".join(["These Python packages cannot be resolved:", *lines]),
            fix="Correct the names or versions in the recipes.",
        )

    @property
    def without_wheels(self) -> list[str]:
        """The packages that have an sdist, and no wheel that fits."""
        return re.findall(r"Wheels are required for `([\w.-]+)`", self.explanation)

    def ranges_without_wheels(self, name: str) -> list[str]:
        # uv writes a requirement's extras and marker between its name and its range.
        package = rf"(?<![\w.-]){re.escape(name)}(?:\[[^]]*\]|\{{[^}}]*\}})*"
        pattern = rf"{package}((?:[<>=!~]=?[\w.*+!]+,?)*) ha(?:s|ve) no usable"
        return re.findall(pattern, " ".join(self.explanation.split()))

    @property
    def for_other_python(self) -> list[str]:
        """The packages whose wheels or metadata exclude this Python, and that have no sdist."""
        said = r"(?:ha(?:s|ve) no wheels with a matching Python|depends? on Python\b)"
        text = " ".join(self.explanation.split())
        return re.findall(rf"([\w.-]+)(?:[<>=!~]\S*)?,? {said}", text)

    @property
    def required(self) -> list[str]:
        """The packages whose requirements take part in the conflict."""
        return re.findall(r"(?:you require|depends on) ([\w.-]+)", self.explanation)

    @property
    def asked(self) -> dict[str, list[SpecifierSet]]:
        """The ranges in which the packages of the conflict are required."""
        ranges: dict[str, list[SpecifierSet]] = {}
        for name, text in _ASKED.findall(" ".join(self.explanation.split())):
            ranges.setdefault(name, []).append(_specifier(text.rstrip(".,").replace("===", "==")))
        return ranges

    @property
    def unavailable(self) -> list[str]:
        """The packages that no index has, or has in the version or for the board that is asked."""
        absent = r"([\w.-]+) was not found in|there is no version of ([\w.-]+)"
        names = ["".join(found) for found in re.findall(absent, " ".join(self.explanation.split()))]
        return [*names, *(re.split(r"[^\w.-]", fact)[0] for fact in self.not_for_board)]

    @property
    def not_for_board(self) -> list[str]:
        """The facts which say that a package has no wheel that fits."""
        return [fact for fact in self._facts if " has no wheel for " in fact]

    @property
    def summary(self) -> str:
        """A line that tells why one release, which was asked for, cannot be had."""
        facts = [fact for fact in self._facts if not fact.endswith(" is asked for")]
        return "; ".join((self.not_for_board or facts)[:2]) or "the requirements together"

    @cached_property
    def _facts(self) -> list[str]:
        """The premises of uv's derivation. Of those that differ only in versions, the first."""
        text = " ".join(self.explanation.partition("\nhint:")[0].split())
        text = re.sub(r"(?:one|all) of: ([\w.\[\]-]+)\S*(?: \1[<>=!~]\S*)*", r"\1", text)
        facts: dict[str, str] = {}
        for premises in re.findall(r"[Bb]ecause (.*?),? we can conclude", text):
            for fact in _AND.split(premises):
                for said, reworded in _REWORDED:
                    fact = re.sub(said, reworded, fact)
                if not fact.startswith(("only ", "we know ")):
                    is_asked = fact.endswith(" is asked for")
                    facts.setdefault(fact if is_asked else _VERSIONS.sub("", fact), fact)
        return list(facts.values())


def read_failure(log: str) -> CubakeError:
    said = (line for line in log.splitlines() if not line.startswith(_LOGGED))
    complaint = without_credentials("\n".join(said).strip())
    if "No solution found" in complaint or not _NETWORK_FAULT.search(complaint):
        return UnresolvableError(complaint)
    return MachineError(
        f"The package index could not be read:\n{complaint}",
        fix="Check the network, or name another index as `pypi` in mirrors.yaml.",
    )


def read_solution(requirements: str, log: str) -> Solution:
    versions: dict[str, str] = {}
    addresses, dependents = {}, {}
    for line, name, version, comments in _ENTRY.findall(requirements):
        dependents[name] = re.findall(r"# +(?:via |  )([\w.-]+)$", comments, re.MULTILINE)
        if version:
            # Where markers give a package several versions, the highest counts.
            versions[name] = max(version, versions.get(name, version), key=Version)
        else:
            addresses[name] = line
    ranges = (
        Range(dependent, name, _specifier(text))
        for dependent, version, name, text in _RANGE.findall(log)
        # The log also has the versions that uv tried and gave up.
        if dependent != name and versions.get(dependent, version) == version
    )
    return Solution(
        versions,
        addresses,
        dependents,
        tuple(dict.fromkeys(ranges)),
        _read_graph(log, versions, dependents),
        is_first_choice=set(_SELECTED.findall(log)) == versions.items(),
    )


def _read_graph(log: str, versions: Versions, dependents: Mapping[str, list[str]]) -> Graph | None:
    """The line of a dependency does not say which extra has it. The search before it does."""
    direct: set[Node] = set()
    edges: dict[Node, set[Node]] = {}
    searched = Node("")
    for line in log.splitlines():
        if found := _SEARCH.match(line):
            searched = Node(*found.groups(""))
        elif found := _DIRECT.match(line):
            direct.add(Node(*found.groups("")))
        elif found := _EDGE.match(line):
            dependent, version, name, extra = found.groups("")
            if dependent != searched.name:
                return None
            if versions.get(dependent, version) == version:
                edges.setdefault(searched, set()).add(Node(name, extra))
    graph = Graph(direct, edges)
    return graph if graph.needed_by(direct) == dependents.keys() else None


def read_packages(pylock: str, folder: Path) -> list[Package]:
    """`folder` is where uv wrote the file, and where its paths start."""

    def file_of(table: Mapping[str, Any]) -> PackageFile:
        if "path" in table:
            url = Path(os.path.normpath(folder / table["path"])).as_uri()
        else:
            url = table["url"]
        return PackageFile(url, table.get("size", 0), table.get("hashes", {}).get("sha256", ""))

    def package_of(table: Mapping[str, Any]) -> Package:
        files = map(file_of, [table["archive"]] if "archive" in table else table.get("wheels", ()))
        return Package(
            name=table["name"],
            version=table.get("version", ""),
            wheels=tuple(file for file in files if file.name.endswith(".whl")),
            sdist=file_of(table["sdist"]) if "sdist" in table else None,
            by_address="archive" in table,
        )

    return [package_of(table) for table in tomllib.loads(pylock).get("packages", ())]


def _specifier(text: str) -> SpecifierSet:
    """Reads a range of uv's. Of a union, such as `!=` leaves, only the last part's end is kept."""
    last = text.rpartition("|")[2].strip()
    if exact := re.fullmatch(r">=(\S+), <\1\+", last):
        return SpecifierSet(f"=={exact[1]}")
    bounds = [part.strip() for part in last.split(",") if "|" not in text or "<" in part]
    text = ",".join(re.sub(r"<(\S+)\+$", r"<=\1", part).removesuffix(".dev0") for part in bounds)
    try:
        return SpecifierSet(text.strip("*"))
    except InvalidSpecifier:
        return SpecifierSet()
