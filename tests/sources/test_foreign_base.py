"""A base for several CPUs, pulled by a real engine from a real registry.

Point DOCKER_HOST at an engine with the containerd image store to test that store.
"""

import gzip
import hashlib
import json
import re
import uuid
from contextlib import closing, suppress

import pytest
from docker.errors import NotFound
from support.project import tar_of
from support.real_bases import upload, upload_document
from support.registry import running_registry

from cubake import engine
from cubake.errors import MachineError
from cubake.sources import oci
from cubake.spec.mirrors import Mirrors

pytestmark = [pytest.mark.docker, pytest.mark.needs("docker-registry")]


def sha256(content):
    return hashlib.sha256(content).hexdigest()


@pytest.fixture
def base(tmp_path):
    """The locked base, and its one layer for each CPU."""
    layers = {cpu: tar_of({cpu: uuid.uuid4().bytes}) for cpu in ("amd64", "arm64")}
    with running_registry(tmp_path) as registry:
        repository, manifests = f"http://{registry}/v2/base", []
        for cpu, layer in layers.items():
            platform = {"os": "linux", "architecture": cpu}
            rootfs = {"type": "layers", "diff_ids": [f"sha256:{sha256(layer)}"]}
            config = json.dumps(platform | {"config": {}, "rootfs": rootfs}).encode()
            manifest = upload_document(
                repository,
                "manifest",
                config=upload(repository, "config.v1+json", config),
                layers=[upload(repository, "layer.v1.tar+gzip", gzip.compress(layer))],
            )
            manifests.append(manifest | {"platform": platform})
        digest = upload_document(repository, "index", manifests=manifests)["digest"]
        locked = oci.resolve(f"{registry}/base:1@{digest}", Mirrors())
        yield locked, layers
        with closing(engine.connect()) as client, suppress(NotFound):
            client.images.remove(oci.by_digest(locked, Mirrors()))


def assert_pulled(base, store, cpu):
    locked, layers = base
    image = oci.pulled(locked, f"linux/{cpu}", store, Mirrors(), offline=False)
    assert [store.blob(layer).read_bytes() for layer in image.layers] == [layers[cpu]]


@pytest.mark.parametrize("cpu", ["arm64", "amd64"])
def test_the_boards_cpu_is_read(base, store, cpu):
    assert_pulled(base, store, cpu)


def test_a_base_that_the_engine_holds_for_another_cpu(base, store):
    assert_pulled(base, store, "amd64")
    with closing(engine.connect()) as client:
        if not engine.uses_containerd_store(client):
            with pytest.raises(MachineError, match="another CPU") as refusal:
                assert_pulled(base, store, "arm64")
            client.images.remove(re.search(r"`docker rmi (\S+)`", refusal.value.fix)[1])
    assert_pulled(base, store, "arm64")
