"""The foreign base of an image, as a component."""

from cubake.compliance.bill import SbomComponent
from cubake.spec.manifest import Input


def image_source(component: SbomComponent) -> Input | None:
    sources = component.manifest.sources if component.manifest else ()
    return next((one for one in sources if one.kind == "image"), None)


def adopt_inherited(components: list[SbomComponent]) -> str:
    """Puts what is inherited under the base's component, and names that image by digest."""
    for base in components:
        if image := image_source(base):
            base.depends_on += [one for one in components if one.inherited and one is not base]
            return f"{image.name}@sha256:{image.sha256}"
    return ""
