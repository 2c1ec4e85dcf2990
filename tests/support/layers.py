"""Makes layers that are only unpacked, which needs no engine."""

import io
import tarfile

from cubake.image.build import ImageBuild
from cubake.workspace import Workspace


def last_step(project, store, sources=()):
    """Of the top layer of the image `mine`, with its downloads done."""
    build = ImageBuild(Workspace(project.catalog, store), "mine", sources=sources)
    step = build.plan("x86_64").steps[len(build.stack.layers)]
    build.fetcher.fetch(step.downloads)
    return step


def made(project, step):
    path = project.root / "layer.tar"
    step.make(path, print)
    return path.read_bytes()


def files_in(layer):
    """Each file's content and each link's target, by path under the prefix."""
    with tarfile.open(fileobj=io.BytesIO(layer)) as archive:
        return {
            info.name.removeprefix("opt/cubake/"): info.linkname or archive.extractfile(info).read()
            for info in archive
            if not info.isdir()
        }
