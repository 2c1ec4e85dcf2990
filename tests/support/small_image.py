"""Images on a base of a few files, which build in a second."""

import hashlib
import json
import platform
import re
import shutil
import subprocess
import tarfile
from contextlib import closing, suppress
from pathlib import Path

import pytest
from docker.errors import NotFound
from support.project import tar_of

from cubake import engine
from cubake.files.tree import File, write_tar
from cubake.layers.record import BuiltImage
from cubake.spec.reading.model import DEBIAN_ARCH

BASE = "{reference: 'example.org/a:1', python: '3.12', glibc: '2.39', site_packages: site}"


class Small:
    name, tag = "test-start", "cubake/test-start"

    def __init__(self, project, cubake, store):
        self.project, self.cubake, self.store = project, cubake, store
        self.archive = project.root.with_name("base.tar")
        project.recipe("small", f"kind: base\nimage: {BASE}")
        self.base()

    def base(self, *programs, arch=None, layers=1, env=(), files=None):
        """`programs` are this machine's. The board `here` gets the base's CPU."""
        arch = arch or platform.machine()
        board = {"extends": "hopper", "compute_capability": "9.9", "docker_run": []}
        self.project.write("boards/here.yaml", json.dumps(board | {"cpu": {"arch": arch}}))
        files = {path: File.of(text.encode()) for path, text in (files or {"first": ""}).items()}
        for program in map(shutil.which, programs):
            libraries = re.findall(r"(/\S+) \(0x", subprocess.getoutput(f"ldd {program}"))
            files |= {path[1:]: File.at(Path(path)) for path in (program, *libraries)}
        write_tar(files, self.archive)
        tars = {"0.tar": self.archive.read_bytes()}
        tars |= {f"{number}.tar": tar_of({str(number): b""}) for number in range(1, layers)}
        ids = [f"sha256:{hashlib.sha256(tar).hexdigest()}" for tar in tars.values()]
        config = {"os": "linux", "architecture": DEBIAN_ARCH[arch], "config": {"Env": list(env)}}
        config["rootfs"] = {"type": "layers", "diff_ids": ids}
        index = [{"Config": "config.json", "Layers": list(tars)}]
        texts = {"config.json": json.dumps(config), "manifest.json": json.dumps(index)}
        self.archive.write_bytes(tar_of(tars | {name: texts[name].encode() for name in texts}))

    def write(self, name=name, **keys):
        image = ({} if "extends" in keys else {"board": "here", "base": "small"}) | keys
        self.project.write(f"images/{name}/image.yaml", json.dumps(image))

    def build(self, *flags, code=0, **keys):
        self.write(**keys)
        result = self.cubake("build", self.name, "--source", f"small={self.archive}", *flags)
        assert result.code == code, result.out + result.err
        return result

    @property
    def built(self):
        return BuiltImage.load(self.store, self.name)

    def layer(self, name):
        layers = self.built.layers
        return next(one.sha256 for one in layers if one.recipe in (name, f"{self.name}-{name}"))

    def members(self, layer):
        with tarfile.open(self.store.blob(self.layer(layer))) as archive:
            return {member.name: member for member in archive}

    def text(self, path, layer):
        with tarfile.open(self.store.blob(self.layer(layer))) as archive:
            return archive.extractfile(path).read().decode()

    @property
    def env(self):
        return dict(entry.split("=", 1) for entry in json.loads(self.built.config)["config"]["Env"])


@pytest.fixture
def small(project, cubake, store):
    yield Small(project, cubake, store)
    with closing(engine.connect()) as client:
        for image in client.images.list(filters={"label": f"io.cubake.image={Small.name}"}):
            with suppress(NotFound):
                image.remove(force=True)
        for volume in client.volumes.list(filters={"name": f"cubake_{Small.name}-"}):
            volume.remove(force=True)
