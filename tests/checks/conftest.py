"""An image for this machine's CPU that builds in a second: a few of its programs, and one layer."""

import hashlib
import json
import platform
import re
import shutil
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import pytest
from docker.errors import NotFound
from support.project import tar_of
from support.releases import stand_in_driver

from cubake import engine
from cubake.files.tree import File, write_tar
from cubake.layers.record import BuiltImage
from cubake.spec.reading.model import DEBIAN_ARCH

BASE = "{reference: 'example.org/a:1', python: '3.12', glibc: '2.39', site_packages: site}"


@pytest.fixture(scope="session")
def base_archive(tmp_path_factory):
    folder, files = tmp_path_factory.mktemp("base"), {"tmp/.keep": File.of(b"")}
    for program in map(shutil.which, ("sh", "cat", "sleep", "timeout")):
        libraries = re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", program], text=True))
        files |= {path[1:]: File.at(Path(path)) for path in (program, *libraries)}
    write_tar(files, folder / "layer.tar")
    layer = (folder / "layer.tar").read_bytes()
    rootfs = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}
    config = {"os": "linux", "architecture": DEBIAN_ARCH[platform.machine()], "rootfs": rootfs}
    index = [{"Config": "config.json", "Layers": ["layer.tar"]}]
    texts = {
        "config.json": json.dumps(config).encode(),
        "manifest.json": json.dumps(index).encode(),
    }
    (folder / "base.tar").write_bytes(tar_of(texts | {"layer.tar": layer}))
    return folder / "base.tar"


class Tiny:
    name, tag = "test-tiny", "cubake/test-tiny"

    def __init__(self, project, cubake, store, base, monkeypatch):
        self.project, self.cubake, self.store = project, cubake, store
        self.base, self.monkeypatch = base, monkeypatch
        project.recipe("tiny", f"kind: base\nimage: {BASE}")
        project.write("app/says", "hello")
        # No real GPU has these compute capabilities.
        self.board("here", "9.9")
        self.board("there", "9.8")

    def board(self, name, capability, **more):
        facts = {"extends": "hopper", "compute_capability": capability, "docker_run": []}
        facts |= {"description": f"The board {name}", "cpu": {"arch": platform.machine()}}
        self.project.write(f"boards/{name}.yaml", json.dumps(facts | more))

    def build(self, recipe=None, code=0, **image):
        recipe = {"sources": [{"path": "app", "to": "share/app"}], **(recipe or {})}
        self.project.recipe("app", "\n".join(f"{key}: {json.dumps(recipe[key])}" for key in recipe))
        image |= {"base": "tiny", "layers": ["app"]} | (
            {} if "boards" in image else {"board": "here"}
        )
        self.project.write(f"images/{self.name}/image.yaml", json.dumps(image))
        self.result = self.cubake("build", self.name, "--source", f"tiny={self.base}")
        assert self.result.code == code, self.result.out + self.result.err
        return None if code else BuiltImage.load(self.store, self.name)

    def leave(self):
        """From here on, commands run in an empty folder with an empty cache."""
        folder = self.project.root.with_name("empty")
        folder.mkdir()
        self.monkeypatch.chdir(folder)
        self.monkeypatch.setenv("CUBAKE_CACHE", str(folder.with_name("empty cache")))
        return folder


@pytest.fixture
def tiny(project, cubake, store, base_archive, monkeypatch):
    yield Tiny(project, cubake, store, base_archive, monkeypatch)
    with closing(engine.connect()) as client:
        for image in client.images.list(filters={"label": f"io.cubake.image={Tiny.name}"}):
            with suppress(NotFound):
                image.remove(force=True)


@pytest.fixture
def gpu(make, tmp_path, monkeypatch):
    """Gives this machine, though not its containers, a stand-in driver and nvidia-smi."""

    def plug_in(capability):
        driver = stand_in_driver(make, 13000, capability.split("."))
        (tmp_path / "libcuda.so.1").write_bytes(driver)
        answer = f"case $1 in *driver*) echo 580.1;; *) echo {capability};; esac"
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{answer}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
        monkeypatch.setenv("PATH", str(tmp_path), prepend=":")

    return plug_in
