"""Runs the steps of `deploy` in order."""

from cubake.command_results import DeployResult
from cubake.commands.release import verify
from cubake.deploy.host import deploy_to_each
from cubake.deploy.plan import DeployPlan, DeployRequest
from cubake.judgement.gate import require_allowed
from cubake.workspace import Workspace


def deploy(workspace: Workspace, name: str, request: DeployRequest) -> DeployResult:
    logins = request.logins(name)
    if request.release:
        verify(request.release, request.key)
    plan = DeployPlan(workspace, name, request)
    require_allowed(workspace, name, request.release)
    return deploy_to_each(plan, logins)
