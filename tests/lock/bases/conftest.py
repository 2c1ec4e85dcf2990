"""Foreign bases of a few files, which lie in the store, so that no engine pulls them."""

import json

import pytest
from support import packing
from support.apt_repository import AptServer
from support.debian_archive import Signer
from support.packing import Link

from cubake.lock import DebianLock, ImageLock, read_lock
from cubake.sources import oci

UBUNTU = {
    "lib": Link("usr/lib"),
    "usr/lib/aarch64-linux-gnu/libc.so.6": "GNU C Library stable release version 2.39.",
    "usr/lib/os-release": 'NAME="Ubuntu"\nVERSION_ID="24.04"\nID=ubuntu\nID_LIKE=debian\n',
    "etc/os-release": Link("../usr/lib/os-release"),
}


class OnBase:
    def __init__(self, cubake, project, store, server):
        self.cubake, self.project, self.store = cubake, project, store
        project.write("mirrors.yaml", f"pypi: {server.url}/simple")

    def base(self, *layers, **config):
        """The first layer is laid over a few of Ubuntu's files."""
        first, *rest = layers or [{}]
        content = packing.tar(packing.saved_image(UBUNTU | first, *rest, **config))
        archive, digest = self.project.root.parent / "base.tar", packing.sha256(content)
        archive.write_bytes(content)
        oci.from_archive(archive, digest, "linux/arm64", self.store)
        self.reference = f"registry.example/base:1@sha256:{digest}"

    def lock(self, *flags, **keys):
        image = {"board": "thor", "base": {"image": self.reference}} | keys
        lines = (f"{key}: {json.dumps(value)}\n" for key, value in image.items())
        self.project.write("images/mine/image.yaml", "".join(lines))
        return self.cubake("lock", "mine", *flags)

    def locked(self, *flags, **keys):
        outcome = self.lock(*flags, **keys)
        assert outcome.code == 0, outcome.err
        return read_lock(ImageLock, self.project.root / "images/mine/lock.yaml")

    def debs(self, **keys):
        path = self.project.root / "images/debian.lock.yaml"
        path.unlink(missing_ok=True)
        self.locked(**keys)
        return {package.name: package for package in read_lock(DebianLock, path).files}


@pytest.fixture
def image(cubake, project, store, server):
    return OnBase(cubake, project, store, server)


@pytest.fixture(scope="session")
def signer(tmp_path_factory):
    signer = Signer(tmp_path_factory.mktemp("gpg"))
    yield signer
    signer.stop()


@pytest.fixture
def ports(server, signer):
    return AptServer(server, signer, "ubuntu", "noble")
