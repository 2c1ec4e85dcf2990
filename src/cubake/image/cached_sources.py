"""Fetches the sources of layers that came from a shared cache, because a release ships them."""

from cubake.errors import FailedError
from cubake.image.identity import ProjectBuild, locked_steps
from cubake.lock.requirements import indexes_of
from cubake.sources.fetch import Fetcher
from cubake.spec.catalog import Catalog
from cubake.spec.mirrors import Mirrors
from cubake.store import Store


def fetch_cached_sources(catalog: Catalog, build: ProjectBuild, store: Store) -> None:
    lacking = {
        layer.recipe: layer.made_from
        for layer in build.built.layers
        if layer.from_cache and not all(map(store.has, layer.made_from.values()))
    }
    if not lacking:
        return
    mirrors = Mirrors.load(catalog.project)
    fetcher = Fetcher(store, mirrors, indexes=indexes_of(build.stack, mirrors))
    for step in locked_steps(catalog, build.stack, store, build.built.locks):
        if step.name in lacking:
            fetcher.fetch(step.source_downloads)
            if {name: tar.name for name, tar in step.made_from().items()} != lacking[step.name]:
                raise FailedError(
                    f"The cache's entry for {step.name} names another source than the lock does.",
                    fix=f"Check the cache with `cubake build {build.built.name} --verify-cache`.",
                )
