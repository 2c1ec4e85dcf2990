"""Holds what `deploy` was asked for, and works out what is the same for every host."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import get_args

from cubake.deploy.payload import DeployedOutput, Payload
from cubake.deploy.ssh import SshHost, SshLogin, require_ssh
from cubake.deploy.start import StartRequest, require_trusted_boards
from cubake.errors import InputError
from cubake.image.identity import ProjectBuild, find_build
from cubake.inventory.release import manifest_of, require_release_of
from cubake.onboard.manifest import RECEIPTS
from cubake.release.check_results import require_current_checks
from cubake.release.make import make_release
from cubake.release.receipts import receipts_folder
from cubake.release.thin.restore import restore_layers
from cubake.spec.launch import Launch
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
    allow_no_gpu: bool
    start: StartRequest | None = None

    def logins(self, name: str) -> list[SshLogin]:
        """Refuses a request that cannot work, whatever the image is."""
        hosts = dict.fromkeys(map(SshHost.parse, self.to))
        if not hosts:
            raise InputError(f"No host is given for {name}.", fix="Give --to ssh://HOST.")
        if self.key and not self.release:
            raise InputError("Only a release has a signature.", fix="Name one with --release.")
        if self.start:
            self.start.require_sound(len(hosts))
        require_ssh()
        return [SshLogin(host, self.ssh_config, self.sudo) for host in hosts]


class DeployPlan:
    def __init__(self, workspace: Workspace, name: str, request: DeployRequest) -> None:
        """A release that the request names must have been verified."""
        self.workspace, self.name, self.request = workspace, name, request
        self.payload = cache(self._make_payload)
        if request.release:
            require_release_of(name, request.release)
            restore_layers(request.release, workspace)
            self._built_outputs: Sequence[str] = manifest_of(request.release)["outputs"]
        else:
            require_current_checks(workspace, self._build)
            self._built_outputs = self._build.built.outputs

    @cached_property
    def _build(self) -> ProjectBuild:
        return find_build(self.workspace, self.name).require_current()

    def _make_payload(self, output: DeployedOutput) -> Payload:
        catalog, store, name = self.workspace.catalog, self.workspace.store, self.name
        if self.request.release:
            waivers = catalog.image(name).waivers if name in catalog.files("image") else ()
            payload = Payload.of_release(self.request.release, output, store, waivers)
            if output == "image":
                require_trusted_boards(payload, catalog)
            return payload
        if output == "image":
            return Payload.of_build(self._build, store)
        release = make_release(self.workspace, name, run_checks=True)
        return Payload.of_release(release, output, store)

    def launch(self, payload: Payload) -> Launch | None:
        """The container to start. A bundle's services start in any case."""
        start = self.request.start if payload.output == "image" else None
        return start.launch(payload, self.workspace.catalog) if start else None

    @property
    def outputs(self) -> list[DeployedOutput]:
        """The outputs that may be deployed, the preferred one first."""
        kinds = [kind for kind in get_args(DeployedOutput) if self.request.output in (None, kind)]
        outputs = [kind for kind in kinds if kind in self._built_outputs]
        if not outputs:
            built = listed(self._built_outputs)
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
