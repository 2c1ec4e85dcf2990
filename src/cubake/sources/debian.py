"""Resolves Debian packages with apt in a private folder, without root or any change to the host."""

import functools
import re
import shlex
import shutil
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from email import message_from_string
from email.message import Message
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from cubake import process, proxies
from cubake.errors import FailedError, InputError, MachineError
from cubake.host.tools import DEBIAN_KEYRING, UPGRADE_KEYRING
from cubake.remote.download import MissingDownloadError
from cubake.sources.debian_snapshots import Snapshots
from cubake.sources.kinds import Download, Purl, SourceKind
from cubake.spec.manifest import Input
from cubake.spec.mirrors import Mirrors
from cubake.store import Store, fingerprint

if TYPE_CHECKING:
    from cubake.sources.fetch import Fetcher

_SECURITY_POOL = "pool/updates/"
# How apt reports a key that the keyring lacks, when it verifies with gpgv and with sqv.
_UNKNOWN_KEY = re.compile(r"NO_PUBKEY|Missing key")
_SNAPSHOT_TIME = re.compile(r"/\d{8}(T\d{6}Z)?$")

_Package = tuple[str, str]
SourcePackages = dict[_Package, tuple[Input, ...]]
"""The files of source packages, by name and version."""


class Debian(SourceKind):
    """Packages are locked in sets, which all images share. They leave the mirrors in time, so no
    thin release relies on them.
    """

    is_package = True
    is_offered = True

    def fetch(self, locked: Input, fetcher: "Fetcher", download: Download) -> None:
        url = fetcher.mirrors.redirect(fetcher.apt.address(locked))
        with suppress(MissingDownloadError):
            return download(url, {})
        try:
            if snapshot := fetcher.apt.snapshots.address(locked):
                return download(snapshot, {})
            cause = "Nor does Debian's snapshot archive."
        except MachineError as error:
            cause = f"Debian's snapshot archive did not give it either. {error.what}"
        missing = MissingDownloadError(locked, url, also=cause)
        missing.fix = (
            "Check the network, or name a copy of that archive as `debian_snapshot` in "
            "mirrors.yaml. `cubake lock IMAGE --update` takes newer packages."
        )
        raise missing

    def purl(self, locked: Input) -> Purl:
        arch = locked.file.removesuffix(".deb").rpartition("_")[2]
        return Purl("deb", locked.name, locked.version, "debian", {"arch": arch})


@dataclass(frozen=True)
class PackageSet:
    suite: str
    arch: str
    packages: tuple[str, ...]
    system: bool = True
    """A whole system, with dependencies and the essential packages; or these packages alone."""

    @property
    def name(self) -> str:
        return f"{self.suite}-{self.arch}-{fingerprint(asdict(self))[:12]}"

    @property
    def foreign_arches(self) -> list[str]:
        return sorted({name.partition(":")[2] for name in self.packages} - {"", self.arch})


class Apt:
    def __init__(self, store: Store, mirrors: Mirrors) -> None:
        self.store = store
        self.mirrors = mirrors
        self.snapshots = Snapshots(store, mirrors, lambda: self._defaults[0])
        self._updated: set[str] = set()

    def address(self, locked: Input) -> str:
        mirror = self._security if locked.file.startswith(_SECURITY_POOL) else self._main
        return f"{mirror}/{quote(locked.file)}"

    def resolve(self, wanted: PackageSet) -> tuple[Input, ...]:
        if wanted.system:
            action = ["install", f"?and(?essential,?architecture({wanted.arch}))"]
        else:
            action = ["download"]
        home = "-".join(["apt", wanted.suite, wanted.arch, *wanted.foreign_arches])
        with self.store.lock(home, "reading Debian's package lists"):
            folder = self.store.folder("apt", home)
            if home not in self._updated:
                suites = _suites(wanted.suite, self._main, self._security)
                self._update(folder, suites, [wanted.arch, *wanted.foreign_arches])
                self._updated.add(home)
            result = _apt(folder, "--print-uris", "-qq", *action, *wanted.packages)
        if result.code:
            raise InputError(
                f"Debian {wanted.suite} ({wanted.arch}) cannot supply this:\n{result.complaint}",
                fix="Correct the package names in the recipes.",
            )
        lines = [line for line in result.stdout.splitlines() if line.startswith("'")]
        return tuple(sorted(map(_input, lines), key=lambda package: package.file))

    def source_packages(self, suite: str, names: Iterable[str]) -> SourcePackages:
        """Return the files of each version that the mirror has of these source packages."""
        with self.store.lock(home := f"apt-{suite}-source", "reading Debian's source lists"):
            folder = self.store.folder("apt", home)
            return self.read_sources(folder, _suites(suite, self._main, self._security), names)

    def past_suites(self, suite: str, time: str) -> dict[str, str]:
        """Return the snapshots of the suites through which a version can have come to this one."""
        main = self.snapshots.mirror("debian", time)
        suites = _suites(suite, main, self.snapshots.mirror("debian-security", time))
        return suites | {f"{suite}-proposed-updates": main, "sid": main}

    def read_sources(
        self, folder: Path, suites: Mapping[str, str], names: Iterable[str]
    ) -> SourcePackages:
        valid = sorted(name for name in names if re.fullmatch(r"[a-z0-9][a-z0-9+.-]+", name))
        self._update(folder, suites, ["arm64"], "deb-src")
        result = _apt(folder, "showsrc", "--only-source", *valid, program="apt-cache")
        records = map(message_from_string, result.stdout.split("\n\n"))
        return {
            (record["Package"], record["Version"]): _source_files(record)
            for record in records
            if record["Checksums-Sha256"]
        }

    def _update(
        self, folder: Path, suites: Mapping[str, str], arches: Sequence[str], lists: str = "deb"
    ) -> None:
        if not DEBIAN_KEYRING.exists():
            raise MachineError(
                "Debian's archive keys are not installed.", fix="Run `cubake setup`."
            )
        for part in ("etc/apt/apt.conf.d", "etc/apt/preferences.d", "var/lib/apt/lists/partial"):
            (folder / part).mkdir(parents=True, exist_ok=True)
        (folder / "var/cache/apt/archives/partial").mkdir(parents=True, exist_ok=True)
        (folder / "status").touch()
        quoted = "".join(f'"{arch}";' for arch in arches)
        (folder / "apt.conf").write_text(
            f'Dir "{folder}/"; Dir::State::status "{folder}/status";\n'
            f'APT::Architecture "{arches[0]}"; APT::Architectures {{ {quoted} }};\n'
            'APT::Install-Recommends "false"; APT::Sandbox::User "root";\n'
            'Acquire::Languages "none"; Acquire::ForceHash "SHA256"; Acquire::Retries "3";\n'
        )
        sources = folder / "etc/apt/sources.list"
        sources.touch(mode=0o600)
        sources.write_text(
            "".join(
                f"{lists} [{_options(url)}] {url} {name} main\n" for name, url in suites.items()
            )
        )
        result = _apt(
            folder, "update", "-qq", "--error-on=any", env=proxies.for_apt(suites.values())
        )
        if result.code and _UNKNOWN_KEY.search(result.stderr):
            raise MachineError(
                f"Debian {next(iter(suites))}'s package lists are signed with a key that is not in "
                f"{DEBIAN_KEYRING}. That keyring is probably too old, as Ubuntu 22.04's is.",
                fix=UPGRADE_KEYRING,
            )
        if result.code:
            raise MachineError(
                f"Debian's package lists could not be read:\n{result.complaint}",
                fix="Check the network, or name another mirror as `debian` in mirrors.yaml.",
            )

    @property
    def _main(self) -> str:
        return self.mirrors.debian.rstrip("/") or self._defaults[0]

    @property
    def _security(self) -> str:
        return self.mirrors.debian_security.rstrip("/") or self._defaults[-1]

    @functools.cached_property
    def _defaults(self) -> list[str]:
        """mmdebstrap's default mirrors: the main mirror first, and the security mirror last."""
        if not shutil.which("mmdebstrap"):
            raise MachineError(
                "mmdebstrap, which knows where Debian's packages are, is not installed.",
                fix="Run `cubake setup`, or set `debian` and `debian_security` in mirrors.yaml.",
            )
        with self.store.scratch() as scratch:
            # As root, mmdebstrap refuses chrootless mode because packages' scripts could harm the
            # host. Here it has no package lists, so it installs nothing and runs no script.
            skip = "--skip=check/chrootless,update,cleanup"
            flags = ["--mode=chrootless", "--variant=extract", skip]
            result = process.run(["mmdebstrap", *flags, "stable", scratch / "root"])
            sources = scratch / "root/etc/apt/sources.list"
            words = sources.read_text().split() if sources.exists() else []
        if urls := [word.rstrip("/") for word in words if "://" in word]:
            return urls
        raise MachineError(
            f"mmdebstrap named no mirror:\n{result.complaint}",
            fix="Set `debian` and `debian_security` in mirrors.yaml.",
        )


class DebianSources:
    """Finds the files of source packages in signed lists: the mirror's, or else past ones."""

    def __init__(self, apt: Apt, suite: str, wanted: Collection[_Package]) -> None:
        """`wanted` has the name and version of all that will be asked for, as lists are large."""
        self._apt, self._suite, self._wanted = apt, suite, wanted
        self._names = {name for name, _ in wanted}
        self._mirror_fault = ""
        self._snapshot_faults: dict[_Package, str] = {}

    def files_of(self, name: str, version: str) -> tuple[Input, ...]:
        if files := self._found.get((name, version)):
            return files
        mirror = self._mirror_fault or f"The mirror no longer has {name} {version}."
        raise FailedError(f"{mirror} {self._snapshot_faults[name, version]}")

    @functools.cached_property
    def _found(self) -> SourcePackages:
        found: SourcePackages = {}
        try:
            found = self._apt.source_packages(self._suite, self._names)
        except MachineError as error:
            self._mirror_fault = error.what  # A suite leaves the mirrors when its support ends.
        gone = [package for package in self._wanted if package not in found]
        arrivals = {package: self._times_of(package) for package in gone}
        # The lists of the latest arrival usually have all the others too.
        for time in sorted(set().union(*arrivals.values()), reverse=True):
            arrived = [package for package, times in arrivals.items() if time in times]
            self._search(time, arrived, found)
        return found

    def _times_of(self, package: _Package) -> set[str]:
        try:
            times = self._apt.snapshots.times_of(*package)
        except MachineError as error:
            self._snapshot_faults[package] = (
                f"Debian's snapshot archive could not be asked. {error.what} Check the network, "
                "or name a copy of it as `debian_snapshot` in mirrors.yaml."
            )
            return set()
        self._snapshot_faults[package] = "Debian's snapshot archive does not have it."
        return times

    def _search(self, time: str, arrived: list[_Package], found: SourcePackages) -> None:
        """Add the lists of that time to `found`, until it has the packages that arrived then."""
        fault = ""
        # Each is read by itself, because some of the suites may not have existed yet.
        for suite, url in self._apt.past_suites(self._suite, time).items():
            if all(package in found for package in arrived):
                return
            try:
                with self._apt.store.scratch() as folder:
                    found |= self._apt.read_sources(folder, {suite: url}, self._names)
            except MachineError as error:
                fault = fault or error.what
        for package in arrived:
            self._snapshot_faults[package] = (
                f"No signed list of {time} in Debian's snapshot archive has it. {fault}"
            )


def _suites(suite: str, main: str, security: str) -> dict[str, str]:
    return {suite: main, f"{suite}-updates": main, f"{suite}-security": security}


def _options(mirror: str) -> str:
    """A snapshot's lists expire a week after its time. Their signatures are still checked."""
    expiry = " check-valid-until=no" if _SNAPSHOT_TIME.search(mirror) else ""
    return f"signed-by={DEBIAN_KEYRING}{expiry}"


def _apt(
    folder: Path, *arguments: str, program: str = "apt-get", env: Mapping[str, str] = {}
) -> process.ProcessResult:
    env = {**env, "APT_CONFIG": str(folder / "apt.conf"), "LC_ALL": "C"}
    return process.run([program, *arguments], env=env, cwd=folder)


def _source_files(record: Message) -> tuple[Input, ...]:
    rows = (line.split() for line in record["Checksums-Sha256"].strip().splitlines())
    return tuple(
        Input(
            kind="debian",
            name=record["Package"],
            version=record["Version"],
            file=f"{record['Directory']}/{file}",
            size=int(size),
            sha256=sha256,
        )
        for sha256, size, file in rows
    )


def _input(line: str) -> Input:
    url, saved_as, size, checksum = shlex.split(line)
    name, version, _ = unquote(saved_as).split("_")
    return Input(
        kind="debian",
        name=name,
        version=version,
        file="pool/" + unquote(url).rpartition("/pool/")[2],
        size=int(size),
        sha256=checksum.removeprefix("SHA256:"),
    )
