"""Runs the steps of `deploy` in order."""

from functools import partial

from cubake.commands import release as releasing
from cubake.deploy.host import deploy_to_each
from cubake.deploy.plan import DeployPlan, DeployRequest
from cubake.judgement.gate import require_allowed
from cubake.workspace import Workspace


def deploy(workspace: Workspace, name: str, request: DeployRequest) -> None:
    logins = request.logins(name)
    if request.release:
        releasing.verify(request.release, request.key)
        plan = DeployPlan.of_release(workspace, name, request, request.release)
    else:
        make_release = partial(releasing.release, workspace, name, run_checks=True)
        plan = DeployPlan.of_build(workspace, name, request, make_release)
    require_allowed(workspace, name, request.release)
    deploy_to_each(plan, logins)
