"""Runs the steps of `deploy` in order, for each host."""

import os
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import get_args

from cubake.checks.definitions import check_hashes
from cubake.commands import release as releasing
from cubake.commands.gate import require_allowed
from cubake.deploy.host import DeployPlan, HostDeployment
from cubake.deploy.payload import DeployedOutput, Payload
from cubake.deploy.ssh import SshHost, SshLogin, require_ssh
from cubake.errors import CubakeError, InputError
from cubake.failures import as_cubake_error
from cubake.image.identity import find_build
from cubake.inventory.readers.release_manifest import manifest_of
from cubake.onboard.manifest import RECEIPTS
from cubake.release.check_results import require_current_checks
from cubake.release.receipts import receipts_folder
from cubake.release.thin.restore import restore_layers
from cubake.terminal import err, human_size, out
from cubake.text import listed
from cubake.workspace import Workspace

PayloadMaker = Callable[[DeployedOutput], Payload]


def deploy(
    workspace: Workspace,
    name: str,
    *,
    to: Sequence[str],
    release: Path | None = None,
    key: str | None = None,
    output: str | None = None,
    home: str = "",
    install_flags: Sequence[str] = (),
    sudo: bool = False,
    ssh_config: Path | None = None,
    verbose: bool = False,
    allow_no_gpu: bool = False,
) -> None:
    if not (hosts := list(dict.fromkeys(map(SshHost.parse, to)))):
        raise InputError(f"No host is given for {name}.", fix="Give --to ssh://HOST.")
    if key and not release:
        raise InputError("Only a release has a signature.", fix="Name one with --release.")
    require_ssh()
    receipts = receipts_folder(workspace.project, name)
    if release:
        built_outputs, make = _from_release(workspace, name, release, key)
        receipts = release / RECEIPTS if os.access(release, os.W_OK) else receipts
    else:
        built_outputs, make = _from_build(workspace, name)
    require_allowed(workspace, name, release)
    outputs, payload = _chosen_outputs(name, built_outputs, output), cache(make)
    # The likelier output is made now, so that a fault in it stops the run before any host is asked.
    boards, knowledge = payload(outputs[0]).boards, workspace.knowledge
    plan = DeployPlan(
        boards, outputs, payload, knowledge, receipts, home, install_flags, verbose, allow_no_gpu
    )
    _deploy_to_each(name, plan, [SshLogin(host, ssh_config, sudo) for host in hosts])


def _deploy_to_each(name: str, plan: DeployPlan, logins: Sequence[SshLogin]) -> None:
    rows, failures = [("Host", "Outcome", "Sent", "")], {}
    for login in logins:
        host, deployment = str(login.host), HostDeployment(plan, login)
        out.print(f"Deploying {name} to {host}", style="bold")
        try:
            outcome, detail = "deployed", deployment.run()
        except (CubakeError, OSError) as error:
            failure = failures[host] = as_cubake_error(error) or CubakeError(str(error))
            err.print(f"error: {host}: {failure}")
            outcome, detail = "failed", failure.what.splitlines()[0]
        rows.append((host, outcome, human_size(deployment.sender.bytes_sent), detail))
    width = max(len(row[0]) for row in rows)
    lines = (f"{host:{width}}  {state:8}  {sent:>8}  {rest}" for host, state, sent, rest in rows)
    out.print("", *map(str.rstrip, lines), sep="\n")
    if failures:
        failure = CubakeError(
            f"{name} was not deployed to {listed(failures)}.",
            fix="Fix that, and run the command again: it sends only what is missing.",
        )
        failure.exit_code = min(error.exit_code for error in failures.values())
        raise failure


def _from_build(workspace: Workspace, name: str) -> tuple[Sequence[str], PayloadMaker]:
    store = workspace.store
    build = find_build(workspace, name).require_current()
    require_current_checks(build.built, check_hashes(workspace.catalog, build.stack), store)

    def make(output: DeployedOutput) -> Payload:
        if output == "image":
            return Payload.of_build(build, store)
        folder = releasing.release(workspace, name, run_checks=True)
        return Payload.of_release(folder, output, store)

    return build.built.outputs, make


def _from_release(
    workspace: Workspace, name: str, folder: Path, key: str | None
) -> tuple[Sequence[str], PayloadMaker]:
    releasing.verify(folder, key)
    manifest = manifest_of(folder)
    if (released := manifest["image"]) != name:
        raise InputError(
            f"This is a release of {released!a}.", where=str(folder), fix=f"Name one of {name}."
        )
    restore_layers(folder, workspace)
    waivers = (
        workspace.catalog.image(name).waivers if name in workspace.catalog.files("image") else ()
    )
    return manifest["outputs"], lambda output: Payload.of_release(
        folder, output, workspace.store, waivers
    )


def _chosen_outputs(name: str, built: Sequence[str], wanted: str | None) -> list[DeployedOutput]:
    """The outputs that may be deployed, the preferred one first."""
    kinds = [kind for kind in get_args(DeployedOutput) if wanted in (None, kind)]
    if not (outputs := [kind for kind in kinds if kind in built]):
        raise InputError(
            f"{name} has no {' or '.join(kinds)} to deploy, only: {listed(built)}.",
            fix="Add it to `outputs` in image.yaml, and build again.",
        )
    return outputs
