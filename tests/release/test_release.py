import json
import shutil
import subprocess
from contextlib import closing

import pytest

from cubake import engine
from cubake.onboard.manifest import problems_in
from cubake.release import folder as folders


def test_a_release_has_its_evidence_and_plain_checksums(maker, project, cubake):
    project.write("notes/读我.md", "hello")
    maker.image |= {"outputs": ["image", "bundle"], "extra_files": ["notes"]}
    folder = maker.release("1.2")
    assert folder.parent == project.root / "dist/mine"
    assert folder.name.startswith("1.2-")
    subprocess.run(
        ["sha256sum", "--strict", "--quiet", "-c", "SHA256SUMS.txt"], cwd=folder, check=True
    )
    assert {path.name for path in folder.iterdir()} >= {
        *("sbom.image.cdx.json", "sbom.bundle.cdx.json", "NOTICE.md", "review.html"),
        *("components.csv", "audit.json", "checks.json", "lock.yaml", "debian.lock.yaml"),
    }
    assert (folder / "extra/notes/读我.md").read_text() == "hello"
    assert "unsigned" in cubake("verify", folder).out
    assert json.loads(cubake("release", "--json").out)["folder"] == str(folder)


def test_releasing_again_changes_nothing_and_any_change_is_a_new_version(maker, cubake):
    folder = maker.release()
    times = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
    assert maker.release() == folder
    assert {path: path.stat().st_mtime_ns for path in folder.rglob("*")} == times
    maker.image["services"]["chat"]["arguments"] = ["--more"]
    assert maker.release() != folder
    taken = cubake("release", "mine", "-o", folder)
    assert (taken.code, problems_in(folder)) == (2, [])


def test_a_failure_leaves_no_folder(maker, cubake, project, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    maker.build()
    monkeypatch.setattr(folders.shutil, "copyfile", full_disk)
    assert cubake("release", "mine").code == 3
    assert list((project.root / "dist/mine").iterdir()) == []


def test_it_refuses_without_good_evidence_for_these_bytes(maker, cubake, project):
    maker.build("1", status="failed")
    assert "server/a failed" in cubake("release", "mine").err
    maker.build("1")
    maker.build("2", status=None)
    assert "no check results" in cubake("release", "mine").err
    with (project.root / "recipes/server.yaml").open("a") as recipe:
        recipe.write("claims: {gpu_code: [bin/server]}\n")
    maker.build("3")
    result = cubake("release", "mine")
    assert (result.code, "audit of the bundle failed" in result.err) == (1, True)
    assert not (project.root / "dist").exists()


def test_it_refuses_options_that_were_changed_after_the_build(maker, cubake, project):
    with (project.root / "recipes/server.yaml").open("a") as recipe:
        recipe.write(
            "options: {gpu: {type: flag, default: true}, more: {type: list, default: [a]}}"
        )
    maker.release()
    image = maker.image | {
        "version": "1",
        "layers": [{"recipe": "server", "options": {"gpu": "no"}}],
    }
    project.write("images/mine/image.yaml", json.dumps(image))
    result = cubake("release", "mine")
    assert (result.code, "server: manifest.options.gpu" in result.err) == (2, True)


def test_verify_names_each_file(maker, cubake):
    folder = maker.release()
    (folder / "NOTICE.md").unlink()
    (folder / "checks.json").write_text("{}")
    (folder / "layers/more").write_text("")
    (folder / "receipts").mkdir()
    (folder / "receipts/a.json").write_text("{}")
    result = cubake("verify", folder)
    assert result.code == 1
    assert set(result.out.splitlines()) == {
        "missing: NOTICE.md",
        "changed: checks.json",
        "extra: layers/more",
    }
    assert json.loads(cubake("verify", folder, "--json").out)["problems"] == result.out.splitlines()


@pytest.mark.needs("cosign")
def test_a_signature_holds_for_its_key_and_its_bytes_alone(maker, cubake, monkeypatch):
    monkeypatch.setenv("COSIGN_PASSWORD", "secret")
    for name in ("ours", "theirs"):
        subprocess.run(["cosign", "generate-key-pair", "--output-key-prefix", name], check=True)
    folder, other = maker.release("1"), maker.release("2", key="ours.key")
    assert "unsigned" in cubake("verify", folder, "--key", "ours.pub").err
    assert maker.release("1", key="ours.key") == folder
    assert "signature holds" in cubake("verify", folder, "--key", "ours.pub").out
    assert cubake("verify", folder, "--key", "theirs.pub").code == 1
    shutil.copy(other / "release.json.sigstore.json", folder)
    names = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    sums = subprocess.check_output(
        ["sha256sum", *sorted(set(map(str, names)) - {"SHA256SUMS.txt"})], cwd=folder
    )
    (folder / "SHA256SUMS.txt").write_bytes(sums)
    assert "does not hold" in cubake("verify", folder, "--key", "ours.pub").err


@pytest.mark.parametrize("outputs", [["bundle"], ["image"]])
def test_a_release_is_reviewed_from_its_bytes_alone(maker, cubake, store, project, outputs):
    maker.image |= {"outputs": outputs, "services": {}}
    folder = maker.release()
    shutil.rmtree(store.root)
    shutil.rmtree(project.root / "images")
    assert cubake("review", folder, "-o", "again").code == 0
    assert cubake("sbom", folder, "-o", "again").code == 0
    assert (project.root / "again/components.csv").read_bytes() == (
        folder / "components.csv"
    ).read_bytes()
    sbom = (folder / f"sbom.{outputs[0]}.cdx.json").read_bytes()
    assert (project.root / "again/sbom.cdx.json").read_bytes() == sbom
    assert json.loads(cubake("audit", folder, "--json").out)["board"] == "here"


@pytest.mark.docker
def test_the_documented_line_loads_the_image(maker):
    maker.image["outputs"] = ["image", "bundle"]
    folder = maker.release()
    line = "tar -c manifest.json config.json layers | docker load"
    subprocess.run(line, shell=True, cwd=folder, check=True, timeout=100)
    with closing(engine.connect()) as client:
        layers = client.images.get("cubake/mine").attrs["RootFS"]["Layers"]
        client.images.remove("cubake/mine")
    assert layers == json.loads((folder / "config.json").read_text())["rootfs"]["diff_ids"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"after": ["vision"]}, "wait for each other"),
        ({"after": ["visoin"]}, "Did you mean 'vision'?"),
        ({"model": "other.gguf"}, "not under `models`"),
        ({"mmproj": "m.gguf"}, "takes no mmproj"),
        ({"recipe": "debian"}, "has `serve`"),
    ],
)
def test_a_fault_in_a_service_is_named(maker, cubake, change, words):
    maker.image["services"]["chat"] |= change
    maker.build()
    result = cubake("release", "mine")
    assert (result.code, words in result.err) == (2, True)
