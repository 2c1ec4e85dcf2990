import csv
import json
import re
import shutil
import subprocess
from pathlib import Path

import jsonschema
import pytest
import yaml
from support import packing
from support.releases import Maker

from cubake.spec.schemas import schemas
from cubake.store import sha256_of

FILE = Path("reviews/mine/sign-off.yaml")
LEGAL = ("--by", "Legal", "--reason", "We have a contract.")
PUBLISH = ("publish", "mine", "--to", "hf:team/mine", "--dry-run")


def wheel(name, version, license):
    metadata = f"License-Expression: {license}\n"
    return packing.distribution(name, version, {f"{name}/LICENSE": "Text."}, metadata=metadata)


@pytest.fixture
def release(project, store, server):
    """A release whose one layer has three wheels, of which `store` comes in two versions."""
    maker = Maker(project, store)
    maker.image |= {"layers": ["wheels"], "outputs": ["image"], "services": {}, "models": {}}
    wheels = [("plain", "1", "MIT"), ("codec", "1", "LicenseRef-Proprietary")]
    for name, version, license in [*wheels, ("store", "1", "SSPL-1.0"), ("store", "2", "SSPL-1.0")]:
        content = packing.zip_of(wheel(name, version, license))
        server.publish(f"{name}-{version}-py3-none-any.whl", content)
    project.write("mirrors.yaml", f"pypi: {server.url}/simple")

    def make(store_version="1"):
        names = ("plain", "codec", f"store=={store_version}")
        project.recipe("wheels", f"sources: {json.dumps([{'pypi': name} for name in names])}")
        return maker.release()

    make.maker = maker
    return make


@pytest.fixture
def keys(project, monkeypatch):
    monkeypatch.setenv("COSIGN_PASSWORD", "secret")
    for name in ("legal", "other"):
        subprocess.run(["cosign", "generate-key-pair", "--output-key-prefix", name], check=True)
    return project.root


def points(file=FILE):
    return {point["component"]: point for point in yaml.safe_load(file.read_text())["points"]}


@pytest.mark.needs("cosign")
def test_a_reviewers_walk_from_release_folders_alone(
    cubake, release, keys, project, store, tmp_path, monkeypatch
):
    desk = tmp_path / "desk"
    for name, version in (("first", "1"), ("second", "2")):
        shutil.copytree(release(version), desk / name)
    shutil.rmtree(store.root)
    monkeypatch.chdir(desk)
    Path("policy.yaml").write_text("licenses: {allowed: [MIT], forbidden: ['AGPL-*']}")
    policy, sign = ("--policy", "policy.yaml"), ("--by", "Legal", "--key", keys / "legal.key")

    outcome = cubake("review", "first", *policy)
    assert (outcome.code, "Not passed: 2 to decide" in outcome.out) == (1, True), outcome
    assert cubake("sign-off", "first", *policy, "--accept", "codec", *LEGAL).code == 0
    assert cubake("sign-off", "first", *policy, *sign).code == 1
    by_hand = "decision: accept\n  by: Counsel\n  reason: Not offered as a service."
    FILE.write_text(FILE.read_text().replace("decision: open\n  by: ''\n  reason: ''", by_hand))
    assert cubake("sign-off", "first", *policy, *sign).code == 0
    jsonschema.validate(yaml.safe_load(FILE.read_text()), schemas()["sign-off"])
    assert sha256_of(desk / "first/release.json") in FILE.read_text()
    outcome = cubake("review", "first", *policy)
    assert (outcome.code, "approved by Legal" in outcome.out) == (0, True)
    assert "Accepted by Counsel: Not offered as a service." in Path("review.html").read_text()

    outcome = cubake("review", "second", *policy, "--baseline", "first")
    assert (outcome.code, "made for other digests" in outcome.out) == (1, True)
    assert re.findall(r"^[-+~] (\w+)|^needs-decision \S+ (\w+)", outcome.out, re.M) == [
        ("", "store"),
        ("store", ""),
    ]
    with Path("components.csv").open(encoding="utf-8-sig") as file:
        assert [row["name"] for row in csv.DictReader(file)] == ["store"]
    assert "codec" not in Path("review.html").read_text()

    assert "earlier sign-off is kept" in cubake("sign-off", "second", *policy).out
    assert {name: point["decision"] for name, point in points().items()} == {
        "codec 1": "accept",
        "store 2": "open",
    }
    assert points()["store 2"]["before"].startswith("Counsel accepted store 1")
    assert "approved" not in yaml.safe_load(FILE.read_text())


@pytest.mark.needs("cosign")
def test_publish_requires_a_sign_off(cubake, release, keys, project):
    def refusal(*options):
        outcome = cubake(*PUBLISH, *options)
        assert outcome.code == 1, outcome
        return outcome.err

    folder = release()
    assert "these need a decision: codec 1 and store 1" in cubake(*PUBLISH).err
    assert "there is none" in refusal("--require-sign-off")
    project.write("cubake.yaml", "review: {trusted_keys: [legal.pub]}")
    cubake("sign-off", folder, "--accept", "codec", *LEGAL)
    assert "does not accept store 1" in refusal()
    cubake("sign-off", folder, "--accept", "*", *LEGAL)
    assert "Nobody has approved" in refusal()
    cubake("sign-off", folder, "--approve", "--by", "Legal")
    assert "unsigned" in refusal()
    cubake("sign-off", folder, "--by", "Legal", "--key", "legal.key")
    assert "holds for none" in refusal("--sign-off-key", "other.pub")
    outcome = cubake(*PUBLISH)
    assert (outcome.code, "Signed off by Legal" in outcome.out) == (0, True)

    signed = FILE.read_text()
    FILE.write_text(signed.replace("a contract", "no contract"))
    assert "changed since it got its signature" in refusal()
    FILE.write_text(signed)
    project.write("p.yaml", "licenses: {forbidden: [SSPL-1.0]}")
    project.write("cubake.yaml", "review: {require_sign_off: true, policy: p.yaml}")
    assert "not made under the project's policy" in refusal()
    release("2")
    assert "whose digests are not those" in refusal()
    project.write("cubake.yaml", "review: {policy: p.yaml}")
    assert "policy prohibits sending" in refusal()


def test_a_releases_extra_files_are_reviewed_and_its_folder_stays_intact(
    cubake, release, project, make
):
    packing.folder(project.root, {"tools/helper": make.program()})
    release.maker.image["extra_files"] = ["tools"]
    folder = release()
    cubake("sign-off", folder)
    assert "tools/helper" in points()
    assert cubake("review", folder, "-o", folder).code == 2
    (folder / "extra/tools/helper").write_text("changed")
    assert "not intact" in cubake("sign-off", folder, "--approve", "--by", "Legal").err


def test_the_provenance_names_what_was_built_and_from_what(release):
    folder = release()
    statement = json.loads((folder / "provenance.intoto.json").read_text())
    manifest = json.loads((folder / "release.json").read_text())
    assert "provenance.intoto.json" in manifest["files"]
    assert {item["name"]: item["digest"]["sha256"] for item in statement["subject"]} == {
        "cubake/mine": sha256_of(folder / "config.json"),
        **{layer["file"]: sha256_of(folder / layer["file"]) for layer in manifest["layers"]},
    }
    used = statement["predicate"]["buildDefinition"]["resolvedDependencies"]
    assert [item["uri"] for item in used] == [
        f"pkg:pypi/{name}@1" for name in ("codec", "plain", "store")
    ]
    assert all(item["digest"]["sha256"] in (folder / "lock.yaml").read_text() for item in used)


@pytest.fixture
def decided(cubake, packed):
    """Decides on some files, and gives the exit code of reviewing others with that sign-off."""

    def run(before, after, *options):
        outcome = cubake("sign-off", packed(before), "--sign-off", "s.yaml", *LEGAL, *options)
        assert outcome.code == 0, outcome
        return cubake("review", packed(after), "--sign-off", "s.yaml").code

    return run


@pytest.mark.parametrize(
    ("after", "code"),
    [
        (wheel("p", "1", "SSPL-1.0") | wheel("more", "1", "MIT"), 0),
        (wheel("p", "2", "SSPL-1.0"), 1),
        (wheel("p", "1", "BUSL-1.1"), 1),
        (wheel("p", "1", "SSPL-1.0") | {"p/LICENSE": "Other words."}, 1),
    ],
)
def test_a_decision_carries_over_only_while_nothing_changes(decided, after, code):
    assert decided(wheel("p", "1", "SSPL-1.0"), after, "--accept", "p") == code


def test_a_prohibition_is_accepted_only_by_name(decided, nvidia_wheel, application):
    files = nvidia_wheel("libcudart.so.13", "libnvJitLink.so.13") | application()
    assert decided(files, files, "--accept", "*") == 1
    assert decided(files, files, "--accept", "nvidia-demo") == 0
    assert decided(files, files, "--reject", "nvidia-demo") == 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--accept", "p", "--by", "Legal"], "needs a reason"),
        (["--approve"], "needs a name"),
        (["--accept", "pp", *LEGAL], "Did you mean 'p'"),
        (["--accept", "p", *LEGAL, "--policy", "p.yaml"], "cannot be accepted"),
    ],
)
def test_a_bad_decision_writes_nothing(cubake, packed, options, words):
    Path("p.yaml").write_text("licenses: {forbidden: [SSPL-1.0]}")
    outcome = cubake("sign-off", packed(wheel("p", "1", "SSPL-1.0")), *options)
    assert (outcome.code, words in outcome.err, Path("reviews").exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("decision: open", "decision: accept", r"s.yaml:\d+: .*needs both `by` and `reason`"),
        ("decision: open", "decision: yes", r"s.yaml:\d+: Bad value for points.decision"),
        ("format: 1", "format: 2", "s.yaml:3: Bad value for format"),
        ("points:", "<<<<<<< HEAD\npoints:", r"s.yaml:\d+: This is not valid YAML"),
    ],
)
def test_a_damaged_sign_off_is_refused_and_kept(cubake, packed, old, new, words):
    target, file = packed(wheel("p", "1", "SSPL-1.0")), Path("s.yaml")
    cubake("sign-off", target, "--sign-off", file)
    file.write_text(text := file.read_text().replace(old, new))
    for command in ("review", "sign-off"):
        outcome = cubake(command, target, "--sign-off", file)
        assert (outcome.code, file.read_text()) == (2, text)
        assert re.search(words, outcome.err), outcome.err
