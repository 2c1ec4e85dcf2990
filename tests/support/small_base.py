"""Builds images on a foreign base of a few files, which takes a second or two."""

import json
import platform
import tarfile
from contextlib import closing

from support import packing

from cubake import engine
from cubake.layers.record import BuiltImage
from cubake.spec.reading.model import DEBIAN_ARCH

BASE = """
    kind: base
    image: {reference: "localhost/small:1", python: "3.12", glibc: "2.39", site_packages: site}
    """


class SmallImage:
    def __init__(self, cubake, project, store, name):
        self.cubake, self.project, self.store, self.name = cubake, project, store, name
        self.archive = project.root.parent / "base.tar"
        project.write("boards/here.yaml", f"extends: hopper\ncpu: {{arch: {platform.machine()}}}")
        project.recipe("small", BASE)
        self.base({"etc/passwd": "root:x:0:0::/root:/bin/sh\n"})

    def base(self, *layers):
        saved = packing.saved_image(*layers, architecture=DEBIAN_ARCH[platform.machine()])
        self.archive.write_bytes(packing.tar(saved))

    def build(self, **keys):
        if keys:
            image = {"board": "here", "base": "small"} | keys
            self.project.write(f"images/{self.name}/image.yaml", json.dumps(image))
        return self.cubake("build", self.name, "--source", f"small={self.archive}")

    def built(self, **keys):
        result = self.build(**keys)
        assert result.code == 0, result.out + result.err
        return result

    def members(self, layer="files"):
        layers = BuiltImage.load(self.store, self.name).layers
        blob = [one for one in layers if one.recipe in (layer, f"{self.name}-{layer}")][-1].sha256
        with tarfile.open(self.store.blob(blob)) as archive:
            return {member.name: member for member in archive}

    def files(self, folder="app", layer="files"):
        return {
            name.removeprefix(f"{folder}/")
            for name, member in self.members(layer).items()
            if name.startswith(f"{folder}/") and not member.isdir()
        }

    def remove(self):
        with closing(engine.connect()) as client:
            for image in client.images.list(filters={"label": f"io.cubake.image={self.name}"}):
                image.remove(force=True)
