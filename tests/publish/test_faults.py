"""An update of a hub, with a fault at one request and all later ones."""

import copy
import itertools
import subprocess
import sys
import traceback

import pytest
from support.hub_server import TOKEN, Refused

from cubake.errors import CubakeError
from cubake.publish.candidate import ReleaseCandidate
from cubake.publish.repositories import Publication, open_repository
from cubake.workspace import Workspace

FAULTS = [401, 413, 429, 500, "drop", "drop after", "kill"]


class Update:
    def __init__(self, maker, hub, to, *, first):
        self.maker, self.hub, self.to = maker, hub, to
        if not first:
            self.prepare("1")
            self.publish()
        self.prepare("2")
        self.start = copy.deepcopy((hub.repositories, hub.large))
        self.rewind()
        self.old = self.shown()
        self.publish()
        self.steps, self.new = list(hub.steps), self.shown()

    def prepare(self, version):
        folder, catalog = self.maker.release(version), self.maker.project.catalog
        entry = ReleaseCandidate(
            folder, catalog.image("mine"), Workspace(catalog, self.maker.store)
        ).entry()
        self.parcel = Publication(folder, entry, catalog, public=False)

    def publish(self):
        open_repository(self.to, self.maker.store).publish(self.parcel)

    def rewind(self):
        self.hub.reset()
        self.hub.repositories, self.hub.large = copy.deepcopy(self.start)

    def shown(self):
        """A new repository, with nothing of ours in it, shows nothing."""
        repository = self.hub.repositories.get("me/mine")
        return dict(repository.files) if repository and len(repository.commits) > 1 else {}

    def survives(self, fault, number):
        hub = self.hub
        self.rewind()
        if fault == "kill":
            self.killed_at(number)
        else:
            hub.fault = lambda _, now: fault if now >= number else None
            with pytest.raises(CubakeError) as failure:
                self.publish()
            assert TOKEN not in "".join(traceback.format_exception(failure.value))
        assert self.shown() in (self.old, self.new), (fault, number)
        hub.fault = lambda *_: None
        # Within the failed run, the SDK rightly repeated an upload that was never answered.
        stored, hub.received = set(hub.large), []
        self.publish()
        assert self.shown() == self.new
        assert self.parcel.entry.tag in hub.repositories["me/mine"].tags
        assert stored.isdisjoint(hub.received), "A stored file was sent again."
        assert len(hub.received) == len(set(hub.received)), "A file was sent twice."

    def killed_at(self, number):
        command = [sys.executable, "-m", "cubake", "publish", "mine", "--to", self.to]
        self.hub.fault = lambda _, now: (lambda: child.kill()) if now == number else None
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
            try:
                assert child.wait(60) == -9
            finally:
                child.kill()


def test_a_fault_at_a_step_that_writes(maker, hub, to):
    update = Update(maker, hub, to, first=False)
    for step, fault in itertools.product(["upload", "commit", "tag"], [401, 500, "drop after"]):
        update.survives(fault, update.steps.index(step))
    update.survives("kill", update.steps.index("commit"))


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("first", [False, True], ids=["update", "new repository"])
def test_each_fault_at_each_request(maker, hub, to, first):
    update = Update(maker, hub, to, first=first)
    for fault, number in itertools.product(FAULTS, range(len(update.steps))):
        update.survives(fault, number)


@pytest.mark.parametrize("fault", [429, "drop after"])
def test_a_passing_fault_is_outlasted(maker, cubake, hub, to, fault):
    maker.release()
    hub.fault = lambda step, _: fault if step == "commit" and step not in hub.steps else None
    result = cubake("publish", "mine", "--to", to)
    assert (result.code, "Trying again" in result.err, "published" in result.out) == (0, True, True)
    assert len(hub.repositories["me/mine"].commits) == 2


@pytest.mark.parametrize(
    ("message", "code", "retried"),
    [
        ("busy", 10030000001, True),
        (f"Could not update refs for {TOKEN}", None, True),
        ("The path is invalid", None, False),
    ],
)
def test_modelscopes_400_is_retried_where_its_sdk_would(
    maker, cubake, hubs, monkeypatch, message, code, retried
):
    hub = hubs["modelscope"]
    commit = hub.commit

    def refuse_once(request, name):
        if hub.steps.count("commit") == 1:
            raise Refused(400, message, code=code)
        return commit(request, name)

    monkeypatch.setattr(hub, "commit", refuse_once)
    maker.release()
    result = cubake("publish", "mine", "--to", "modelscope:me/mine")
    assert (result.code, hub.steps.count("commit")) == ((0, 2) if retried else (3, 1))
    assert TOKEN not in result.err


def test_a_commit_by_somebody_else_is_not_undone(maker, cubake, hubs):
    hub = hubs["hf"]
    maker.release()

    def theirs():
        hub.edit("me/mine", "README.md", b"Written meanwhile")

    hub.fault = lambda step, _: theirs if step == "validate" else None
    result = cubake("publish", "mine", "--to", "hf:me/mine")
    assert result.code == 0, result.err
    assert hub.content("me/mine", "README.md") == b"Written meanwhile"
