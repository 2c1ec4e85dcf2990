"""The card's commands, run as they are written."""

import json
import platform
import shlex
import shutil
import subprocess
import sys

import pytest
import yaml
from markdown_it import MarkdownIt
from support.project import wheel_of

from cubake.checks.results import CheckResult, CheckResults
from cubake.onboard.basics import Refusal
from cubake.onboard.install.preflight import check_board
from cubake.onboard.manifest import read_manifest

MARKDOWN = MarkdownIt("commonmark").enable("table")


def published_card(cubake, hub):
    result = cubake("publish", "mine", "--to", f"{hub.kind}:me/mine", "--public")
    assert result.code == 0, result.out + result.err
    return hub.content("me/mine", "README.md").decode()


def commands(card):
    """Those of the English half, which must be the Chinese half's too."""
    english, chinese = (
        [token.content for token in MARKDOWN.parse(half) if token.type == "fence"]
        for half in card.split("\n## 中文\n")
    )
    assert english == chinese
    return english


def run(script, folder):
    folder.mkdir(exist_ok=True)
    done = subprocess.run(
        ["sh", "-ec", script], cwd=folder, capture_output=True, text=True, timeout=100
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.docker
@pytest.mark.needs("cosign")
def test_the_commands_download_verify_and_load(maker, project, cubake, hub, tmp_path, monkeypatch):
    project.write("notes/读 我's $(file) #1.md", "hello")
    maker.image["extra_files"] = ["notes"]
    monkeypatch.setenv("COSIGN_PASSWORD", "")
    run("cosign generate-key-pair", project.root)
    folder = maker.release(key="cosign.key")
    _, download, *then, docker_run = commands(published_card(cubake, hub))
    there = tmp_path / "mine" / folder.name
    run(download, tmp_path)
    assert cubake("verify", there).code == 0
    shutil.copy("cosign.pub", there)
    assert "Loaded image: cubake/mine" in run("".join(then), there)
    run("docker rmi cubake/mine", there)
    flags = project.catalog.board("here").docker_run
    assert shlex.split(docker_run) == ["docker", "run", "--rm", *flags, "-it", "cubake/mine"]


def test_the_commands_pull_and_install_a_bundle(
    maker, project, cubake, hubs, tmp_path, monkeypatch
):
    marker = project.write("marker", "")
    facts = {"cpu": {"arch": platform.machine()}, "recognise": [{"file": str(marker)}]}
    project.write(
        "boards/here.yaml", json.dumps({"extends": "hopper", **facts}, ensure_ascii=False)
    )
    maker.image["outputs"] = ["bundle"]
    folder = maker.release()
    pull, _, install = commands(published_card(cubake, hubs["hf"]))
    shutil.rmtree(folder)
    assert cubake(*shlex.split(pull)[1:]).code == 0
    # Neither root nor /data is the test's to use.
    script = install.replace("sudo ", "").replace("/data/cubake", str(tmp_path / "home"))
    run(script.replace(" install ", " install --no-systemd ").splitlines()[0], folder)
    assert (tmp_path / "home/current").is_dir()


def test_the_command_installs_a_wheel_with_cudnn(maker, project, cubake, hub, server, tmp_path):
    name, content = wheel_of("tiny", "1.0")
    project.write(f"recipes/steady/share/wheels/{name}", "").write_bytes(content)
    maker.image["outputs"] = ["wheel"]
    maker.release()
    server.publish(*wheel_of("nvidia_cudnn_cu13", "9.0"))
    server.files["/simple/nvidia-cudnn-cu13/"] = server.files["/simple/nvidia_cudnn_cu13/"]
    pip = f"{shlex.quote(sys.executable)} -m pip --isolated"
    where = (
        f"--no-cache-dir --disable-pip-version-check --target site --index-url {server.url}/simple"
    )
    line = commands(published_card(cubake, hub))[-1]
    run(f'pip() {{ {pip} "$@" {where}; }}\n{line}', tmp_path)
    assert {"tiny", "nvidia_cudnn_cu13"} <= {path.name for path in (tmp_path / "site").iterdir()}


def test_it_says_what_was_not_run_and_keeps_text_as_text(maker, cubake, store, hubs):
    markup = "<script>x</script> [a](b) **c** {{ 7 * 7 }} | `d`"
    about = {"en": f"{markup}\n\n# Title\n\n---\n\n```sh\nrm x\n```\n\n1. one", "zh": "你好"}
    maker.image |= {"description": markup, "publish": {"about": about, "credits": [markup]}}
    built = maker.build()
    result = CheckResult(
        recipe="server", name="launch", gpu=True, status="not run", detail="No GPU"
    )
    CheckResults(image="mine", digest=built.digest, emulated=True, results=(result,)).save(store)
    assert cubake("release", "mine").code == 0
    _, front, body = published_card(cubake, hubs["hf"]).split("---\n", 2)
    facts = yaml.safe_load(front)
    assert (facts["license"], "here" in facts["tags"]) == ("other", True)
    assert facts["license_link"].endswith("/NOTICE.md")
    page = MARKDOWN.render(body)
    assert page.count("&lt;script&gt;x&lt;/script&gt; [a](b) **c** {{ 7 * 7 }} | `d`") == 5
    for text in (
        "<p># Title",
        "<p>---",
        "<p>1. one",
        "not run</strong>: No GPU",
        "未运行",
        "QEMU",
        "你好",
    ):
        assert text in page
    assert not [block for block in commands(body) if "rm x" in block]


def test_a_release_for_two_boards_names_both_and_serves_the_second(maker, project, cubake, hubs):
    marker = project.write("marker", "")
    for name, capability, file in (("first", "9.8", "/absent"), ("second", "9.9", str(marker))):
        facts = {"extends": "here", "compute_capability": capability, "recognise": [{"file": file}]}
        facts["docker_run"] = [f"--device=/dev/nv-{name}"]
        project.write(f"boards/{name}.yaml", json.dumps(facts, ensure_ascii=False))
    del maker.image["board"]
    maker.image |= {"boards": ["first", "second"], "outputs": ["image", "bundle"]}
    folder = maker.release()
    audits = json.loads((folder / "audit.json").read_text())
    assert list(audits) == ["image", "image@second", "bundle", "bundle@second"]
    reports = json.loads(cubake("audit", folder, "--json").out)
    assert [report["board"] for report in reports] == ["first", "second"]
    runs = [text for text in commands(published_card(cubake, hubs["hf"])) if "docker run" in text]
    assert [text.split()[3] for text in runs] == [
        "--device=/dev/nv-first",
        "--device=/dev/nv-second",
    ]
    pulled = cubake("pull", "hf:me/mine", "--board", "second", "--no-load", "-o", "pulled")
    assert (pulled.code, "--any-board" in pulled.out) == (0, False), pulled.err

    manifest = read_manifest(project.root / "pulled")
    check_board(manifest, any_board=False)
    marker.unlink()
    with pytest.raises(Refusal, match=r"is not a .* or a "):
        check_board(manifest, any_board=False)
