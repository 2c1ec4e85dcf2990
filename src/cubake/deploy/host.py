"""Deploys to each host: probes, audits, sends, activates, and connects again after a break."""

import re
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from cubake.command_results import DeployResult, HostOutcome
from cubake.deploy.found_board import audit_for_host
from cubake.deploy.payload import DeployedOutput, Payload
from cubake.deploy.plan import DeployPlan
from cubake.deploy.sending import LayerSender
from cubake.deploy.session import ConnectionCutError, connected
from cubake.deploy.ssh import SshLogin, UnreachableError
from cubake.deploy.start import StartedService, follow, service_of
from cubake.errors import CubakeError, FailedError, MachineError, NotSentError, as_cubake_error
from cubake.onboard.checks.carried import BoardFacts
from cubake.onboard.checks.receipts import as_text, is_good_enough
from cubake.release.receipts import BoardReceipt
from cubake.remote.retry import TransientError, with_retries
from cubake.store import write_whole
from cubake.terminal import err, human_size, out, print_error, warn
from cubake.text import listed, printable

RECONNECT_DELAYS = (2, 10, 30)
"""In seconds. The count starts again whenever a connection has made headway."""
_MORE_THAN_BUFFERS_HOLD = 32 << 20
_AS_BEFORE = "The host still uses its earlier version, if it had one."


def deploy_to_each(plan: DeployPlan, logins: Sequence[SshLogin]) -> DeployResult:
    # The likelier output is made now, so that a fault in it stops the run before any host is asked.
    likelier = plan.payload(plan.outputs[0])
    plan.launch(likelier)
    boards = [board.model_dump(mode="json") for board in likelier.boards]
    hosts, failures, started = [], {}, []
    for login in logins:
        host, deployment = str(login.host), _HostDeployment(plan, boards, login)
        out.print(f"Deploying {plan.name} to {host}", style="bold")
        try:
            outcome, detail = "deployed", deployment.run()
            started += [deployment.started] if deployment.started else []
        except (CubakeError, OSError) as error:
            failure = failures[host] = as_cubake_error(error) or CubakeError(str(error))
            print_error(failure, host)
            outcome, detail = "failed", failure.what.splitlines()[0]
        sent = deployment.sender.bytes_sent
        hosts.append(HostOutcome(host, outcome, sent, detail, deployment.receipt))
    _print_table(hosts)
    result = DeployResult(tuple(hosts))
    for service in started:
        service.print_upkeep()
    if failures:
        raise NotSentError(
            f"{plan.name} was not deployed to {listed(failures)}.", failures.values(), result
        )
    if plan.request.start and plan.request.start.follow:
        follow(started)
    return result


def _print_table(hosts: Sequence[HostOutcome]) -> None:
    rows = [("Host", "Outcome", "Sent", "")]
    rows += [(one.host, one.state, human_size(one.bytes_sent), one.detail) for one in hosts]
    width = max(len(row[0]) for row in rows)
    lines = (f"{host:{width}}  {state:8}  {sent:>8}  {rest}" for host, state, sent, rest in rows)
    out.print("", *map(str.rstrip, lines), sep="\n")


class _HostDeployment:
    def __init__(self, plan: DeployPlan, boards: list[BoardFacts], login: SshLogin) -> None:
        self._plan, self._request, self._boards, self._login = plan, plan.request, boards, login
        self._audited: tuple[dict[str, Any], Payload] | None = None
        self._cut: ConnectionCutError | None = None
        self.started: StartedService | None = None
        self.receipt: Path | None = None
        self.sender = LayerSender()

    def run(self) -> str:
        """Returns a few words on what was deployed and how its checks went."""
        return with_retries(self._resume, RECONNECT_DELAYS, _pause)

    def _resume(self) -> str:
        """A host that cannot be reached is tried again only if its connection was cut before."""
        sent_before = self.sender.bytes_sent
        try:
            return self._attempt()
        except ConnectionCutError as error:
            self._cut = error
        except UnreachableError:
            if not self._cut:
                raise
        self._cut.made_headway = self.sender.bytes_sent - sent_before > _MORE_THAN_BUFFERS_HOLD
        raise self._cut

    def _attempt(self) -> str:
        with connected(self._login) as session:
            payload = self._audited_payload(session.ask("probe", boards=self._boards))
            launch, allow_no_gpu = self._plan.launch(payload), self._request.allow_no_gpu
            if payload.output == "image":
                service = service_of(launch) if launch else None
                session.ask(
                    "foresee", boards=self._boards, allow_no_gpu=allow_no_gpu, start=service
                )
            lacking = session.ask(
                "begin",
                home=self._request.home,
                output=payload.output,
                image=payload.name,
                details=payload.details(self._request.install_flags),
            )
            layers = {layer.sha256: layer for layer in payload.layers if layer.sha256 in lacking}
            err.print(f"  It lacks {len(layers)} of {len(payload.layers)} layers")
            self.sender.send(session, list(layers.values()))
            receipt = session.ask("activate", allow_no_gpu=allow_no_gpu)
            if launch:
                has_previous = session.ask("has_previous", name=launch.name)
                self.started = StartedService(launch, self._login, has_previous)
        if receipt is None:
            if not self._request.allow_no_gpu:
                raise FailedError(
                    f"{payload.name} carries no checks, so nothing shows that it works there.",
                    fix=f"{_AS_BEFORE} Build it again to add them, or give --allow-no-gpu.",
                )
            warn(f"{payload.name} carries no checks, so none was run. Build it again to add them.")
            return f"{payload.output}; checks not run"
        return f"{payload.output}; {self._keep_receipt(payload, receipt)}"

    def _audited_payload(self, facts: dict[str, Any]) -> Payload:
        if not self._audited or self._audited[0] != facts:
            plan, host = self._plan, str(self._login.host)
            payload = plan.payload(_output_for(facts["engine"], plan.outputs))
            knowledge = plan.workspace.knowledge
            audit_for_host(payload, host, facts, knowledge)
            if facts["no_gpu"] and not self._request.allow_no_gpu:
                raise _no_gpu(facts["no_gpu"], "Nothing was sent.")
            self._audited = (facts, payload)
        return self._audited[1]

    def _keep_receipt(self, payload: Payload, document: Any) -> str:
        text = as_text(document)
        try:
            receipt = BoardReceipt.model_validate_json(text)
        except ValidationError:
            receipt = None
        if not receipt or not payload.is_shown_by(receipt):
            raise FailedError(
                f"The host's answer is not a receipt for this {payload.output}.",
                fix="See that nobody else is changing the board, and deploy again.",
            )
        host = re.sub(r"[^\w.-]+", "_", str(self._login.host))
        name = f"{host}-{payload.output}-{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}.json"
        path = self._plan.receipts / name
        write_whole(path, text)
        self.receipt = path
        out.print(f"The receipt is {path}")
        run = receipt.run()
        if is_good_enough(document, allow_no_gpu=self._request.allow_no_gpu):
            return run.summary if run.status == "passed" else "GPU checks not run"
        if is_good_enough(document, allow_no_gpu=True):
            reasons = (line.detail for line in receipt.results if line.name == "gpu")
            raise _no_gpu(next(reasons, "no GPU answered"), _AS_BEFORE)
        raise FailedError(
            printable(f"The {payload.output} {run.summary}: {listed(receipt.failures, 5)}."),
            fix=f"{_AS_BEFORE} The receipt has each check's output.",
        )


def _no_gpu(reason: str, outcome: str) -> MachineError:
    return MachineError(
        printable(f"The GPU checks cannot run on the host: {reason}."),
        fix=f"{outcome} Check the host's GPU and driver, or give --allow-no-gpu.",
    )


def _output_for(engine: dict[str, Any], outputs: Sequence[DeployedOutput]) -> DeployedOutput:
    if "image" in outputs and not engine["problem"]:
        return "image"
    if "image" not in outputs or ("bundle" in outputs and not engine["installed"]):
        return "bundle"
    # An engine that is only stopped is no reason to start a second copy of the services.
    instead = "give --as bundle" if "bundle" in outputs else "deploy a build with a `bundle` output"
    raise MachineError(
        printable(f"The host cannot load the image. {engine['problem']}"),
        fix=printable(f"On the board: {engine['fix']} Or {instead}."),
    )


def _pause(cut: TransientError, seconds: float) -> None:
    err.print(f"{cut.what} Connecting again in {seconds:.0f} seconds.")
    time.sleep(seconds)
