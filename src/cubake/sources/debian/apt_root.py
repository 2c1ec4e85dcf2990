"""Runs this machine's apt in a private folder, without root or any change to the machine."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from cubake import process, proxies
from cubake.errors import CubakeError, InputError, MachineError
from cubake.host.tools import DEBIAN_KEYRING, UPGRADE_KEYRING
from cubake.spec.bases import AptRepository, key_file
from cubake.terminal import without_credentials

# How apt reports a key that the keyring lacks, when it verifies with gpgv and with sqv.
_UNKNOWN_KEY = re.compile(r"NO_PUBKEY|Missing key")
_NETWORK_FAULT = re.compile(r"Could not (connect|resolve)|Temporary failure|timed out|Connection")
_SNAPSHOT_TIME = re.compile(r"/\d{8}(T\d{6}Z)?$")
_OTHER_KEY = (
    "Get the repository's current key from its owner, and name it with this `url` under "
    "`apt_sources`. cubake takes no package that it cannot verify."
)
_REFUSALS = (
    ("Release file .* is expired", "has expired", "Ask its owner to renew it, or use a mirror."),
    ("not have a Release file", "has no such suite", "Correct `url` or `suite`."),
    ("(?i)signature|GPG error|NODATA", "has no valid signature by its key", _OTHER_KEY),
    ("is not signed|no longer signed", "is not signed", "Ask its owner to sign it."),
)


@dataclass(frozen=True)
class AptRoot:
    folder: Path

    def update(
        self, repositories: Sequence[AptRepository], arches: Sequence[str], lists: str = "deb"
    ) -> None:
        folder = self.folder
        for part in ("etc/apt/apt.conf.d", "etc/apt/preferences.d", "var/lib/apt/lists/partial"):
            (folder / part).mkdir(parents=True, exist_ok=True)
        (folder / "var/cache/apt/archives/partial").mkdir(parents=True, exist_ok=True)
        self.describe(b"", b"")
        quoted = "".join(f'"{arch}";' for arch in arches)
        (folder / "apt.conf").write_text(
            f'Dir "{folder}/"; Dir::State::status "{folder}/status";\n'
            f'APT::Architecture "{arches[0]}"; APT::Architectures {{ {quoted} }};\n'
            'APT::Install-Recommends "false"; APT::Sandbox::User "root";\n'
            'Acquire::Languages "none"; Acquire::ForceHash "SHA256"; Acquire::Retries "3";\n'
            # Ubuntu would otherwise choose among its updates by this machine's ID.
            'APT::Get::Always-Include-Phased-Updates "true";\n'
        )
        sources = folder / "etc/apt/sources.list"
        sources.touch(mode=0o600)
        env = proxies.for_apt(one.url for one in repositories)
        # apt splits a key's path at commas and spaces, which the store's path may have.
        with TemporaryDirectory() as keys:
            sources.write_text("".join(_line(lists, one, Path(keys)) for one in repositories))
            result = self.run("update", "-qq", "--error-on=any", env=env)
        if result.code:
            raise _failure(without_credentials(result.stderr), repositories)

    def describe(self, status: bytes, preferences: bytes) -> None:
        """Says what the system has installed, and which versions it prefers."""
        (self.folder / "status").write_bytes(status)
        (self.folder / "etc/apt/preferences").write_bytes(preferences)

    def run(
        self, *arguments: str, program: str = "apt-get", env: dict[str, str] | None = None
    ) -> process.ProcessResult:
        env = {**(env or {}), "APT_CONFIG": str(self.folder / "apt.conf"), "LC_ALL": "C"}
        return process.run([program, *arguments], env=env, cwd=self.folder)

    def origins(self) -> dict[str, str]:
        """Gives what each repository's signed Release file says it is from, by its address."""
        listing = self.run("indextargets", "--format", "$(REPO_URI) $(ORIGIN)").stdout
        rows = (line.partition(" ") for line in listing.splitlines())
        return {plain_address(url): origin for url, _, origin in rows if "$(" not in origin}


def plain_address(url: str) -> str:
    """Drops a login, and the ./ that a flat repository's paths start with."""
    return re.sub(r"(?<=://)[^/]*@|(?<=/)\./", "", url)


def _line(lists: str, repository: AptRepository, folder: Path) -> str:
    paths = []
    for suffix, key in map(key_file, repository.keys or (b"",)):
        paths.append(folder / (hashlib.sha256(key).hexdigest() + suffix))
        paths[-1].write_bytes(key)
    options = f"signed-by={','.join(map(str, paths))}"
    if _SNAPSHOT_TIME.search(repository.url):
        # A snapshot's lists expire a week after its time. Their signatures are still checked.
        options += " check-valid-until=no"
    words = (lists, f"[{options}]", repository.url, repository.suite, *repository.components)
    return " ".join(words) + "\n"


def _failure(log: str, repositories: Sequence[AptRepository]) -> CubakeError:
    complaint = "\n".join(log.strip().splitlines()[-6:])
    named = [one for one in repositories if re.search(_mention(one), log)]
    failed = (named or repositories)[0]
    if not failed.name and _UNKNOWN_KEY.search(log):
        return MachineError(
            f"Debian {repositories[0].suite}'s package lists are signed with a key that is not in "
            f"{DEBIAN_KEYRING}. That keyring is probably too old, as Ubuntu 22.04's is.",
            fix=UPGRADE_KEYRING,
        )
    if not failed.name:
        return MachineError(
            f"Debian's package lists could not be read:\n{complaint}",
            fix="Check the network, or name another mirror as `debian` in mirrors.yaml.",
        )
    title = f"The repository {plain_address(failed.url)} {failed.suite}"
    for pattern, fault, fix in () if _NETWORK_FAULT.search(log) else _REFUSALS:
        if re.search(pattern, log):
            return InputError(f"{title} {fault}:\n{complaint}", where=failed.where, fix=fix)
    return MachineError(
        f"{title} could not be read:\n{complaint}",
        where=failed.where,
        fix="Check the network, or name a mirror of it under `rewrite` in mirrors.yaml.",
    )


def _mention(repository: AptRepository) -> str:
    place = re.escape(plain_address(repository.url).partition("://")[2])
    if repository.suite.endswith("/"):
        return rf"{place}[/ ]"
    return rf"{place}(/dists/|/? ){re.escape(repository.suite)}[/ ]"
