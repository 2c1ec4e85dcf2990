"""Holds what `deploy` was asked for, and works out what is the same for every host."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import get_args

from cubake.checks.definitions import check_hashes
from cubake.deploy.payload import DeployedOutput, Payload
from cubake.deploy.ssh import SshHost, SshLogin, require_ssh
from cubake.errors import InputError
from cubake.image.identity import find_build
from cubake.inventory.release import manifest_of, require_release_of
from cubake.onboard.manifest import RECEIPTS
from cubake.release.check_results import require_current_checks
from cubake.release.receipts import receipts_folder
from cubake.release.thin.restore import restore_layers
from cubake.text import listed
from cubake.workspace import Workspace


@dataclass(frozen=True)
class DeployRequest:
    to: Sequence[str]
    release: Path | None
    key: str | None
    output: DeployedOutput | None
    home: str
    install_flags: Sequence[str]
    sudo: bool
    ssh_config: Path | None
    verbose: bool
    allow_no_gpu: bool

    def logins(self, name: str) -> list[SshLogin]:
        """Refuses a request that cannot work, whatever the image is."""
        hosts = dict.fromkeys(map(SshHost.parse, self.to))
        if not hosts:
            raise InputError(f"No host is given for {name}.", fix="Give --to ssh://HOST.")
        if self.key and not self.release:
            raise InputError("Only a release has a signature.", fix="Name one with --release.")
        require_ssh()
        return [SshLogin(host, self.ssh_config, self.sudo) for host in hosts]


@dataclass(frozen=True)
class DeployPlan:
    workspace: Workspace
    name: str
    request: DeployRequest
    built_outputs: Sequence[str]
    payload: Callable[[DeployedOutput], Payload]
    """Makes an output when it is first asked for."""

    @classmethod
    def of_build(
        cls, workspace: Workspace, name: str, request: DeployRequest, release: Callable[[], Path]
    ) -> "DeployPlan":
        """`release` releases the build, which only a bundle needs."""
        store = workspace.store
        build = find_build(workspace, name).require_current()
        require_current_checks(build.built, check_hashes(workspace.catalog, build.stack), store)

        def payload(output: DeployedOutput) -> Payload:
            if output == "image":
                return Payload.of_build(build, store)
            return Payload.of_release(release(), output, store)

        return cls(workspace, name, request, build.built.outputs, cache(payload))

    @classmethod
    def of_release(
        cls, workspace: Workspace, name: str, request: DeployRequest, folder: Path
    ) -> "DeployPlan":
        catalog, manifest = workspace.catalog, manifest_of(folder)
        require_release_of(name, folder)
        restore_layers(folder, workspace)
        waivers = catalog.image(name).waivers if name in catalog.files("image") else ()
        payload = partial(Payload.of_release, folder, store=workspace.store, waivers=waivers)
        return cls(workspace, name, request, manifest["outputs"], cache(payload))

    @property
    def outputs(self) -> list[DeployedOutput]:
        """The outputs that may be deployed, the preferred one first."""
        kinds = [kind for kind in get_args(DeployedOutput) if self.request.output in (None, kind)]
        outputs = [kind for kind in kinds if kind in self.built_outputs]
        if not outputs:
            built = listed(self.built_outputs)
            raise InputError(
                f"{self.name} has no {' or '.join(kinds)} to deploy, only: {built}.",
                fix="Add it to `outputs` in image.yaml, and build again.",
            )
        return outputs

    @property
    def receipts(self) -> Path:
        release = self.request.release
        if release and os.access(release, os.W_OK):
            return release / RECEIPTS
        return receipts_folder(self.workspace.project, self.name)
