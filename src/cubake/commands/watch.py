"""Runs `run --watch` and `deploy --watch`, which build the image and then put it to use."""

from collections.abc import Callable
from contextlib import closing
from typing import NoReturn

from cubake.deploy.plan import DeployRequest
from cubake.errors import InputError
from cubake.image.build import ImageBuild, build_image
from cubake.image.restarting import RestartedContainer
from cubake.image.run import RunRequest, require_docker_image
from cubake.image.watching import watch
from cubake.layers import BuiltImage
from cubake.terminal import err
from cubake.text import printable
from cubake.workspace import Workspace


def watch_and_run(workspace: Workspace, name: str, request: RunRequest) -> NoReturn:
    if request.only_print:
        raise InputError(
            "--watch runs a container, and --print and --compose run nothing.",
            fix="Leave one of them out.",
        )
    if "/" in name or ":" in name:
        raise InputError(
            "--watch builds the image, so it must be one of the project's.",
            fix="Give its name as `cubake list` shows it.",
        )
    with closing(RestartedContainer(request)) as container:

        def restart(current: Workspace, built: BuiltImage) -> None:
            require_docker_image(name, built.outputs)
            container.use(current, built)

        _watch(workspace, name, restart)


def watch_and_deploy(workspace: Workspace, name: str, request: DeployRequest) -> NoReturn:
    from cubake.commands.deploy import deploy

    if request.release:
        raise InputError("--watch sends each new build, not a release.", fix="Leave out --release.")
    if request.start and request.start.follow:
        raise InputError(
            "--follow never ends, so --watch could not go on.",
            fix="Leave it out. The deploy prints the command that shows the log.",
        )
    request.logins(name)
    _watch(workspace, name, lambda current, _: deploy(current, name, request))


def _watch(
    workspace: Workspace, name: str, use: Callable[[Workspace, BuiltImage], object]
) -> NoReturn:
    sources = _last_sources(workspace, name)

    def build() -> tuple[Workspace, BuiltImage]:
        # A workspace keeps the settings that it has read.
        current = Workspace(workspace.catalog, workspace.store)
        return current, build_image(ImageBuild(current, name, sources=sources))[0]

    watch(workspace.catalog, name, build, lambda made: use(*made))


def _last_sources(workspace: Workspace, name: str) -> list[str]:
    """Without --watch the last build would be used, so its --source options still hold."""
    last = BuiltImage.read(workspace.store, name, workspace.project)
    if not (last and last.origin and last.origin.project == str(workspace.project.resolve())):
        return []
    sources = [f"{recipe}={path}" for recipe, path in last.origin.replacements.items()]
    for source in sources:
        err.print(printable(f"Building with --source {source}, as the last build did."))
    return sources
