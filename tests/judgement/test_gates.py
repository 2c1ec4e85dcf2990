"""A gate judges all that the board will run, and its verdict lapses with what it rested on."""

import gzip
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
import yaml
from support import packing, scanners
from support.releases import Maker

from cubake.files.tree import File
from cubake.layers.assembly import assemble
from cubake.layers.record import BuiltLayer

FILE = Path("reviews/mine/sign-off.yaml")
LEGAL = ("--by", "Legal", "--reason", "We have a contract.")
SECURITY = ("--by", "Security", "--reason", "We looked.")
APPROVE = ("--accept", "*", *LEGAL, "--approve")
FORBID = "components: {forbidden: [plain]}"


def wheel(name, version="1", license="MIT"):
    metadata = f"License-Expression: {license}\n"
    return packing.distribution(name, version, {f"{name}/LICENSE": "Text."}, metadata=metadata)


@pytest.fixture
def release(project, store, server):
    """A release with the wheels `plain`, which is free, and `codec`, which is so from version 3."""
    maker = Maker(project, store)
    maker.image |= {
        "layers": ["wheels", "server"],
        "outputs": ["image"],
        "services": {},
        "models": {},
    }
    project.write("recipes/server/share/licenses/server/LICENSE", "Ours.")
    wheels = [("plain", "1", "MIT"), ("codec", "3", "MIT"), ("codec", "4", "MPL-2.0")]
    wheels += [("codec", version, "LicenseRef-Proprietary") for version in "12"]
    for name, version, license in wheels:
        content = packing.zip_of(wheel(name, version, license))
        server.publish(f"{name}-{version}-py3-none-any.whl", content)
    project.write("mirrors.yaml", f"pypi: {server.url}/simple")

    def make(codec="1", **options):
        sources = [{"pypi": "plain"}, *([{"pypi": f"codec=={codec}"}] if codec else [])]
        project.recipe("wheels", f"sources: {json.dumps(sources)}")
        return maker.release(**options)

    make.maker = maker
    return make


@pytest.fixture
def publish(cubake):
    def run(folder, *options):
        to = ("--to", "hf:team/mine", "--dry-run")
        return cubake("publish", "mine", "--release", folder, *to, *options)

    return run


@pytest.fixture
def database(tmp_path, monkeypatch):
    def write(package="plain", name="db"):
        monkeypatch.setenv("PATH", scanners.folder_of("osv-scanner"), prepend=os.pathsep)
        advisory = scanners.Advisory("CVE-2099-1", package, "9")
        return "--database", scanners.write_database("osv-scanner", tmp_path / name, [advisory])

    return write


@pytest.fixture
def key(project, monkeypatch):
    monkeypatch.setenv("COSIGN_PASSWORD", "secret")
    subprocess.run(["cosign", "generate-key-pair", "--output-key-prefix", "legal"], check=True)
    return "--key", "legal.key"


def says(outcome, code, words=""):
    text = " ".join((outcome.out + outcome.err).split())
    assert (outcome.code, words in text) == (code, True), outcome


def decisions():
    points = yaml.safe_load(FILE.read_text()).get("points", ())
    return {point["component"]: (point["decision"], point["reason"]) for point in points}


def use_policy(project, text):
    project.write("policy.yaml", text)
    project.write("cubake.yaml", "review: {policy: policy.yaml}")


def test_the_policy_and_the_scan_judge_what_a_thin_release_leaves_out(
    cubake, release, publish, project, store, server, database
):
    thin = release(codec="", thin=True)
    shutil.rmtree(store.root)
    server.files.clear()
    use_policy(project, FORBID)
    says(cubake("review", thin), 1, "forbidden [MIT] plain 1")
    says(cubake("sign-off", thin, "--approve", "--by", "Legal"), 1, "1 forbidden by the policy")
    says(publish(thin), 1, "policy prohibits sending")
    use_policy(project, "components: {forbidden: []}")
    says(publish(thin), 0)
    says(cubake("review", thin, *database()), 1, "CVE-2099-1 in plain 1")
    assert "plain" in (thin / "components.csv").read_text()
    says(cubake("review", "dist", "--component", "plain<2"), 1, "in 1 of 1 product")
    says(cubake("review", "dist", "--advisory=*", *database(name="b")), 1, "CVE-2099-1 in plain 1")


def test_the_sources_of_a_thin_release_are_all_that_its_notice_offers(cubake, release):
    thin = release(codec="4", thin=True)
    assert "codec 4" in (thin / "NOTICE.md").read_text().partition("## Source code")[2]
    says(cubake("sources", thin, "-o", "kept"), 1, "missing: codec 4")


@pytest.mark.slow
def test_the_policy_judges_a_foreign_base(cubake, release, publish, project, store, monkeypatch):
    files = {f"site/{path}": content for path, content in wheel("inbase").items()}
    release.maker.base = {
        path: File.of(text.encode() if isinstance(text, str) else text)
        for path, text in files.items()
    }

    def on_foreign_base(stack, layers):
        base = BuiltLayer.model_validate(layers[0].model_dump() | {"role": "inherited"})
        return assemble(stack, [base, *layers[1:]])

    monkeypatch.setattr("support.releases.assemble", on_foreign_base)
    folder = release(codec="")
    assert len(list(folder.glob("layers/*"))) == 2
    shutil.rmtree(store.root)
    use_policy(project, "components: {forbidden: [inbase]}")
    says(cubake("review", folder), 1, "forbidden [MIT] inbase 1")
    says(publish(folder), 1, "policy prohibits sending")

    # A release that lists no such files cannot pass.
    monkeypatch.setattr("cubake.release.evidence.listings", lambda *_: {})
    folder = release(codec="")
    shutil.rmtree(store.root)
    says(cubake("review", folder), 1, "debian not seen")
    says(publish(folder), 1, "cannot be judged")


def test_a_release_that_is_not_intact_is_not_reviewed(cubake, release):
    folder = release(codec="")
    says(cubake("review", folder), 0, "Passed")
    layer = max(folder.glob("layers/*"), key=lambda path: path.stat().st_size)
    for name in ("NOTICE.md", "checks.json", "release.json", f"layers/{layer.name}"):
        copy = shutil.copytree(folder, Path("copies", name))
        (copy / name).unlink()
        if name.startswith("layers/"):
            (copy / name).write_bytes(gzip.compress(packing.tar(wheel("other"))))
        says(cubake("review", copy), 1, "not intact")
        says(cubake("review", folder, "--baseline", copy), 1, "not intact")


def test_a_rejection_stops_publish_until_somebody_lifts_it(cubake, release, publish):
    first = release()
    says(cubake("sign-off", first, "--reject", "codec", "--by", "Legal", "--reason", "Patents."), 0)
    says(publish(first), 1, "Rejected by Legal")
    says(publish(release("2")), 1, "Patents.")
    says(publish(release("3")), 0)
    says(cubake("sign-off", first, "--sign-off", "other.yaml", *APPROVE), 1, "1 rejected")
    says(cubake("sign-off", first, *APPROVE), 1, "1 rejected")
    says(cubake("sign-off", first, "--accept", "codec", *LEGAL), 0)
    says(publish(first), 0)
    assert "Legal rejected codec 1 under LicenseRef-Proprietary: Patents." in " ".join(
        FILE.read_text().split()
    )


@pytest.mark.slow
def test_an_allowed_component_can_be_rejected(cubake, release, publish, project):
    folder = release()
    says(cubake("sign-off", folder, "--reject", "codec", *LEGAL), 0)
    use_policy(project, "unlisted: allowed")
    says(publish(folder), 1, "has rejected codec 1")
    says(cubake("sign-off", folder, "--accept", "codec", "--reject", "plain", *LEGAL), 0)
    says(publish(folder), 1, "has rejected plain 1")
    says(cubake("sign-off", folder, "--reject", "cod*", *LEGAL), 2, "decided already")


def test_no_decision_is_lost_by_signing_off_another_release(cubake, release):
    full = release()
    cubake("sign-off", full, "--reject", "codec", "--by", "Legal", "--reason", "Patents.")
    says(cubake("sign-off", release(thin=True)), 0)
    assert decisions() == {"codec 1": ("reject", "Patents.")}
    says(cubake("sign-off", release(codec="")), 0)
    assert decisions() == {}
    says(cubake("sign-off", release(codec="1", version="2")), 0)
    assert decisions() == {"codec 1": ("reject", "Patents.")}


@pytest.mark.needs("cosign")
def test_each_release_keeps_its_approval_and_signature(cubake, release, publish, project, key):
    project.write("cubake.yaml", "review: {trusted_keys: [legal.pub]}")
    first, second = release("1"), release("2")
    says(cubake("sign-off", first, *APPROVE, *key), 0)
    says(cubake("sign-off", second), 0)
    says(cubake("vex", second, "CVE-2099-1", "--component", "codec", *SECURITY), 0)
    says(cubake("review", first), 0, "approved by Legal")
    says(publish(first), 0, "the signature holds")
    says(publish(second), 1, "does not accept codec 2")
    says(cubake("sign-off", second, *APPROVE, *key), 0)
    says(cubake("sign-off", first), 0, "approved by Legal")
    for folder in (first, second):
        says(publish(folder), 0, "the signature holds")


@pytest.mark.parametrize(
    "options", [pytest.param(["--require-sign-off"], marks=pytest.mark.slow), []]
)
def test_a_new_vex_statement_voids_an_approval(cubake, release, publish, options):
    folder, about = release(), ("CVE-2099-1", "--component", "plain", *SECURITY)
    says(cubake("sign-off", folder, *APPROVE), 0)
    says(publish(folder, *options), 0)
    says(cubake("vex", folder, *about, "--state", "exploitable"), 0)
    says(publish(folder, *options), 1, "The approval is void")
    says(cubake("sign-off", folder, *APPROVE), 1, "1 to decide")
    says(cubake("vex", folder, *about), 0)
    says(cubake("sign-off", folder, *APPROVE), 0)
    says(publish(folder, *options), 0)
    Path("reviews/mine/vex.cdx.json").unlink()
    says(publish(folder, *options), 1, "The VEX statements have changed")


@pytest.mark.slow
def test_the_files_that_options_named_are_part_of_an_approval(
    cubake, release, publish, project, database
):
    folder, about = release(), ("CVE-2099-1", "--component", "plain", *SECURITY)
    policy = project.write("legal.yaml", "unlisted: allowed")
    cubake("vex", folder, *about, "--vex", "theirs.json")
    options = ("--policy", policy, "--vex", "theirs.json", *database())
    says(cubake("sign-off", folder, *options, "--approve", "--by", "Legal"), 0)
    says(publish(folder, "--require-sign-off"), 0)
    policy.write_text(FORBID)
    says(publish(folder, "--require-sign-off"), 1, "not made under the project's policy")
    policy.write_text("unlisted: allowed")
    cubake("vex", folder, *about, "--vex", "theirs.json", "--state", "exploitable")
    says(publish(folder, "--require-sign-off"), 1, "The VEX statements have changed")


@pytest.mark.needs("cosign")
def test_known_open_findings_stop_an_approval(cubake, release, key, database, store):
    folder = release(codec="")
    says(cubake("review", folder, *database()), 1, "1 found")
    shutil.rmtree(store.root)
    says(cubake("sign-off", folder, "--by", "Legal", *key), 1, "CVE-2099-1")
    assert "approved" not in yaml.safe_load(FILE.read_text())
    assert not list(FILE.parent.glob("*.sigstore.json"))
    says(cubake("review", folder), 1, "1 known, 0 settled")
    assert "<span>CVE-2099-1" in Path("review.html").read_text()
    cubake("vex", folder, "CVE-2099-1", "--component", "plain", *SECURITY)
    says(cubake("sign-off", folder, "--by", "Legal", *key), 0, "1 known, 1 settled")


@pytest.mark.slow
def test_a_later_finding_voids_an_approval_until_it_is_withdrawn(
    cubake, release, publish, database
):
    folder = release()
    says(cubake("sign-off", folder, *APPROVE), 0)
    says(cubake("review", folder, *database()), 1, "is void")
    says(publish(folder, "--require-sign-off"), 1, "No VEX statement settles CVE-2099-1")
    says(cubake("review", folder, *database("other", "newer")), 0, "approved by Legal")
    says(publish(folder, "--require-sign-off"), 0)


@pytest.mark.needs("cosign")
def test_signed_means_verified(cubake, packed, project, key):
    review = ("review", packed(wheel("p", license="SSPL-1.0")), "--sign-off", "s.yaml")
    says(cubake("sign-off", *review[1:], *APPROVE, *key), 0)
    outcome = cubake(*review)
    assert (outcome.code, "signed" in outcome.out) == (0, False)
    project.write("cubake.yaml", "review: {trusted_keys: [legal.pub]}")
    says(cubake(*review), 0, "signed with legal.pub")
    subprocess.run(["cosign", "generate-key-pair", "--output-key-prefix", "other"], check=True)
    project.write("cubake.yaml", "review: {trusted_keys: [other.pub]}")
    says(cubake(*review), 1, "holds for none of the trusted keys")
    Path("cubake.yaml").unlink()
    Path("s.yaml").write_text(Path("s.yaml").read_text().replace("a contract", "no contract"))
    outcome = cubake(*review)
    assert (outcome.code, "signed" in outcome.out, "is void" in outcome.out) == (1, False, True)


# Forks after the imports, so that the commands really overlap.
AT_ONCE = """
import json, multiprocessing, sys
import cubake.commands.review
from cubake.cli import main
fork = multiprocessing.get_context("fork")
runs = [fork.Process(target=main, args=(words,)) for words in json.loads(sys.argv[1])]
for run in runs:
    run.start()
for run in runs:
    run.join()
sys.exit(any(run.exitcode for run in runs))
"""


@pytest.mark.timeout(600)
@pytest.mark.parametrize("command", ["vex", "sign-off"])
def test_six_decisions_at_once_are_all_kept(packed, store, command):
    names = [f"p{number}" for number in range(6)]
    files = [wheel(name, license="SSPL-1.0").items() for name in names]
    target = packed(dict(item for items in files for item in items))
    words = ["CVE-2099-1", "--component"] if command == "vex" else ["--reject"]
    commands = [[command, str(target), *words, name, *LEGAL] for name in names]
    subprocess.run([sys.executable, "-c", AT_ONCE, json.dumps(commands)], check=True)
    [file] = (path for path in Path("reviews").rglob("*") if path.is_file())
    assert file.read_text().count("We have a contract.") == 6


@pytest.mark.parametrize(
    ("words", "name"),
    [
        (["review"], "components.csv"),
        (["review"], "review.html"),
        (["sbom"], "NOTICE.md"),
        (["sbom"], "sbom.cdx.json"),
        (["sbom", "--format", "spdx"], "sbom.spdx.json"),
        (["sbom", "--format", "bsi"], "sbom.bsi.cdx.json"),
    ],
)
def test_only_what_cubake_wrote_is_replaced(cubake, packed, store, words, name):
    file = Path("out", name)

    def run(package):
        return cubake(*words, packed(wheel(package)), "-o", "out")

    file.parent.mkdir()
    file.write_text("name,version\nmine,1\n")
    says(run("first"), 2, "Move it away")
    assert (list(file.parent.iterdir()), file.read_text()) == ([file], "name,version\nmine,1\n")
    file.unlink()
    says(run("first"), 0)
    says(run("second"), 0)
    shutil.rmtree(store.root)
    says(run("third"), 0)
    assert "third" in file.read_text()
    file.write_text(edited := file.read_text() + "My own words.")
    says(run("fourth"), 2, "edited since")
    assert file.read_text() == edited


@pytest.fixture
def old(project, store, server):
    """Unpacks what cubake 0.1.0 wrote: both kinds of release of one build, and their wheels.

    The full one was scanned, has a VEX statement, and is approved and signed with legal.pub's key.
    """
    with tarfile.open(Path(__file__).with_name("written-by-0.1.0.tar.xz")) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            Path(member.name).parent.mkdir(parents=True, exist_ok=True)
            Path(member.name).write_bytes(archive.extractfile(member).read())
    for file in Path("wheels").iterdir():
        server.publish(file.name, file.read_bytes())
    project.write("mirrors.yaml", f"pypi: {server.url}/simple")
    project.write("boards/here.yaml", "extends: hopper\ncpu: {arch: x86_64}")
    project.image("mine", [], board="here")
    project.write("cubake.yaml", "review: {trusted_keys: [legal.pub]}")


@pytest.mark.needs("cosign")
def test_what_the_first_version_wrote_opens_whole(cubake, old, publish, database):
    says(cubake("review", "full", *database()), 0, "1 found, 1 settled by VEX")
    says(publish("full"), 0, "the signature holds")
    says(cubake("verify", "thin"), 0, "It is thin")
    says(cubake("review", "thin", *database(name="again")), 0, "1 found, 1 settled by VEX")
    says(cubake("sign-off", "thin"), 0)
    assert decisions() == {"codec 1": ("accept", "We have a contract.")}
    says(publish("full"), 0, "the signature holds")
    cubake("vex", "full", "CVE-2099-2", "--component", "codec", *SECURITY)
    assert "We never call it." in Path("reviews/mine/vex.cdx.json").read_text()
    says(publish("full"), 1, "The VEX statements have changed")
