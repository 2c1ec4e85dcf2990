"""Represents a third-party ("foreign") base image as a component of the bill."""

from cubake.sbom.bill import SbomComponent
from cubake.spec.manifest import Input


def image_source(component: SbomComponent) -> Input | None:
    sources = component.manifest.sources if component.manifest else ()
    return next((source for source in sources if source.kind == "image"), None)


def link_to_base(components: list[SbomComponent]) -> str:
    """Make every inherited component a dependency of the base image's component.

    Return the base image as NAME@sha256:DIGEST, or "" if there is no foreign base.
    """
    for base in components:
        if image := image_source(base):
            base.depends_on += [
                component
                for component in components
                if component.inherited and component is not base
            ]
            return f"{image.name}@sha256:{image.sha256}"
    return ""
