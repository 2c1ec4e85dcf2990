"""Independent steps run side by side, as far as memory allows, and stop together."""

import contextvars
import shutil
import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest
from support.layers import last_step

from cubake import process, terminal
from cubake.errors import FailedError
from cubake.files.tree import File, write_tar
from cubake.inventory.cache import stored_layer
from cubake.layers import schedule
from cubake.layers.kinds import load_stack
from cubake.layers.step import Step
from cubake.stage.compile_lanes import CompileLanes, stages_at_once
from cubake.store import is_abandoned, sha256_of

GB = 10**9
pytestmark = pytest.mark.timeout(30)


@pytest.mark.parametrize(
    ("per_job", "cores", "memory", "stages"),
    [
        ([0.5, 1], 2, 24, 2),
        ([0.5, 1, 1], 2, 24, 2),
        ([0.5, 13], 2, 24, 2),
        ([0.5, 13], 2, 16, 1),
        ([0.5, 13], 2, 8, 1),
        ([13, 13], 2, 24, 1),
        ([0.5, 1], 20, 32, 1),
        ([0.5, 1, 3], 20, 120, 3),
        ([0.5, 2, 3], 20, 128, 2),
    ],
)
def test_stages_share_the_machine_only_if_all_their_jobs_fit(per_job, cores, memory, stages):
    assert stages_at_once([size * GB for size in per_job], cores, memory * GB) == stages


@pytest.fixture
def make_all(project, store):
    """Runs functions as the steps of a build: the first unpacks, and the others compile."""
    project.recipe("part")
    project.image("mine", "[part]")
    stack = load_stack(project.catalog, "mine")

    def numbered(number, function, unpacking):
        def write(result, _):
            function()
            result.write_bytes(bytes(number))

        action = "unpack" if number < unpacking else "compile"
        return Step(stack.layers[0], action, {"number": number}, write)

    def run(functions, at_once, fetch=list, unpacking=1, **options):
        steps = [numbered(*pair, unpacking) for pair in enumerate(functions)]
        return schedule.make_layers(steps, store, at_once, fetch, scan=False, **options)

    return run


def test_compiles_run_beside_unpacking_in_folders_of_their_own(make_all, store):
    together, lanes, names = threading.Barrier(3, timeout=20), CompileLanes(), []

    def compiling():
        with lanes.lane(store) as lane:
            names.append(lane.name)
            together.wait()

    layers = make_all([together.wait, compiling, compiling], 2)
    assert ([layer.size for layer in layers], sorted(names)) == (
        [0, 1, 2],
        ["compile", "compile-1"],
    )


def test_another_run_waits_until_the_last_compile_has_ended(store):
    ours, theirs = CompileLanes(), CompileLanes()
    first, second = ours.lane(store), ours.lane(store)
    first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
    token = is_abandoned.set(lambda: True)
    with pytest.raises(InterruptedError), theirs.lane(store):
        pass
    second.__exit__(None, None, None)
    with theirs.lane(store) as lane:
        assert lane.name == "compile"
    is_abandoned.reset(token)


@pytest.mark.parametrize("failure", [FailedError("It broke."), KeyboardInterrupt()])
def test_a_failure_stops_a_running_compile_and_a_waiting_one(make_all, store, failure):
    started, ran = threading.Barrier(3, timeout=20), []

    def failing():
        started.wait()
        raise failure

    def running():
        raise FailedError(
            str(process.stream(["sh", "-c", "echo; exec sleep 60"], lambda _: started.wait()))
        )

    def waiting():
        started.wait()
        with CompileLanes().lane(store):
            ran.append("waiting")

    with CompileLanes().lane(store), pytest.raises(type(failure)) as raised:
        make_all([failing, running, waiting, lambda: ran.append("later")], 2)
    assert (raised.value, ran) == (failure, [])


def test_waiting_for_a_thread_of_this_run_blames_no_other_run(store, capsys):
    def wait():
        with store.lock("shared", "it"):
            print("got it")

    with store.lock("shared", "it"):
        (thread := threading.Thread(target=wait)).start()
        thread.join(1.5)
    thread.join()
    assert capsys.readouterr() == ("got it\n", "")


def test_a_compile_runs_while_the_wheels_are_still_downloading(make_all):
    together, order = threading.Barrier(2, timeout=20), []

    def fetch(_):
        together.wait()
        order.append("fetched")

    make_all([lambda: order.append("unpacked"), together.wait], 1, fetch)
    assert order == ["fetched", "unpacked"]


def test_two_layers_are_unpacked_at_once_and_after_the_downloads(make_all, monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    together, begun, early = threading.Barrier(2, timeout=20), threading.Event(), []

    def unpack():
        begun.set()
        together.wait()

    make_all([unpack, unpack], 1, lambda _: early.append(begun.wait(0.2)), unpacking=2)
    assert early == [False]


def test_layers_are_reported_from_the_bottom_up_while_others_are_being_made(make_all):
    stacked, second_is_made, both_are_stacked = [], threading.Event(), threading.Event()

    def on_stacked(sha256):
        stacked.append(sha256)
        if len(stacked) == 2:
            both_are_stacked.set()

    def third():
        second_is_made.set()
        assert both_are_stacked.wait(20)

    layers = make_all([lambda: second_is_made.wait(20), list, third], 1, on_stacked=on_stacked)
    assert stacked == [layer.sha256 for layer in layers]


def test_a_thread_gives_up_writing_and_scanning_a_layer_when_the_build_has_stopped(store, tmp_path):
    write_tar({"a": File.of(b"")}, tmp_path / "layer")
    sha256 = store.adopt(tmp_path / "layer")
    stopped = contextvars.copy_context()
    stopped.run(is_abandoned.set, lambda: True)
    with pytest.raises(InterruptedError):
        stopped.run(write_tar, {"a": File.of(b"")}, tmp_path / "layer")
    with pytest.raises(InterruptedError):
        stopped.run(stored_layer, store, sha256)


def test_a_new_layer_has_the_same_inventory_with_no_file_hashed_twice(project, store, monkeypatch):
    project.recipe("part", "sources: [{path: part}]")
    for name in ("share/a", "share/说明", "lib/b.py"):
        project.write(f"recipes/part/{name}", name)
    project.image("mine", "[part]")
    steps = schedule.prepare([last_step(project, store)], store)
    with monkeypatch.context() as patch:
        patch.delattr("cubake.files.archives.content.Stored.sha256")
        [layer] = schedule.make_layers(steps, store, 1, list, scan=True)
    quick = stored_layer(store, layer.sha256)
    shutil.rmtree(store.folder("inventories"))
    assert quick == stored_layer(store, layer.sha256)
    assert sum(bool(entry.sha256) for entry in quick.entries) == 4


def test_downloads_are_hashed_side_by_side_and_a_damaged_one_is_named(project, store, monkeypatch):
    project.recipe("part")
    project.image("mine", "[part]")
    layer = load_stack(project.catalog, "mine").layers[0]
    with store.scratch() as folder:
        (folder / "good").write_text("good")
        (folder / "bad").write_text("bad")
        good, bad = store.adopt(folder / "good"), store.adopt(folder / "bad", "0" * 64)
    downloads = tuple(SimpleNamespace(sha256=sha256, size=1) for sha256 in (good, bad))
    step = replace(Step(layer, "unpack", {}, print), downloads=downloads)
    together = threading.Barrier(2, timeout=10)

    def hashing(path):
        together.wait()
        return sha256_of(path)

    monkeypatch.setattr("cubake.store.sha256_of", hashing)
    with terminal.reporting_to(None) as warnings:
        assert schedule.prepare([step], store) == [step]
    assert (store.has(good), store.has(bad)) == (True, False)
    assert [bad in warning for warning in warnings] == [True]
