import json
import re
import shutil
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import pytest
import yaml
from docker.errors import ImageNotFound

from cubake import engine
from cubake.checks.results import CheckResults
from cubake.files.tree import File
from cubake.image.build import ImageBuild
from cubake.image.identity import locked_steps, origin_of
from cubake.layers.assembly import assemble
from cubake.layers.record import BuiltImage
from cubake.spec.catalog import shipped_root
from cubake.store import sha256_of
from cubake.workspace import Workspace


@pytest.fixture
def client():
    with closing(engine.connect()) as client:
        yield client
        with suppress(ImageNotFound):
            client.images.remove("cubake/mine", force=True)


def make_runnable(maker, project):
    """A base of three of this machine's programs, and a check that they can run."""
    programs = [shutil.which(name) for name in ("sleep", "timeout", "cat")]
    libraries = re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", *programs], text=True))
    maker.base = {path[1:]: File.at(Path(path)) for path in (*programs, *libraries)}
    debian = yaml.load((shipped_root() / "recipes/debian.yaml").read_text(), yaml.BaseLoader)
    project.write("recipes/debian.yaml", json.dumps(debian | {"checks": []}))
    check = "{name: reads, run: [cat, /opt/cubake/share/version], expect: ^7$}"
    project.recipe("steady", f"sources: [{{path: steady}}]\nchecks: [{check}]")


@pytest.mark.docker
def test_a_pulled_image_passes_its_checks(maker, project, cubake, on_board, anywhere, client):
    make_runnable(maker, project)
    folder = maker.release("7")
    assert cubake("publish", "mine", "--to", anywhere).code == 0
    shutil.rmtree(folder)
    assert engine.inspect_image(client, "cubake/mine") is None
    with on_board() as store:
        result = cubake("pull", anywhere, "--board", "here")
        assert (result.code, "docker run --rm" in result.out) == (0, True), result.err
        assert engine.inspect_image(client, "cubake/mine")
        assert BuiltImage.load(store, "mine").config == BuiltImage.load(maker.store, "mine").config
        assert "1 passed, 0 failed" in cubake("check", "mine").out
    assert cubake("verify", folder).code == 0


def test_it_takes_the_newest_for_the_board_that_it_runs_on(
    maker, project, cubake, hubs, monkeypatch, tmp_path
):
    monkeypatch.setattr("cubake.publish.download.ROOT", tmp_path)
    project.write("boards/later.yaml", "extends: here\nrecognise: [{file: /etc/later}]")
    project.write("boards/other.yaml", "extends: here\nrecognise: [{file: /etc/other}]")
    maker.image["outputs"], folders = ["bundle"], []
    for version, board in (("9", "here"), ("10", "here"), ("11", "other")):
        maker.image["board"] = board
        folders.append(maker.release(version))
        cubake("publish", "mine", "--to", "hf:me/mine")
    cubake("publish", "mine", "--to", "hf:me/mine", "--release", folders[0])
    assert "--board" in cubake("pull", "hf:me/mine").err
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/later").touch()
    result = cubake("pull", "hf:me/mine")
    assert f"Pulled mine {folders[1].name}" in result.out
    assert "board.pyz' install --home" in result.out
    assert folders[0].name in cubake("pull", "hf:me/mine", "--version", folders[0].name).out


def test_another_boards_release_is_refused_before_the_download(
    maker, cubake, project, on_board, hubs
):
    (project.root / "recipes/steady/bin").mkdir()
    shutil.copy(shutil.which("true"), project.root / "recipes/steady/bin")
    maker.image["outputs"] = ["bundle"]
    maker.release()
    cubake("publish", "mine", "--to", "hf:me/mine")
    arch = project.catalog.board("here").cpu.arch
    foreign = next(one.name for one in project.catalog.boards() if one.cpu.arch != arch)
    hubs["hf"].served.clear()
    with on_board():
        result = cubake("pull", "hf:me/mine", "--board", foreign, "--no-load")
    assert (result.code, f"runs on {foreign}" in result.err, len(hubs["hf"].served)) == (1, True, 1)
    card = hubs["hf"].content("me/mine", "README.md").decode()
    assert ("| here |" in card, f"| {foreign} |" in card) == (True, False)


def test_a_download_resumes(maker, cubake, pull, hub, to):
    largest = max(maker.release().glob("layers/*"), key=lambda path: path.stat().st_size)
    sha256, size = sha256_of(largest), largest.stat().st_size
    cubake("publish", "mine", "--to", to)
    # The index, the manifest and the sums come first, then the rest in the order of their names.
    folder = largest.parents[1]
    names = json.loads((folder / "release.json").read_text())["files"]
    place = 3 + list(names).index(f"layers/{largest.name}")
    hub.served.clear()
    hub.fault = lambda *_: "drop after" if len(hub.served) == place else None
    assert (pull(to, "-o", "here").code, Path("here").exists()) == (3, False)
    assert pull(to, "-o", "here").code == 0
    assert [count for name, count in hub.served if name == sha256] == [size // 2, size - size // 2]


def test_a_changed_file_is_discarded(maker, cubake, pull, hub, to):
    folder = maker.release()
    cubake("publish", "mine", "--to", to)
    hub.edit("me/mine", f"mine/{folder.name}/board.pyz", b"something else")
    result = pull(to, "-o", "here")
    assert (result.code, "board.pyz has the sha256" in result.err) == (1, True)
    assert not Path("here").exists()


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        (lambda one: one["files"].update({"../../x": one["files"]["NOTICE.md"]}), 2, "damaged"),
        (lambda one: one["files"].update({"/tmp/x": one["files"]["NOTICE.md"]}), 2, "damaged"),
        (lambda one: one.update(version="../.."), 2, "damaged"),
        (lambda one: one["files"].pop("release.json"), 2, "damaged"),
        (lambda one: one["files"].update({"board.pyz": one["files"]["NOTICE.md"]}), 1, "disagree"),
    ],
)
def test_a_bad_index_is_refused(maker, cubake, pull, hubs, change, code, words):
    maker.release()
    cubake("publish", "mine", "--to", "hf:me/mine")
    index = json.loads(hubs["hf"].content("me/mine", "cubake-index.json"))
    change(index["releases"][0])
    hubs["hf"].edit("me/mine", "cubake-index.json", json.dumps(index).encode())
    result = pull("hf:me/mine", "-o", "here")
    assert (result.code, words in result.err, Path("here").exists()) == (code, True, False)


def test_an_absent_repository_is_bad_input(project, pull, anywhere):
    result = pull(anywhere)
    assert (result.code, "private" in result.err) == (2, True)


@pytest.mark.needs("cosign")
def test_a_key_is_checked_before_the_layers_come(maker, cubake, pull, hubs, monkeypatch):
    monkeypatch.setenv("COSIGN_PASSWORD", "secret")
    for name in ("ours", "theirs"):
        command = ["cosign", "generate-key-pair", "--output-key-prefix", name]
        subprocess.run(command, check=True, timeout=60)
    maker.release("1")
    cubake("publish", "mine", "--to", "hf:me/mine")
    assert "unsigned" in pull("hf:me/mine", "--key", "ours.pub").err
    maker.release("2", key="ours.key")
    cubake("publish", "mine", "--to", "hf:me/mine")
    assert "does not hold" in pull("hf:me/mine", "--key", "theirs.pub", "-o", "here").err
    assert not {sha256 for sha256, _ in hubs["hf"].served} & hubs["hf"].large
    assert "signature holds" in pull("hf:me/mine", "--key", "ours.pub", "-o", "here").out


def release_on_foreign_base(maker, cubake, registry):
    """Returns the sha256 of the base's one layer."""
    project, store, layers = maker.project, maker.store, maker.image["layers"]
    maker.image["layers"] = []
    maker.release()
    assert cubake("publish", "mine", "--to", f"oci:{registry}/me/base").code == 0
    maker.image["layers"] = layers
    ours = maker.build()
    image = f"{{reference: '{registry}/me/base:latest', python: '3.12', glibc: '2.39'"
    project.recipe("foreign", f"kind: base\nimage: {image}, site_packages: site}}")
    project.write("images/mine/image.yaml", json.dumps(maker.image | {"base": "foreign"}))
    build = ImageBuild(Workspace(project.catalog, store), "mine")
    locks = build.locker.current()
    base = ours.layers[0].model_copy(update={"recipe": "foreign", "role": "inherited"})
    built = assemble(build.stack, [base, *ours.layers[1:]])
    steps = locked_steps(Workspace(project.catalog, store), build.stack)
    origin = origin_of(Workspace(project.catalog, store), build.stack, steps)
    built.model_copy(update={"locks": locks.as_files(), "origin": origin}).save(store)
    CheckResults(image="mine", digest=built.digest, emulated=False, results=()).save(store)
    assert cubake("release", "mine").code == 0
    return base.sha256


@pytest.mark.docker
def test_a_foreign_base_comes_from_its_registry_and_never_goes_to_a_hub(
    maker, project, cubake, on_board, hubs, registry, client
):
    base = release_on_foreign_base(maker, cubake, registry)
    whole = f"{registry}/me/whole"
    assert cubake("publish", "mine", "--to", "hf:me/mine", "--to", f"oci:{whole}").code == 0
    assert not [path for path in hubs["hf"].repositories["me/mine"].files if base in path]
    with on_board():
        result = cubake("pull", "hf:me/mine", "--board", "here", "-o", "here")
    assert (result.code, f"Pulling {registry}/me/base" in result.err) == (0, True), result.err
    layers = client.images.get("cubake/mine").attrs["RootFS"]["Layers"]
    assert (layers[0], len(layers)) == (f"sha256:{base}", 3)
    assert client.images.pull(whole).attrs["RootFS"]["Layers"] == layers
    client.images.remove(whole)


def test_an_executable_extra_file_is_executable_again(maker, cubake, project, pull, to):
    project.write("tools/start.sh", "#!/bin/sh").chmod(0o755)
    project.write("tools/notes", "")
    maker.image["extra_files"] = ["tools"]
    maker.release()
    assert cubake("publish", "mine", "--to", to).code == 0
    assert pull(to, "-o", "here").code == 0
    modes = {path.name: path.stat().st_mode & 0o100 for path in project.root.glob("here/extra/*/*")}
    assert modes == {"start.sh": 0o100, "notes": 0}
