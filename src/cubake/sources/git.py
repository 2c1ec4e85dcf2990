"""Packs a git commit and its submodules into a tar that has the same bytes on every machine."""

import re
from pathlib import Path

from cubake import process
from cubake.errors import FailedError, InputError, MachineError
from cubake.files.folders.taking import folder_tree
from cubake.files.tree import write_tar
from cubake.spec.manifest import Input
from cubake.spec.mirrors import Mirrors
from cubake.store import Store
from cubake.terminal import err

_SECONDS_TO_ANSWER = 15
_SECONDS_TO_FETCH = 3600
_NETWORK_FIX = (
    "Check the network. You can also name a mirror under `rewrite` in mirrors.yaml, or build from "
    "a checkout or archive of your own with --source RECIPE=PATH."
)


class Git:
    def __init__(self, store: Store, mirrors: Mirrors) -> None:
        self.store = store
        settings = [("core.autocrlf", "false"), ("core.eol", "lf"), ("core.symlinks", "true")]
        settings += [(f"url.{new}.insteadOf", old) for old, new in mirrors.rewrite.items()]
        if any(new.startswith(("file:", "/")) for new in mirrors.rewrite.values()):
            settings.append(("protocol.file.allow", "always"))
        # A mirror's address may contain a password, so settings are passed in the environment
        # and not as arguments.
        self.env = {"GIT_TERMINAL_PROMPT": "0", "GIT_LFS_SKIP_SMUDGE": "1", "LC_ALL": "C"}
        self.env["GIT_CONFIG_COUNT"] = str(len(settings))
        for number, (key, value) in enumerate(settings):
            self.env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}

    def resolve(self, url: str, ref: str) -> Input:
        commit, sha256 = self._check_out(url, ref)
        name = url.rstrip("/").rpartition("/")[2].removesuffix(".git")
        return Input(
            kind="git",
            name=name,
            version=commit,
            file=f"{name}-{commit}.tar",
            size=self.store.blob(sha256).stat().st_size,
            sha256=sha256,
            url=f"{url}#{ref}",
        )

    def fetch(self, locked: Input) -> None:
        url = locked.url.partition("#")[0]
        if (sha256 := self._check_out(url, locked.version)[1]) != locked.sha256:
            raise FailedError(
                f"Commit {locked.version} gave the sha256 {sha256}, "
                f"not the locked {locked.sha256}.",
                where=url,
                fix="Check the mirror, and whether a filter in your git settings changes files.",
            )

    def _check_out(self, url: str, ref: str) -> tuple[str, str]:
        """Check out `ref` and store it as a tar. Return the commit and the tar's sha256."""
        err.print(f"Fetching {ref} of {url}")
        with self.store.scratch() as scratch:
            self._git(url, scratch, "init", "--quiet", "checkout")
            folder = scratch / "checkout"
            self._git(url, folder, "remote", "add", "origin", url)
            self._git(url, folder, "ls-remote", "origin", "HEAD", timeout=_SECONDS_TO_ANSWER)
            self._git(url, folder, "fetch", "--quiet", "--depth=1", "origin", ref)
            self._git(url, folder, "checkout", "--quiet", "FETCH_HEAD")
            self._git(url, folder, "submodule", "update", "--init", "--recursive", "--depth=1")
            commit = self._git(url, folder, "rev-parse", "HEAD").strip()
            write_tar(folder_tree(folder, checked_out=True), scratch / "tar")
            return commit, self.store.adopt(scratch / "tar")

    def _git(self, url: str, cwd: Path, *arguments: str, timeout: int = _SECONDS_TO_FETCH) -> str:
        try:
            result = process.run(["git", *arguments], env=self.env, cwd=cwd, timeout=timeout)
        except MachineError as error:
            raise MachineError(error.what, where=url, fix=f"{error.fix}\n{_NETWORK_FIX}") from None
        if result.code == 0:
            return result.stdout
        if arguments[0] == "fetch" and re.search("find remote ref|not our ref", result.stderr):
            raise InputError(
                f"The repository has no '{arguments[-1]}'.",
                where=url,
                fix="Give a tag, a branch, or all 40 digits of a commit.",
            )
        raise MachineError(
            f"The repository could not be read:\n{result.complaint}", where=url, fix=_NETWORK_FIX
        )
