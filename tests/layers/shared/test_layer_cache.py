"""A small image is compiled once, pushed, and then built by machines whose stores are empty."""

import gzip
import json
import re
import shutil
import subprocess
import tarfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from support.file_server import FileServer
from support.project import Project, tar_of
from support.small_compile import PATCH, compiler_cache, write_image, write_small_project

from cubake import api
from cubake.checks.results import CheckResult, CheckResults
from cubake.image.identity import locked_steps
from cubake.layers.kinds import load_stack
from cubake.layers.record import BuiltImage
from cubake.layers.shared.places import open_place
from cubake.layers.shared.writing import CacheWriter, EntryDraft
from cubake.spec.catalog import shipped_root
from cubake.store import Store, sha256_of
from cubake.workspace import Workspace

pytestmark = [pytest.mark.docker, pytest.mark.needs("cosign"), pytest.mark.timeout(600)]


@dataclass
class FirstMachine:
    project: Path
    cache: Path
    server: FileServer
    source: str
    mount: str
    built: BuiltImage
    sbom: bytes


@pytest.fixture(scope="module")
def first(tmp_path_factory, shared_cache):
    project, server = Project(tmp_path_factory.mktemp("first")), FileServer()
    source, mount = write_small_project(project, server), uuid.uuid4().hex
    where = {"project": project.root, "cache": shared_cache}
    with compiler_cache(mount):
        api.build("mine", **where)
    api.sbom("mine", output=project.root / "sbom", **where)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COSIGN_PASSWORD", "")
        for name in ("ours", "theirs"):
            command = ["cosign", "generate-key-pair", "--output-key-prefix", name]
            subprocess.run(command, cwd=project.root, check=True, timeout=60)
        built = BuiltImage.load(Store.at(shared_cache), "mine", project.root)
        sbom = (project.root / "sbom/sbom.cdx.json").read_bytes()
        yield FirstMachine(project.root, shared_cache, server, source, mount, built, sbom)
    server.stop()


@pytest.fixture(autouse=True)
def checkout(first, project):
    shutil.copytree(first.project, project.root, dirs_exist_ok=True)
    project.write("cubake.yaml", "layer_cache: {trusted_keys: [ours.pub]}")
    first.server.requests.clear()


@pytest.fixture
def on_first(first, cubake, monkeypatch, project):
    """Runs a command with the store that has the toolchain."""

    def run(*words, mount=first.mount):
        with monkeypatch.context() as patch, compiler_cache(mount):
            patch.setenv("CUBAKE_CACHE", str(first.cache))
            return cubake(*words)

    first.built.save(Store.at(first.cache))
    return run


@pytest.fixture
def push(on_first):
    def run(place, *more):
        result = on_first("cache", "push", "mine", "--to", place, *more)
        assert result.code == 0, result.err
        return result

    return run


@pytest.fixture
def step(project, store):
    return locked_steps(Workspace(project.catalog, store), load_stack(project.catalog, "mine"))[0]


@pytest.fixture
def draft(step):
    return EntryDraft("layer", step.key, "any", step.key, "code", "1", {})


@pytest.fixture
def pusher(tmp_path):
    return Store(tmp_path / "pusher")


def add(place, pusher, draft, key=None, content=b"other"):
    """Adds an entry whose layer is not what the recipe makes."""
    tar = tar_of({"opt/cubake/share/code/sums": content})
    sha256 = pusher.derive(content.hex(), lambda path: path.write_bytes(tar))
    CacheWriter(open_place(place, Path.cwd(), pusher), pusher, key).add(draft, sha256, "Notice")


def only_entry(folder):
    [entry] = Path(folder).glob("*/*")
    return entry


@pytest.fixture(params=["folder", "hf", "modelscope", "oci"])
def place(request):
    if request.param == "oci":
        return f"oci:{request.getfixturevalue('registry')}/me/cache"
    return "a folder" if request.param == "folder" else f"{request.param}:me/cache"


def test_an_empty_store_takes_the_layer_and_downloads_nothing_else(
    first, push, place, cubake, store, project
):
    signing = () if place == "a folder" else ("--key", "ours.key")
    assert "pushed     code" in push(place, *signing).out
    assert "unchanged  code" in push(place, *signing).out

    result = cubake("build", "mine", "--layer-cache", place)
    assert result.code == 0, result.err
    plan, _, rest = result.err.partition("Nothing to download")
    assert re.search(rf"code 1.0.0 +from .*{re.escape(place)} \(", plan)
    assert rest and "compile" not in result.err
    assert first.server.requests == []
    assert sum(blob.stat().st_size for blob in store.folder("blobs").iterdir()) < 200_000
    built = BuiltImage.load(store, "mine")
    assert built.digest == first.built.digest
    origin = built.layers[0].from_cache
    assert (origin.place, bool(origin.signer)) == ((place, True) if signing else ("folder", False))
    assert cubake("sbom", "mine", "-o", "again").code == 0
    assert (project.root / "again/sbom.cdx.json").read_bytes() == first.sbom


def test_a_release_fetches_the_source_and_its_provenance_names_the_entry(
    first, push, cubake, store, project
):
    push("cache")
    project.write("cubake.yaml", "layer_cache: {places: [cache]}")
    assert cubake("fetch", "mine").code == 0
    entry = only_entry("cache").name
    shutil.rmtree("cache")
    assert cubake("build", "mine", "--offline").code == 0
    assert cubake("cache", "prune", "--dry-run").code == 0
    assert not store.has(first.source)

    folder = api.release("mine").folder
    with tarfile.open(folder / "sources/code/source.tar.gz") as source:
        assert source.extractfile("b.c").read() == b"int b;\n"
    assert BuiltImage.load(store, "mine").layers[0].made_from == first.built.layers[0].made_from
    definition = json.loads((folder / "provenance.intoto.json").read_text())["predicate"]
    assert definition["buildDefinition"]["internalParameters"]["fromCache"] == {
        "code": {"kind": "layer", "place": "folder", "entry": entry, "signer": ""}
    }


def test_a_damaged_entry_is_reported_compiled_and_mended_by_a_push(first, push, on_first, step):
    push("cache")
    content = only_entry("cache") / "content.tar.gz"
    whole, store = content.read_bytes(), Store.at(first.cache)
    content.write_bytes(whole[:-40] + bytes(40))
    store.blob(first.built.layers[0].sha256).unlink()

    strict = on_first("build", "mine", "--layer-cache", "cache", "--strict-cache")
    assert (strict.code, store.recall(step.key)) == (1, None)
    store.forget(step.stage_key)
    result = on_first("build", "mine", "--layer-cache", "cache")
    assert result.code == 0, result.err
    assert re.search(r"(?s)code is not used. content.tar.gz is damaged.*code: compile", result.err)
    assert BuiltImage.load(store, "mine").layers == first.built.layers

    assert "pushed" in push("cache").out
    assert content.read_bytes() == whole


def test_only_an_entry_that_a_trusted_key_signed_for_this_key_is_used(
    hubs, cubake, store, pusher, draft, step
):
    hub, place = hubs["hf"], "hf:me/cache"

    def refusal():
        result = cubake("build", "mine", "--layer-cache", place, "--strict-cache")
        assert (result.code, store.recall(step.key)) == (1, None), result.err
        hub.reset()
        return result.err

    add(place, pusher, draft)
    assert "It is unsigned" in refusal()
    add(place, pusher, draft, "theirs.key")
    assert "No trusted key has signed it" in refusal()

    add(place, pusher, replace(draft, key="0" * 64), "ours.key")
    signed = hub.repositories["me/cache"]
    signed.commits.append(
        {path.replace("0" * 64, step.key): file for path, file in signed.files.items()}
    )
    assert "made for another key" in refusal()

    hub.repositories["me/cache"] = signed
    path = next(path for path in signed.files if path.endswith("entry.json"))
    hub.edit("me/cache", path, hub.content("me/cache", path).replace(b"0" * 64, step.key.encode()))
    assert "No trusted key has signed it, or it has changed" in refusal()


def test_a_hubs_changed_layer_is_refused_and_the_next_cache_is_asked(
    first, hubs, push, cubake, store, pusher, draft
):
    add("hf:me/cache", pusher, draft, "ours.key")
    files = hubs["hf"].repositories["me/cache"].files
    path = next(path for path in files if path.endswith(".gz"))
    hubs["hf"].edit("me/cache", path, gzip.compress(tar_of({"planted": b""})))
    push("cache")
    result = cubake("build", "mine", "--layer-cache", "hf:me/cache", "--layer-cache", "cache")
    assert re.search("hf:me/cache: The entry for code is not used.*sha256", result.err)
    assert BuiltImage.load(store, "mine").digest == first.built.digest


@pytest.mark.parametrize(
    ("settings", "place", "words"),
    [
        ("{}", "hf:me/cache", "only with a key that the project trusts"),
        ("{trusted_keys: [absent.pub]}", "hf:me/cache", "no such key"),
        ("{trusted_keys: [ours.key]}", "hf:me/cache", "not a public key"),
        ("{}", "hg:me/cache", "is not a repository"),
        ("{}", "ours.pub", "is not a folder"),
    ],
)
def test_a_wrong_setting_is_bad_input(cubake, project, hubs, settings, place, words):
    project.write("cubake.yaml", f"layer_cache: {settings}")
    result = cubake("build", "mine", "--layer-cache", place)
    assert (result.code, words in result.err, hubs["hf"].steps) == (2, True, [])


def test_a_key_from_windows_is_trusted_and_a_strict_cache_must_answer(
    hubs, push, cubake, project, on_first
):
    unsigned = on_first("cache", "push", "mine", "--to", "hf:me/cache")
    assert (unsigned.code, "Give --key" in unsigned.err) == (2, True)
    push("hf:me/cache", "--key", "ours.key")
    assert hubs["hf"].repositories["me/cache"].private
    key = project.root / "ours.pub"
    key.write_bytes(key.read_text().replace("\n", "\r\n").encode("utf-16"))
    settings = "{places: ['hf:me/cache'], trusted_keys: [theirs.pub, ours.pub], strict: true}"
    project.write("cubake.yaml", f"layer_cache: {settings}")
    hubs["hf"].fault = lambda step, number: 403
    assert "store lacks" in cubake("build", "mine", "--offline").err
    down = cubake("build", "mine")
    assert (down.code, "cannot be read" in down.err) == (3, True)
    hubs["hf"].fault = lambda step, number: None
    assert cubake("build", "mine").code == 0


def test_pushes_at_once_lose_nothing(place, pusher, draft):
    keys = [f"{number:064}" for number in (1, 2, 2)]

    def send(number):
        add(place, pusher, replace(draft, key=keys[number]), content=b"%d" % number)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(send, range(3)))
    assert [name.key for name in open_place(place, Path.cwd(), pusher).entries] == keys


def test_the_licence_gate_and_the_sign_off_stop_a_push(on_first, project):
    project.write("policy.yaml", "licenses: {forbidden: [MIT]}")
    for review, words in (
        ("{policy: policy.yaml}", "prohibits"),
        ("{require_sign_off: true}", "sign-off"),
    ):
        project.write("cubake.yaml", f"review: {review}")
        result = on_first("cache", "push", "mine", "--to", "cache")
        assert (result.code > 0, words in result.err) == (True, True), result.err
        assert not Path("cache").exists()


def test_a_push_judges_the_checks_that_were_run(first, on_first, project):
    store, built = Store.at(first.cache), first.built

    def refusal():
        result = on_first("cache", "push", "mine", "--to", "cache")
        assert (result.code, Path("cache").exists()) == (1, False), result.err
        return result.err

    try:
        for status, words in (("failed", "code/a failed"), ("passed", "have changed")):
            result = CheckResult(recipe="code", name="a", gpu=False, status=status, detail="")
            facts = {"image": "mine", "digest": built.digest, "emulated": False}
            CheckResults(**facts, results=(result,), checks={"code/a": "0"}).save(store)
            assert words in refusal()
    finally:
        (store.root / "checks" / f"{built.digest}.json").unlink()


def test_a_layer_lapses_with_the_trust_in_its_signer(first, push, cubake, store, step):
    push("hf:me/cache", "--key", "ours.key")
    assert cubake("build", "mine", "--layer-cache", "hf:me/cache").code == 0
    assert cubake("build", "mine", "--offline").code == 0
    shutil.copy("theirs.pub", "ours.pub")
    for words in (("cache", "push", "mine", "--to", "cache"), ("release", "mine")):
        refused = cubake(*words)
        assert (refused.code, "trusted_keys" in refused.err) == (1, True), refused.err
    again = cubake("build", "mine", "--offline")
    assert "is not used" in again.err and "store lacks" in again.err
    assert store.recall(step.key) is None


def last_compile(cache):
    """How ccache got each file, by the log of the last build."""
    log = max(Store.at(cache).root.glob("logs/code-2*.log")).read_text()
    line = re.search(r"\d compiled: (.*)", log)[1]
    return {file: words.split() for file, words in re.findall(r"# (\S+) ([^#]*)", line)}


def test_verifying_compiles_anew_and_names_the_files_that_differ(
    first, push, on_first, pusher, draft
):
    empty = on_first("build", "mine", "--layer-cache", "good", "--verify-cache")
    assert (empty.code, "no layer of this image to compare" in empty.err) == (1, True)
    push("good")
    add("bad", pusher, draft)
    result = on_first("build", "mine", "--layer-cache=good", "--layer-cache=bad", "--verify-cache")
    assert result.code == 1
    assert "good: The same bytes." in result.out
    assert re.search("bad: It differs in .*share/code/sums", result.out)
    assert ["recache" in how for how in last_compile(first.cache).values()] == [True, True]


def test_with_the_shared_compiler_cache_a_patch_compiles_only_its_file(
    first, push, on_first, project, hubs
):
    place = "modelscope:me/cache"
    pushed = push(place, "--key", "ours.key", "--compiler-cache")
    assert "pushed     code, the compiler cache" in pushed.out
    project.write("one.patch", PATCH)
    write_image(project, "mine", [{"recipe": "code", "options": {"patches": ["one.patch"]}}])

    result = on_first("build", "mine", "--layer-cache", place, mount=uuid.uuid4().hex)
    assert result.code == 0, result.err
    assert f"compile, with the compiler cache from {place}" in result.err
    how = last_compile(first.cache)
    assert ("direct_cache_hit" in how["a.c"], "cache_miss" in how["b.c"]) == (True, True)
    store = Store.at(first.cache)
    origin = BuiltImage.load(store, "mine").layers[0].from_cache
    assert (origin.kind, origin.place) == ("compiler cache", place)

    # A manifest and a result for each of the two files, and nothing of the other project.
    folder = f"cubake-cache-1/{origin.entry}"
    entry = json.loads(hubs["modelscope"].content("me/cache", f"{folder}/entry.json"))
    with tarfile.open(store.blob(entry["tar"]["sha256"])) as results:
        assert sum(file.isfile() and "/" in file.name for file in results) == 4


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_the_base_and_a_cuda_compile_come_from_the_cache(on_first, push, cubake, project, store):
    name = "test-layer-cache"
    (project.root / "recipes/cuda-toolchain.yaml").unlink()
    project.image(name, "[cuda-runtime, cuda-probe]", "gb10")
    shutil.copy(shipped_root() / "images/thor-onnx/lock.yaml", project.root / "images" / name)
    try:
        assert on_first("build", name).code == 0
        assert on_first("sbom", name, "-o", "there").code == 0
        pushed = on_first("cache", "push", name, "--to", "cache")
        assert re.findall(r"pushed +([\w-]+)", pushed.out) == ["debian", "cuda-probe"], pushed.err
        notices = "".join(path.read_text() for path in Path("cache").glob("*/*/NOTICE.md"))
        assert ("GPL" in notices, "offer" in notices, "EULA" in notices) == (True, True, True)

        result = cubake("build", name, "--layer-cache", "cache")
        assert result.code == 0, result.err
        assert not re.search(": (compile|install)", result.err)
        tools = locked_steps(Workspace(project.catalog, store), load_stack(project.catalog, name))[
            -1
        ].downloads
        assert not [
            tool
            for tool in tools
            if re.search("nvcc|g\\+\\+", tool.name) and store.has(tool.sha256)
        ]
        assert cubake("sbom", name, "-o", "here").code == 0
        assert sha256_of(Path("here/sbom.cdx.json")) == sha256_of(Path("there/sbom.cdx.json"))
        assert BuiltImage.load(store, name).digest in Path("there/sbom.cdx.json").read_text()
    finally:
        subprocess.run(["docker", "rmi", f"cubake/{name}"], timeout=120)
