import json
import subprocess
import sys

import pytest
from support.hub_server import TOKEN

from cubake.store import sha256_of


def files_of(folder):
    files = filter(lambda path: path.is_file(), folder.rglob("*"))
    return {f"mine/{folder.name}/{path.relative_to(folder)}": sha256_of(path) for path in files}


def test_one_commit_and_a_tag_in_a_private_repository(maker, cubake, hub, to):
    folder = maker.release()
    result = cubake("publish", "mine", "--to", to)
    assert (result.code, "published" in result.out) == (0, True), result.err
    repository = hub.repositories["me/mine"]
    held = {path: sha256 for path, (sha256, _) in repository.files.items()}
    assert held.items() >= files_of(folder).items()
    assert set(held) - set(files_of(folder)) == {"README.md", "cubake-index.json"}
    assert (hub.steps.count("commit"), repository.tags) == (1, {f"mine-{folder.name}": 1})
    assert (repository.private, repository.license in ("", "other")) == (True, True)
    assert b"cubake pull" in hub.content("me/mine", "README.md")


def test_again_it_sends_only_what_is_missing(maker, cubake, hub, to):
    maker.image["publish"] = {"to": [to]}
    maker.release()
    assert cubake("publish", "mine", "--public").code == 0
    repository = hub.repositories["me/mine"]
    assert not repository.private
    hub.steps.clear()
    assert "unchanged" in cubake("publish", "mine").out
    assert set(hub.steps) <= {"refs", "listing", "download"}
    repository.tags.clear()
    assert "published" in cubake("publish", "mine").out
    assert set(hub.steps) - {"refs", "listing", "download"} == {"tag"}


def test_a_new_version_moves_the_changed_layer_alone(maker, cubake, pull, hub, to):
    old = maker.release("1")
    assert (cubake("publish", "mine", "--to", to).code, pull(to, "-o", "a").code) == (0, 0)
    new = maker.release("2")
    hub.received.clear()
    hub.served.clear()
    assert (cubake("publish", "mine", "--to", to).code, pull(to, "-o", "b").code) == (0, 0)
    before, after = ({*map(sha256_of, one.glob("layers/*"))} for one in (old, new))
    assert (len(after), len(after - before)) == (3, 1)
    assert set(hub.received) & after == after - before
    assert {sha256 for sha256, _ in hub.served} & after == after - before
    assert cubake("verify", "b").code == 0


def test_other_bytes_under_a_published_version_are_refused(maker, cubake, hub, to):
    folder = maker.release()
    cubake("publish", "mine", "--to", to)
    path = f"mine/{folder.name}/NOTICE.md"
    hub.edit("me/mine", path, hub.content("me/mine", path).swapcase())
    result = cubake("publish", "mine", "--to", to)
    assert (result.code, f"{path} differs" in result.err) == (1, True)
    assert hub.steps.count("commit") == 1


@pytest.mark.parametrize("ending", [".tar.gz", "checks.json"])
def test_a_wrong_hash_from_the_hub_fails(maker, cubake, hub, to, ending):
    maker.release()
    hub.reported = lambda path, digest: digest[::-1] if path.endswith(ending) else digest
    result = cubake("publish", "mine", "--to", to)
    assert (result.code, "wrong hash" in result.err) == (1, True)
    assert not hub.repositories["me/mine"].tags


def test_somebodys_readme_stays(maker, cubake, hub, to):
    maker.release("1")
    cubake("publish", "mine", "--to", to)
    theirs = hub.content("me/mine", "README.md") + b"\nMy own note.\n"
    hub.edit("me/mine", "README.md", theirs)
    for version in "23":
        folder = maker.release(version)
        assert "CUBAKE.md" in cubake("publish", "mine", "--to", to).err
        assert hub.content("me/mine", "README.md") == theirs
        assert f"### mine {folder.name}".encode() in hub.content("me/mine", "CUBAKE.md")


def test_one_failed_destination_leaves_the_others(maker, cubake, hubs):
    maker.release()
    hubs["hf"].fault = lambda step, _: 413 if step == "upload" else None
    result = cubake("publish", "mine", "--to", "hf:me/mine", "--to", "modelscope:me/mine")
    summary = [line.split()[:2] for line in result.out.splitlines()[-2:]]
    assert summary == [["failed", "hf:me/mine"], ["published", "modelscope:me/mine"]]
    assert (result.code, "413" in result.err) == (3, True)


def test_a_script_reads_what_was_sent_and_pulled(maker, cubake, hubs, pull):
    folder = maker.release()
    hubs["modelscope"].fault = lambda step, _: 413 if step == "upload" else None
    words = ["publish", "mine", "--to", "hf:me/mine", "--to", "modelscope:me/mine", "--json"]
    result = cubake(*words)
    sent = json.loads(result.out)
    assert [one["state"] for one in sent["destinations"]] == ["published", "failed"]
    assert (sent["exit_code"], "%|" in result.err) == (3, False)
    pulled = json.loads(pull("hf:me/mine", "-o", "a", "--json").out)
    assert (pulled["version"], pulled["folder"][-2:]) == (folder.name, "/a")


def test_a_dry_run_needs_no_token_and_a_real_one_does(maker, cubake, hub, to, monkeypatch):
    folder = maker.release()
    for name in ("HF_TOKEN", "MODELSCOPE_API_TOKEN"):
        monkeypatch.delenv(name)
    result = cubake("publish", "mine", "--to", to, "--dry-run")
    assert (result.code, "No prohibition found" in result.out) == (0, True)
    assert all(path in result.out for path in files_of(folder))
    result = cubake("publish", "mine", "--to", to)
    assert (result.code, "no token" in result.err, hub.steps) == (3, True, [])


@pytest.mark.parametrize("folder", ["recipes/steady/lib", "notes"])
def test_a_prohibition_stops_it(maker, cubake, project, hubs, folder):
    project.write("notes/a", "")
    (project.root / folder).mkdir(exist_ok=True)
    library = project.root / folder / "libcublas.so.13"
    subprocess.run(["gcc", "-shared", "-nostdlib", "-xc", "/dev/null", "-o", library], check=True)
    maker.image["extra_files"] = ["notes"]
    maker.image["waivers"] = [{"rule": "no-gpu-code", "reason": "A test", "expires": "2999-01-01"}]
    maker.release()
    result = cubake("publish", "mine", "--to", "hf:me/mine")
    assert (result.code, "prohibited [license-" in result.out, hubs["hf"].steps) == (1, True, [])
    assert "--require-sign-off" in result.err


def test_only_an_intact_release_of_the_last_build_goes(maker, cubake, hubs):
    folder = maker.release("1")
    maker.build("2")
    assert "of the last build" in cubake("publish", "mine", "--to", "hf:me/mine").err
    (folder / "checks.json").write_text("{}")
    result = cubake("publish", "mine", "--to", "hf:me/mine", "--release", folder)
    assert (result.code, "changed: checks.json" in result.out, hubs["hf"].steps) == (1, True, [])


@pytest.mark.parametrize("name", ["hf:me", "s3:a/b", "oci:host/a:tag", "oci:--x/y", "hf:../a"])
def test_a_bad_destination_is_named(cubake, project, name):
    result = cubake("publish", "thor", "--to", name)
    assert (result.code, "is not a repository" in result.err) == (2, True)


@pytest.mark.parametrize("token", [TOKEN, f"{TOKEN}\nmore"], ids=["echoed", "badly pasted"])
def test_no_token_is_printed_or_kept(maker, project, store, hubs, monkeypatch, token):
    maker.release()
    for hub in hubs.values():
        hub.fault = lambda step, _: 403 if step == "commit" else None
    noisy = {"HF_DEBUG": "1", "MODELSCOPE_LOG_LEVEL": "DEBUG"}
    for name, value in (noisy | {"HF_TOKEN": token, "MODELSCOPE_API_TOKEN": token}).items():
        monkeypatch.setenv(name, value)
    words = ["publish", "mine", "--to", "hf:me/mine", "--to", "modelscope:me/mine", "--debug"]
    done = subprocess.run([sys.executable, "-m", "cubake", *words], capture_output=True, timeout=90)
    assert b"Traceback" in done.stderr and b"[token]" in done.stderr
    kept = [path for top in (project.root, store.root) for path in top.rglob("*") if path.is_file()]
    for text in (done.stdout, done.stderr, *(path.read_bytes() for path in kept)):
        assert TOKEN.encode() not in text


def test_help_imports_no_sdk():
    code = "import sys, cubake.cli; cubake.cli.make_app(); print(list(sys.modules))"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True, timeout=60)
    names = set(json.loads(modules.replace("'", '"')))
    assert "cubake.cli.release" in names
    assert not names & {"huggingface_hub", "modelscope_hub"}
