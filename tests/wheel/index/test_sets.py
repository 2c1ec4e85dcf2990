"""Which packages `wheel -r` builds, and what installers then take from its folder."""

import json
import re
import shutil
from functools import partial
from pathlib import Path

import pytest
from support import packing
from support.project import wheel_of
from support.wheel_sets import install, installed

from cubake import api
from cubake.sources import Platform
from cubake.wheel.index.folder import IndexFolder


def wheels():
    return sorted(
        f"{path.parent.name}/{path.name.split('-cp')[0]}" for path in Path("index").rglob("*.whl")
    )


@pytest.mark.timeout(600)
def test_no_wheel_is_taken_for_another_boards_or_torchs(sets, server, cubake, project):
    first = sets.build("kernels\ntorch==2.14.0")
    assert (first.code, sets.built) == (0, ["plain", "kernels"]), first.err
    line = re.search("On thor: (.*)", first.out)[1]
    assert line == "pip install -c index/thor/py3.13-torch2.14.0.txt plain kernels"
    assert sets.build("kernels", "--board", "gb10").code == 0
    assert sets.built == ["kernels", "plain", "kernels"]
    assert wheels() == [
        "gb10/kernels-2.0+gb10.torch2.16.0",
        "gb10/plain-1.0+gb10",
        "thor/kernels-2.0+thor.torch2.14.0",
        "thor/kernels-2.0+thor.torch2.16.0",
        "thor/plain-1.0+thor",
    ]
    assert cubake("verify", "index").out == "The index is intact, and unsigned.\n"

    # The usual index gains releases that an installer would prefer, and the folder moves.
    server.publish(*wheel_of("kernels", "3.0"))
    Path("index").rename("moved")
    for tool in ("pip", "uv"):
        assert not install(line.replace("index/", "moved/"), tool, server.url, tool=tool)
        assert Path(tool, "kernels/built-for").read_text() == "thor torch==2.14.0"
        assert {"plain-1.0+thor", "torch-2.14.0"} <= set(installed(tool))
    other_python = install(
        line.replace("index/", "moved/"), "no", server.url, python="3.12", tool="uv"
    )
    assert "cp313" in other_python

    # Without the constraints, the wheel's own metadata keeps it with its torch.
    simple = Path("moved/thor").absolute().as_uri()
    for tool in ("pip", "uv"):
        line = f"pip install --extra-index-url {simple} kernels==2.0 'torch<2.15'"
        assert not install(line, f"{tool}-simple", server.url, tool=tool)
        assert Path(f"{tool}-simple/kernels/built-for").read_text() == "thor torch==2.14.0"
    assert "No matching distribution" in install("pip install -f moved plain", "top", server.url)

    # An image takes the wheel for its own torch, and never the usual index's newer one.
    image = "board: thor\npython: {packages: [kernels, torch==2.14.0], indexes: {ours: %s}}"
    project.write("images/mine/image.yaml", image % "moved/thor")
    locked = cubake("lock", "mine")
    assert locked.code == 0, locked.err
    assert "kernels-2.0+thor.torch2.14.0-cp313" in Path("images/mine/lock.yaml").read_text()
    for folder, words in ("moved", "name the folder thor"), ("absent", "There is no absent"):
        project.write("images/mine/image.yaml", image % folder)
        refused = cubake("lock", "mine")
        assert (refused.code, "image.yaml:2" in refused.err, words in refused.err) == (
            2,
            True,
            True,
        )


def test_a_failure_stops_no_other_and_a_second_run_builds_what_is_missing(sets):
    sets.sdist("broken", "1")
    sets.broken.add("broken")
    first = sets.build("broken\nplain")
    assert (first.code, sets.built, wheels()) == (1, ["broken", "plain"], ["thor/plain-1.0+thor"])
    assert "failed  broken 1  broken does not compile." in first.out
    assert "broken" not in "".join(path.read_text() for path in Path("index").rglob("*.html"))

    sets.broken.clear()
    result = api.wheel_index(
        "set.txt", board="thor", output="index", run_import=False, env={"A": "1"}
    )
    states = [(one.name, one.state, one.wheel.exists()) for one in result.wheels]
    assert (states, result.passed) == ([("broken", "built", True), ("plain", "kept", True)], True)
    assert "linux_aarch64.whl was built with other options" in result.warnings[-1]

    next(Path("index/thor").glob("broken*.whl")).unlink()
    next(Path("index/thor").glob("plain*.cdx.json")).write_text("damaged")
    assert (sets.build("plain").code, sets.built) == (0, ["plain"])
    assert not Path("index/thor/broken/index.html").exists()
    assert "broken" not in Path("index/thor/py3.13.txt").read_text()


def test_a_wheel_that_installs_and_would_not_serve_is_built(sets, server, make, project):
    for name, target in ("elsewhere", "sm_90a"), ("fits", "sm_110"), ("closed", "sm_90a"):
        tag = "py3-none-manylinux_2_28_aarch64"
        files = packing.distribution(
            name, "1", {f"{name}/k.so": make.cuda_library(target)}, tag=tag
        )
        server.publish(f"{name}-1-{tag}.whl", packing.zip_of(files))
    for name in ("jit", "asked", "behind"):
        server.publish(*wheel_of(name, "1"))
    for name in ("elsewhere", "fits", "jit", "asked"):
        sets.sdist(name, "1")
    sets.sdist("behind", "2")
    known = {"packages": ["jit", "fits"], "gpu": True, "reason": "It is so.", "source": "A test."}
    project.write("knowledge/ours.yaml", json.dumps({"builds": [known]}))
    sets.broken.add("jit")  # The stand-in's wheel has no GPU code.
    outcome = sets.build("elsewhere\nfits\nclosed\njit\nasked\nbehind\n--no-binary asked")
    assert sets.built == ["asked", "behind", "elsewhere", "jit"], outcome.err
    assert "Building behind 2" in outcome.err
    assert "closed 1 is not built, although its wheel fails the audit" in outcome.err


def test_a_wheel_that_is_named_by_its_address_is_not_built_from_a_namesake(sets, server):
    file, content = wheel_of("plain", "1.0")
    server.files[f"/fork/{file}"] = content
    outcome = sets.build(f"plain @ {server.url}/fork/{file}\n--no-binary :all:")
    assert (outcome.code, sets.built) == (0, []), outcome.err
    assert "it is named by a wheel's address" in outcome.err


def test_a_wheel_from_a_folder_of_links_is_not_built_from_a_namesake(sets, tmp_path):
    file, content = wheel_of("plain", "1.0")
    (tmp_path / file).write_bytes(content)
    outcome = sets.build(f"--find-links {tmp_path}\nplain\n--no-binary :all:")
    assert (outcome.code, sets.built) == (0, []), outcome.err
    assert "its sdist lies elsewhere than its wheel" in outcome.err


def test_a_run_after_a_failure_takes_the_knowledge_that_was_added(sets, project):
    sets.broken.add("plain")
    assert sets.build("plain").code == 1
    entry = "packages: [plain], env: {CURE: '1'}, reason: It helps., source: Tried."
    project.write("knowledge/ours.yaml", f"builds: [{{{entry}}}]")
    assert "Known of plain: --env CURE=1" in sets.build("plain").err


def test_verify_finds_each_added_file_that_an_installer_would_read(sets, cubake, project):
    sets.build("plain")
    added = ("thor/numpy/index.html", "thor/py3.12.txt", "thor/numpy-9.tar.bz2")
    for path in added:
        project.write(f"index/{path}", "")
    outcome = cubake("verify", "index")
    assert (outcome.code, re.findall("extra: (.*)", outcome.out)) == (1, sorted(added))


def test_a_folders_wheel_follows_its_source_and_can_import_those_before_it(sets, project):
    text = "[project]\nname = 'ours'\nversion = '1'\ndependencies = ['plain']\n"
    project.write("ours/pyproject.toml", text)
    seen = []

    def look(build):
        pins = build.fetcher.index.pins
        if build.sdist.name == "ours":
            seen.extend(pins(["plain"], Platform("aarch64", "3.13", "2.39"), ()))

    sets.before_build = look
    build = partial(sets.build, "./ours", output="ours/dist/index")
    first = build()
    assert (sets.built, seen) == (["plain", "ours"], ["plain==1.0+thor"]), first.err
    assert (build().code, sets.built) == (0, [])
    [wheel] = Path("ours/dist/index/thor").glob("ours*.whl")
    before = wheel.read_bytes()
    project.write("ours/new.py", "")
    assert (build().code, sets.built, wheel.read_bytes() != before) == (0, ["ours"], True)


@pytest.mark.slow
def test_a_run_that_ends_at_any_rename_leaves_no_link_to_half_a_wheel(sets, cubake, monkeypatch):
    added, add = [], IndexFolder.add
    monkeypatch.setattr(IndexFolder, "add", lambda *given: added.append(given) or add(*given))
    assert sets.build("plain").code == 0
    [(folder, wheel, _)] = added
    source = Path(shutil.copytree("index/thor", "source"))
    shutil.rmtree("index")
    snapshots, rename = [], Path.replace

    def replace(path, target):
        snapshots.append(shutil.copytree("index", f"killed-{len(snapshots)}"))
        return rename(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace)
        add(folder, wheel, source)
    assert len(snapshots) > 10
    for snapshot in map(Path, snapshots):
        there = IndexFolder(snapshot, folder._workspace)
        texts = [path.read_text() for path in snapshot.glob("[!.]*/**/*.html")]
        if (snapshot / wheel.path).exists() or there.read().wheels or texts:
            assert there.damage_in(wheel) == []
    # The last one lacks only its checksums, and the one with no record of the wheel is built again.
    for snapshot, built in (snapshots[-1], []), (snapshots[7], ["plain"]):
        assert (sets.build("plain", output=snapshot).code, sets.built) == (0, built)
        assert cubake("verify", snapshot).code == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-r", "set.txt", "pypi:plain"], "either a SOURCE, or -r"),
        ([], "either a SOURCE, or -r"),
        (["-r", "set.txt", "--patch", "a.diff"], "--patch is for one project"),
        (["-r", "absent.txt"], "There is no such file"),
        (["-r", "set.txt", "-o", "."], "neither an index"),
        (["-r", "set.txt", "-o", "newer"], "has format 2"),
        (["-r", "set.txt", "--board", "windows"], "Linux only"),
        (["-r", "set.txt", "--python", "three"], "Write it as 3.12"),
    ],
)
def test_bad_input_writes_nothing(cubake, project, words, message):
    project.write("set.txt", "plain")
    project.write("newer/cubake-wheels.json", '{"format": 2}')
    before = set(Path().rglob("*"))
    outcome = cubake("wheel", "--board", "thor", *words)
    assert (outcome.code, message in outcome.err) == (2, True), outcome.err
    assert set(Path().rglob("*")) == before
