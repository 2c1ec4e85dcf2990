"""The engine gets layers while the build goes on, and keeps none of a build that does not end."""

import os
import subprocess
import sys
import threading
from concurrent.futures import wait
from contextlib import closing

import pytest
from docker import APIClient
from support.engines import CONTAINERD_STORE, newer_engine, running_engine
from support.small_base import SmallImage

from cubake import engine
from cubake.errors import FailedError
from cubake.image import build as image_build
from cubake.layers import early_load, loading
from cubake.store import Store

pytestmark = pytest.mark.docker

NAME, PARTS, SIZE = "test-early", ["first", "second", "third"], 300_000
KILLED_IN_THE_AUDIT = f"""
import concurrent.futures, os, sys
from cubake.cli import main
from cubake.image import build
from cubake.layers import early_load, loading

def audit(*_):
    concurrent.futures.wait(loading.under_way.copy())
    os.kill(os.getpid(), 9)

early_load.BATCH_BYTES, build.audit_built = {SIZE}, audit
main(sys.argv[1:])
"""


@pytest.fixture(scope="module")
def containerd(tmp_path_factory, shared_cache):
    if os.geteuid():
        pytest.skip("Starting an engine takes root.")
    home = tmp_path_factory.mktemp("d")
    programs = newer_engine(Store.at(shared_cache), home)
    with running_engine(home, settings=CONTAINERD_STORE, programs=programs) as (address, _):
        yield address


class Builds(SmallImage):
    def write_parts(self):
        for part in PARTS:
            self.project.recipe(part, f"sources: [{{path: {part}}}]")
            self.project.write(f"recipes/{part}/share/{part}", os.urandom(SIZE // 2).hex())

    def images(self):
        """The tags and the number of layers of each image that the engine has of this name."""
        with closing(engine.connect()) as client:
            found = client.images.list(filters={"label": f"io.cubake.image={self.name}"})
            return {one.id: (one.tags, len(one.attrs["RootFS"]["Layers"])) for one in found}


@pytest.fixture(params=["classic", pytest.param("containerd", marks=pytest.mark.slow)])
def image(request, cubake, project, store, monkeypatch):
    if request.param == "containerd":
        monkeypatch.setenv("DOCKER_HOST", request.getfixturevalue("containerd"))
    monkeypatch.setattr(early_load, "BATCH_BYTES", SIZE)
    monkeypatch.setattr(loading, "_FEW_BYTES", SIZE // 8)
    image = Builds(cubake, project, store, NAME)
    image.write_parts()
    yield image
    image.remove()


@pytest.fixture
def sent(monkeypatch):
    """For each whole archive that the engine was sent, how many of the parts it had."""
    counts, load_image = [], APIClient.load_image

    def counted(api, archive):
        def chunks():
            size = 0
            for chunk in archive:
                size += len(chunk)
                yield chunk
            counts.append(size // SIZE)

        return load_image(api, chunks())

    monkeypatch.setattr(APIClient, "load_image", counted)
    return counts


def before_the_audit(monkeypatch, function):
    audit = image_build.audit_built

    def later(*arguments):
        wait(loading.under_way.copy())
        function()
        return audit(*arguments)

    monkeypatch.setattr(image_build, "audit_built", later)


def test_each_layer_is_sent_once_and_before_the_audit(image, sent, monkeypatch):
    seen = []
    before_the_audit(monkeypatch, lambda: seen.append(sorted(image.images().values())))
    image.built(layers=PARTS)
    assert (seen, sent) == ([[([], 3), ([], 4), ([], 5)]], [1, 1, 1, 0])
    assert list(image.images().values()) == [([f"cubake/{NAME}:latest"], 7)]

    sent.clear()
    image.project.write("recipes/third/share/more", "")
    image.built()
    assert sent == [1, 0]


@pytest.mark.parametrize("failure", [FailedError("The audit failed."), KeyboardInterrupt()])
def test_a_build_that_stops_leaves_the_engine_as_it_was(image, sent, monkeypatch, failure):
    def stop():
        raise failure

    image.built(layers=[])
    before = image.images()
    before_the_audit(monkeypatch, stop)
    assert image.build(layers=PARTS).code
    assert (sum(sent), image.images()) == (3, before)


def test_a_failure_cuts_off_the_archive_that_is_being_sent(image, sent, monkeypatch):
    begun, archive_of, builds = threading.Event(), loading.archive_of, []

    def noted(*arguments):
        builds.append(early_load.EarlyLoad(*arguments))
        return builds[0]

    def slow_archive(*arguments):
        *chunks, end = archive_of(*arguments)
        yield from chunks
        begun.set()
        builds[0]._is_over.wait(30)
        yield end

    def failing_audit(*_):
        assert begun.wait(30)
        raise FailedError("The audit failed.")

    monkeypatch.setattr(image_build, "EarlyLoad", noted)
    monkeypatch.setattr(loading, "archive_of", slow_archive)
    monkeypatch.setattr(image_build, "audit_built", failing_audit)
    assert (image.build(layers=PARTS).code, sent, image.images()) == (1, [], {})


def test_any_later_build_removes_what_a_killed_one_has_left(image, cubake, project, store):
    image.built(layers=[])
    before = image.images()
    project.write(f"images/{NAME}/image.yaml", f"{{board: here, base: small, layers: {PARTS}}}")
    words = ["build", NAME, "--source", f"small={image.archive}"]
    killed = subprocess.run([sys.executable, "-c", KILLED_IN_THE_AUDIT, *words], timeout=120)
    assert (killed.returncode, len(image.images())) == (-9, 4)

    other = SmallImage(cubake, project, store, f"{NAME}-other")
    other.built(layers=[])
    other.remove()
    assert image.images() == before


def test_layers_that_were_pruned_meanwhile_are_sent_again(image, sent, monkeypatch):
    before_the_audit(monkeypatch, image.remove)
    image.built(layers=PARTS)
    assert (sent, len(image.images())) == ([1, 1, 1, 3], 1)


def test_nothing_is_sent_early_to_a_disk_with_little_room(image, sent, monkeypatch):
    monkeypatch.setattr("cubake.layers.early_load.EarlyLoad._free_at_first", 3 * SIZE)
    image.built(layers=PARTS)
    assert sent == [1, 2]


def test_a_build_with_no_image_sends_nothing(image, sent):
    image.built(layers=PARTS, outputs=["bundle"])
    assert (sent, image.images()) == ([], {})
