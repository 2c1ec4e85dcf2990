"""Fetches the sources of layers that came from a shared cache, because a release ships them."""

from cubake.errors import FailedError
from cubake.image.identity import ProjectBuild, locked_steps
from cubake.lock.requirements import indexes_of
from cubake.sources.fetch import Fetcher
from cubake.workspace import Workspace


def fetch_cached_sources(workspace: Workspace, build: ProjectBuild) -> None:
    lacking = {
        layer.recipe: layer.made_from
        for layer in build.built.layers
        if layer.from_cache and not all(map(workspace.store.has, layer.made_from.values()))
    }
    if not lacking:
        return
    fetcher = Fetcher(workspace, indexes=indexes_of(build.stack, workspace.mirrors))
    for step in locked_steps(workspace, build.stack, build.built.locks):
        if step.name in lacking:
            fetcher.fetch(step.source_downloads)
            if {name: tar.name for name, tar in step.made_from().items()} != lacking[step.name]:
                raise FailedError(
                    f"The cache's entry for {step.name} names another source than the lock does.",
                    fix=f"Check the cache with `cubake build {build.built.name} --verify-cache`.",
                )
