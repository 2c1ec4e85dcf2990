"""Resolves Debian packages and their sources, in Debian's archive and in other repositories."""

import functools
import re
import shlex
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from email import message_from_string
from email.message import Message
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote, urlsplit

from cubake import process
from cubake.errors import InputError, MachineError
from cubake.host.tools import DEBIAN_KEYRING
from cubake.remote.download import MissingDownloadError
from cubake.sources.bases.apt import AptState
from cubake.sources.debian.apt_root import AptRoot, plain_address
from cubake.sources.debian.snapshots import Snapshots
from cubake.sources.kinds import Download, Purl, SourceKind
from cubake.spec.bases import AptRepository
from cubake.spec.manifest import Input
from cubake.spec.mirrors import Mirrors
from cubake.store import Store, fingerprint
from cubake.terminal import warn

if TYPE_CHECKING:
    from cubake.sources.fetch import Fetcher

_SECURITY_POOL = "pool/updates/"

SourcePackage = tuple[str, str]
SourcePackages = dict[SourcePackage, tuple[Input, ...]]
"""The files of source packages, by name and version."""


class Debian(SourceKind):
    """Packages are locked in sets, which all images share. They leave the mirrors in time, so no
    thin release relies on them.
    """

    is_package = True
    is_offered = True

    def fetch(self, locked: Input, fetcher: "Fetcher", download: Download) -> None:
        if locked.url:
            return download(fetcher.mirrors.redirect(locked.url), {})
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
        return Purl("deb", locked.name, locked.version, locked.vendor or "debian", {"arch": arch})


@dataclass(frozen=True)
class PackageSet:
    suite: str
    arch: str
    packages: tuple[str, ...]
    system: bool = True
    """A whole system, with dependencies and the essential packages; or these packages alone."""
    base: str = ""
    """The hash of a foreign base's state. With it, the set holds only what that base lacks."""
    repositories: tuple[AptRepository, ...] = ()
    """Those beside the system's own."""

    @property
    def name(self) -> str:
        asked = {key: getattr(self, key) for key in ("suite", "arch", "packages", "system")}
        if self.base or self.repositories:
            asked |= {"base": self.base, "added": [one.described for one in self.repositories]}
        return f"{self.suite}-{self.arch}-{fingerprint(asked)[:12]}"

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

    def resolve(self, wanted: PackageSet, base: AptState | None = None) -> tuple[Input, ...]:
        """`base` is the state of the foreign base, if the set is for one."""
        if not wanted.system:
            action = ["download"]
        elif base:
            action = ["install", "--no-upgrade", "--no-remove"]
        else:
            action = ["install", f"?and(?essential,?architecture({wanted.arch}))"]
        own = base.repositories if base else archive(self._suites(wanted.suite))
        repositories = usable(own, wanted.repositories)
        arches = [wanted.arch, *wanted.foreign_arches]
        home = "-".join(["apt", wanted.suite, *arches])
        if base or wanted.repositories:
            home += f"-{fingerprint([one.described for one in repositories])[:12]}"
        with self.store.lock(home, "reading Debian's package lists"):
            root = AptRoot(self.store.folder("apt", home))
            if home not in self._updated:
                root.update(list(map(self._mirrored, repositories)), arches)
                self._updated.add(home)
            root.describe(base.status if base else b"", base.preferences if base else b"")
            result = root.run("--print-uris", "-qq", *action, *wanted.packages)
            origins = root.origins() if base or wanted.repositories else {}
        if result.code:
            system = f"The base {wanted.suite}" if base else f"Debian {wanted.suite}"
            raise InputError(
                f"{system} ({wanted.arch}) cannot supply this:\n{result.complaint}",
                fix="Correct the package names in the recipes.",
            )
        lines = [line for line in result.stdout.splitlines() if line.startswith("'")]
        packages = (self._input(line, repositories, origins) for line in lines)
        return tuple(sorted(packages, key=lambda package: package.file))

    def source_packages(self, suite: str, names: Iterable[str]) -> SourcePackages:
        """Return the files of each version that the mirror has of these source packages."""
        home = f"apt-{suite}-source"
        with self.store.lock(home, "reading Debian's source lists"):
            folder = self.store.folder("apt", home)
            return self.read_sources(folder, archive(self._suites(suite)), names)

    def past_suites(self, suite: str, time: str) -> dict[str, str]:
        """Return the snapshots of the suites through which a version can have come to this one."""
        main = self.snapshots.mirror("debian", time)
        suites = _suites(suite, main, self.snapshots.mirror("debian-security", time))
        return suites | {f"{suite}-proposed-updates": main, "sid": main}

    def read_sources(
        self, folder: Path, repositories: Sequence[AptRepository], names: Iterable[str]
    ) -> SourcePackages:
        valid = sorted(name for name in names if re.fullmatch(r"[a-z0-9][a-z0-9+.-]+", name))
        root = AptRoot(folder)
        root.update(list(map(self._mirrored, repositories)), ["arm64"], "deb-src")
        result = root.run("showsrc", "--only-source", *valid, program="apt-cache")
        records = map(message_from_string, result.stdout.split("\n\n"))
        url = "" if self.is_debians(repositories[0]) else repositories[0].url
        return {
            (record["Package"], record["Version"]): _source_files(record, url)
            for record in records
            if record["Checksums-Sha256"]
        }

    def is_debians(self, repository: AptRepository) -> bool:
        """Whether it is Debian's archive, whose address no lock holds."""
        if not repository.name or repository.url in (self._main, self._security):
            return True
        address = urlsplit(repository.url)
        if not re.match(r"(/archive)?/debian(-security)?(/|$)", address.path or "/debian"):
            return False
        domain = urlsplit(self._defaults[0]).netloc.partition(".")[2]
        return address.netloc.endswith(f".{domain}")

    def _mirrored(self, repository: AptRepository) -> AptRepository:
        if not repository.name:
            return repository
        mirrors, url = self.mirrors, repository.url
        if self.is_debians(repository) and "/archive/" not in url:
            url = (mirrors.debian_security if "security" in url else mirrors.debian) or url
        return replace(repository, url=mirrors.redirect(f"{url.rstrip('/')}/").rstrip("/"))

    def _input(
        self, line: str, known: Iterable[AptRepository], origins: Mapping[str, str]
    ) -> Input:
        """Reads a line of `apt-get --print-uris`."""
        url, saved_as, size, checksum = shlex.split(line)
        name, version, _ = unquote(saved_as).split("_")
        sha256, url = checksum.removeprefix("SHA256:"), plain_address(unquote(url))
        file = "pool/" + url.rpartition("/pool/")[2]
        package = Input(
            kind="debian", name=name, version=version, file=file, size=int(size), sha256=sha256
        )
        starts = {unquote(plain_address(self._mirrored(one).url)) + "/": one for one in known}
        start = max(filter(url.startswith, starts), key=len, default="")
        if not start or self.is_debians(starts[start]):
            return package
        repository, file = starts[start], url.removeprefix(start)
        origin = origins.get(start, "") or repository.name
        place = {"file": file, "url": f"{plain_address(repository.url)}/{quote(file)}"}
        return package.model_copy(update=place | {"vendor": re.sub(r"\W+", "-", origin.lower())})

    def _suites(self, suite: str) -> dict[str, str]:
        return _suites(suite, self._main, self._security)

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


def _suites(suite: str, main: str, security: str) -> dict[str, str]:
    return {suite: main, f"{suite}-updates": main, f"{suite}-security": security}


def archive(suites: Mapping[str, str]) -> tuple[AptRepository, ...]:
    if not DEBIAN_KEYRING.exists():
        raise MachineError("Debian's archive keys are not installed.", fix="Run `cubake setup`.")
    keys = (DEBIAN_KEYRING.read_bytes(),)
    return tuple(AptRepository(url, suite, ("main",), keys) for suite, url in suites.items())


def usable(
    own: Iterable[AptRepository], added: Sequence[AptRepository]
) -> tuple[AptRepository, ...]:
    """An added repository replaces one of its name or its place, whose key may have expired."""
    names, places = {one.name for one in added}, {(one.url, one.suite) for one in added}
    kept = [one for one in own if one.name not in names and (one.url, one.suite) not in places]
    reachable = []
    keys: dict[tuple[str, str], tuple[bytes, ...]] = {}
    for one in (*kept, *added):
        if one.url.startswith(("http://", "https://")):
            # apt refuses two entries for one suite that differ in their keys.
            reachable.append(replace(one, keys=keys.setdefault((one.url, one.suite), one.keys)))
        else:
            warn(f"{one.where}: {plain_address(one.url)} is not a web address, so it is left out.")
    return tuple(reachable)


def _source_files(record: Message, url: str) -> tuple[Input, ...]:
    """`url` is the repository's, unless it is Debian's."""
    rows = (line.split() for line in record["Checksums-Sha256"].strip().splitlines())
    return tuple(
        Input(
            kind="debian",
            name=record["Package"],
            version=record["Version"],
            file=f"{record['Directory']}/{file}",
            size=int(size),
            sha256=sha256,
            url=url and plain_address(f"{url}/{quote(record['Directory'])}/{quote(file)}"),
        )
        for sha256, size, file in rows
    )
