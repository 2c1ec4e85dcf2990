"""Packs a git commit and its submodules into a tar that has the same bytes on every machine."""

import base64
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from cubake import process
from cubake.errors import FailedError, InputError, MachineError, concealed
from cubake.files.folders.git_version import described
from cubake.files.folders.taking import folder_tree
from cubake.sources.kinds import Purl, SourceKind
from cubake.sources.local import stored_tree
from cubake.spec.manifest import Input
from cubake.spec.mirrors import Mirrors
from cubake.spec.reading.model import Arch
from cubake.spec.source import Source
from cubake.terminal import err, without_credentials
from cubake.text import printable

if TYPE_CHECKING:
    from cubake.sources.fetch import Fetcher

_WHOLE = "--depth=2147483647"
"""What git takes for the whole history. Unlike --unshallow, it is never an error."""
_REMOTE = re.compile(r"(https?|ssh)://|git@")
_WEB_ADDRESS = re.compile(r"https://[\w.:/-]+")
_SECONDS_TO_ANSWER = 15
_SECONDS_TO_FETCH = 3600
_NETWORK_FIX = (
    "Check the network. You can also name a mirror under `rewrite` in mirrors.yaml, or build from "
    "a checkout or archive of your own with `cubake build --source RECIPE=PATH`."
)


class Git(SourceKind):
    purl_in_pedigree = True
    is_checkout = True

    def resolve(self, source: Source, arch: Arch, fetcher: "Fetcher") -> Input:
        assert source.git and source.ref
        commit, sha256 = _check_out(source.git, source.ref, fetcher)
        name = source.git.rstrip("/").rpartition("/")[2].removesuffix(".git")
        return Input(
            kind="git",
            name=name,
            version=commit,
            file=f"{name}-{commit}.tar",
            size=fetcher.store.blob(sha256).stat().st_size,
            sha256=sha256,
            url=f"{source.git}#{source.ref}",
        )

    def satisfies(self, locked: Input, source: Source) -> bool:
        return locked.url == f"{source.git}#{source.ref}"

    def can_be_offered(self, locked: Input) -> bool:
        """Anyone may have written the manifest, and these values reach git's command line."""
        return bool(_REMOTE.match(locked.url) and re.fullmatch("[0-9a-f]{40,64}", locked.version))

    def make(self, locked: Input, fetcher: "Fetcher") -> None:
        url = locked.url.partition("#")[0]
        _, sha256 = _check_out(url, locked.version, fetcher)
        if sha256 != locked.sha256:
            raise FailedError(
                f"Commit {locked.version} gave the sha256 {sha256}, "
                f"not the locked {locked.sha256}.",
                where=url,
                fix="Check the mirror, and whether a filter in your git settings changes files.",
            )

    def purl(self, locked: Input) -> Purl:
        url = locked.url.partition("#")[0]
        vcs_url = f"git+{url}@{locked.version}" if _WEB_ADDRESS.fullmatch(url) else ""
        return Purl("generic", locked.name, locked.version, qualifiers={"vcs_url": vcs_url})


@dataclass(frozen=True)
class Checkout:
    folder: Path
    commit: str
    git: Callable[..., str]

    def describe(self) -> str:
        """Fetches the history, and gives TAG-DISTANCE-gCOMMIT."""
        self.git("fetch", "--quiet", "--tags", "--filter=tree:0", _WHOLE, "origin", self.commit)
        return described(self.git)


@contextmanager
def checked_out(address: str, ref: str, fetcher: "Fetcher") -> Iterator[Checkout]:
    """`address` may hold a login."""
    url = without_credentials(address) if address.startswith("http") else address
    err.print(printable(f"Fetching {ref} of {concealed(url)}"))
    with fetcher.store.scratch() as scratch:
        git = partial(_git, url, _environment(fetcher.mirrors, address), scratch)
        git("init", "--quiet")
        git("remote", "add", "origin", url)
        named = git("ls-remote", "origin", ref, timeout=_SECONDS_TO_ANSWER)
        if re.fullmatch("[0-9a-f]{4,39}", ref) and not named:
            # A server does not know a commit by its first digits.
            git("fetch", "--quiet", "--tags", "--filter=tree:0", "origin")
            git("checkout", "--quiet", ref)
        else:
            git("fetch", "--quiet", "--depth=1", "origin", ref)
            git("checkout", "--quiet", "FETCH_HEAD")
        git("submodule", "update", "--init", "--recursive", "--depth=1")
        yield Checkout(scratch, git("rev-parse", "HEAD").strip(), git)


def _check_out(url: str, ref: str, fetcher: "Fetcher") -> tuple[str, str]:
    """Check out `ref` and store it as a tar. Return the commit and the tar's sha256."""
    with checked_out(url, ref, fetcher) as checkout:
        return checkout.commit, stored_tree(
            folder_tree(checkout.folder, checked_out=True), fetcher.store
        )


def _environment(mirrors: Mirrors, address: str) -> dict[str, str]:
    """An address may contain a password, so git's settings are not given as arguments."""
    settings = [("core.autocrlf", "false"), ("core.eol", "lf"), ("core.symlinks", "true")]
    # The user's own path of hooks may be relative, and so lead into the fetched files.
    settings += [("core.hooksPath", os.devnull), ("core.fsmonitor", "")]
    settings += [(f"url.{new}.insteadOf", old) for old, new in mirrors.rewrite.items()]
    if any(new.startswith(("file:", "/")) for new in mirrors.rewrite.values()):
        settings.append(("protocol.file.allow", "always"))
    parts = urlsplit(address)
    if parts.username and parts.scheme in ("http", "https"):
        login = unquote(f"{parts.username}:{parts.password or ''}")
        host = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}/"
        header = f"Authorization: Basic {base64.b64encode(login.encode()).decode()}"
        settings.append((f"http.{host}.extraHeader", header))
    env = {"GIT_TERMINAL_PROMPT": "0", "GIT_LFS_SKIP_SMUDGE": "1", "LC_ALL": "C"}
    env["GIT_CONFIG_COUNT"] = str(len(settings))
    for number, (key, value) in enumerate(settings):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return env


def _git(
    url: str, env: dict[str, str], cwd: Path, *arguments: str, timeout: int = _SECONDS_TO_FETCH
) -> str:
    try:
        result = process.run(["git", *arguments], env=env, cwd=cwd, timeout=timeout)
    except MachineError as error:
        raise MachineError(error.what, where=url, fix=f"{error.fix}\n{_NETWORK_FIX}") from None
    if result.code == 0:
        return result.stdout
    is_unknown = re.search("find remote ref|not our ref|pathspec", result.stderr)
    if is_unknown and arguments[0] in ("fetch", "checkout"):
        raise InputError(
            f"The repository has no '{arguments[-1]}'.",
            where=url,
            fix="Give a tag, a branch, or a commit.",
        )
    raise MachineError(
        f"The repository could not be read:\n{result.complaint}", where=url, fix=_NETWORK_FIX
    )
