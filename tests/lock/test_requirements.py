"""An image's own requirements, with real uv against indexes on loopback."""

import hashlib
import json

import pytest
from support.file_server import FileServer
from support.project import tar_of, wheel_of

from cubake.image.build import ImageBuild
from cubake.lock.lockfile import ImageLock, read_lock
from cubake.workspace import Workspace

LOCK = "images/mine/lock.yaml"
RUNTIME = """
options: {version: {default: "2.0", follows: blas}}
sources: [{pypi: "blas=={{ options.version }}", loose: [blas]}]
env: {BLAS: "{{ options.version }}"}
"""


@pytest.fixture
def index(server, project, monkeypatch, tmp_path):
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    project.write("mirrors.yaml", f"pypi: {server.url}/simple")
    for version in ("1.0", "2.0", "3.0"):
        server.publish(*wheel_of("blas", version))
    server.publish(*wheel_of("engine", "1.0", ["blas"]))
    server.publish(*wheel_of("engine", "2.0", ["blas==1.0", "extra ; extra == 'more'"]))
    server.publish(*wheel_of("extra", "1.0"))
    return server


def image(project, text, name="mine"):
    project.write(f"images/{name}/image.yaml", f"board: thor\n{text}\n")


def requirements(project, text, encoding="utf-8"):
    image(project, "python: {requirements: [requirements.txt]}")
    (project.root / "requirements.txt").write_bytes(text.encode(encoding))


def locked(project):
    inputs = read_lock(ImageLock, project.root / LOCK).inputs
    return {
        layer: [f"{file.name} {file.version}" for file in files["board"]]
        for layer, files in inputs.items()
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_is_read_as_people_save_it(cubake, project, index, encoding):
    project.write("more/base.txt", "-c limits.txt\nblas  # 数学\n")
    project.write("more/limits.txt", "blas<3\nunused==1\n")
    lines = ["# Mine", "-r more/base.txt", "extra ; platform_machine == 'aarch64'"]
    lines += ["absent ; platform_machine == 'x86_64' or python_version < '3.13'"]
    requirements(project, "\r\n".join(lines), encoding)
    result = cubake("lock", "mine")
    assert locked(project) == {"mine-python": ["blas 2.0", "extra 1.0"]}
    assert "blas 2.0, not 3.0: more/limits.txt:1 asks for blas<3" in result.err

    requirements(project, "\n".join(["# Another comment", *lines[1:], ""]))
    assert "Resolving" not in cubake("lock", "mine").err
    project.write("more/limits.txt", "blas<2\n")
    assert "does not match" in cubake("fetch", "mine", "--locked").err


def test_a_hash_that_the_file_lists_must_match(cubake, project, index):
    right = hashlib.sha256(wheel_of("extra", "1.0")[1]).hexdigest()
    requirements(project, f"\nextra==1.0 \\\n    --hash=sha256:{'0' * 64}\n")
    assert "requirements.txt:2: extra-1.0-py3-none-any.whl has" in cubake("lock", "mine").err
    requirements(project, f"extra==1.0 --hash=sha256:{'0' * 64} --hash=sha256:{right}\n")
    assert cubake("lock", "mine").code == 0


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("absent", "absent was not found"),
        ("blas==9", "no version of blas==9"),
        ("a b c", "is no requirement"),
        ("-r absent.txt", "There is no file absent.txt"),
        ("-e ./absent", "no folder with a pyproject.toml"),
    ],
)
def test_a_fault_is_named_with_its_line_and_the_lock_stays(
    cubake, project, index, line, words, monkeypatch
):
    monkeypatch.setenv("COLUMNS", "20")
    requirements(project, "extra\n")
    cubake("lock", "mine")
    before = (project.root / LOCK).read_bytes()
    requirements(project, f"extra\n\n{line}\n")
    result = cubake("build", "mine")
    assert (result.code, "requirements.txt:3:" in result.err, words in result.err) == (2, 1, 1)
    assert (project.root / LOCK).read_bytes() == before


@pytest.mark.parametrize("how", ["--index-url", "--extra-index-url", "indexes"])
def test_an_index_of_ones_own_is_used_and_never_locked(
    cubake, project, index, store, monkeypatch, how
):
    own = FileServer()
    own.publish(*wheel_of("private", "1.0"))
    monkeypatch.setenv("UV_INDEX_OURS_USERNAME", "me")
    monkeypatch.setenv("UV_INDEX_OURS_PASSWORD", "s3cret")
    if how == "indexes":
        image(project, f"python: {{packages: [private], indexes: {{ours: '{own.url}/simple'}}}}")
    else:
        url = own.url.replace("://", "://me:${UV_INDEX_OURS_PASSWORD}@")
        requirements(project, f"{how} {url}/simple\nprivate\n")
    try:
        result = cubake("lock", "mine")
        [wheel] = read_lock(ImageLock, project.root / LOCK).inputs["mine-python"]["board"]
        store.blob(wheel.sha256).unlink()
        ImageBuild(Workspace(project.catalog, store), "mine", locked=True).fetcher.fetch([wheel])
    finally:
        own.stop()
    assert store.has(wheel.sha256)
    assert "Authorization" in own.requests[-1][1]
    text = (project.root / LOCK).read_text() + result.err
    assert "127.0.0.1" not in text and "s3cret" not in text


def test_a_wheel_in_the_project_is_locked_by_its_content(cubake, project, index, store):
    def write(text):
        name, content = wheel_of("local", "1.0", ["extra"], files={"local/a.txt": text})
        (project.root / name).write_bytes(content)
        requirements(project, f"./{name}\n")
        return hashlib.sha256(content).hexdigest()

    for text in ("first", "second"):
        sha256 = write(text)
        assert cubake("lock", "mine").code == 0
        assert sha256 in (project.root / LOCK).read_text() and store.has(sha256)
    assert locked(project) == {"mine-python": ["extra 1.0", "local 1.0"]}
    assert str(project.root) not in (project.root / LOCK).read_text()


def test_a_projects_dependencies_and_an_override(cubake, project, index):
    table = "[project]\nname = 'a'\nversion = '1'\ndependencies = ['engine[more]']"
    project.write("pyproject.toml", table)
    image(project, "python: {project: ., overrides: ['blas<3']}")
    assert "python.overrides asks for blas<3" in cubake("lock", "mine", "--verbose").err
    assert locked(project) == {"mine-python": ["blas 2.0", "engine 2.0", "extra 1.0"]}


def test_the_software_on_top_chooses(cubake, project, index, store):
    project.recipe("runtime", RUNTIME)
    image(project, "layers: [runtime]\npython: {packages: [engine]}")
    result = cubake("lock", "mine")
    assert locked(project) == {"runtime": ["blas 1.0"], "mine-python": ["engine 2.0"]}
    assert "Not the newest" not in result.err
    assert "The usual versions of runtime do not fit" in result.err
    build = ImageBuild(Workspace(project.catalog, store), "mine")
    stack = build.as_locked(build.locker.current())
    assert stack.layers[0].recipe.env == {"BLAS": "1.0"}

    # A version that the image sets holds, and the lock then says what that costs.
    image(
        project,
        "layers: [{recipe: runtime, options: {version: 2.0}}]\npython: {packages: [engine]}",
    )
    result = cubake("lock", "mine")
    assert locked(project) == {"runtime": ["blas 2.0"], "mine-python": ["engine 1.0"]}
    assert "engine 1.0, not 2.0: engine>=2.0 depends on blas==1.0" in result.err


def test_a_recipe_keeps_its_version_where_that_fits(cubake, project, index):
    project.recipe("runtime", RUNTIME)
    index.publish(*wheel_of("engine", "1.5", ["absent"]))
    image(project, "layers: [runtime]\npython: {packages: [engine<2]}")
    assert "engine 1.0, not 2.0: absent was not found" in cubake("lock", "mine").err
    assert locked(project)["runtime"] == ["blas 2.0"]


def test_an_image_starts_from_the_lock_of_the_one_that_it_extends(cubake, project, index):
    image(project, "python: {packages: [blas]}", "parent")
    cubake("lock", "parent")
    index.publish(*wheel_of("blas", "4.0"))
    image(project, "extends: parent\npython: {packages: [extra, blas]}")
    assert "blas 3.0, not 4.0: the lock keeps it" in cubake("lock", "mine").err
    assert locked(project) == {"parent-python": ["blas 3.0"], "mine-python": ["extra 1.0"]}


def test_a_cpu_only_build_must_be_asked_for(cubake, project, index):
    index.publish(*wheel_of("xgboost", "1.0"))
    index.publish(*wheel_of("xgboost", "2.0", ["blas==1.0"]))
    image(project, "python:\n  packages: [xgboost, blas==2.0]")
    result = cubake("lock", "mine")
    assert (result.code, (project.root / LOCK).exists()) == (2, False)
    assert "image.yaml:3: xgboost-1.0-py3-none-any.whl is a CPU-only build" in result.err
    assert "xgboost 1.0, not 2.0: xgboost>=2.0 depends on blas==1.0" in result.err
    assert "python.build" not in result.err
    metadata = b"Metadata-Version: 2.2\nName: xgboost\nVersion: 1.0\n"
    index.publish("xgboost-1.0.tar.gz", tar_of({"xgboost-1.0/PKG-INFO": metadata}, "gz"))
    assert "add xgboost to `python.build`" in cubake("lock", "mine").err
    image(project, "python: {packages: [xgboost, blas==2.0], cpu_only: [xgboost]}")
    assert cubake("lock", "mine").code == 0


@pytest.mark.needs("mmdebstrap")
def test_outdated_tells_later_what_is_newer_and_why(cubake, project, index):
    image(project, "python: {packages: [engine, extra]}")
    cubake("lock", "mine")
    before = (project.root / LOCK).read_bytes()
    index.publish(*wheel_of("extra", "1.1"))
    index.publish(*wheel_of("engine", "3.0", tag="cp313-cp313-manylinux_2_28_x86_64"))
    rows = cubake("outdated", "mine").out.splitlines()
    assert rows[1] == "  blas 1.0, not 3.0: engine 2.0 requires blas==1.0"
    assert rows[2].startswith("  engine 2.0, not 3.0: engine 3.0 has no wheel for the board")
    assert rows[3] == "  extra 1.0, not 1.1: the lock keeps it; `cubake lock --update` takes 1.1"
    last = json.loads(cubake("outdated", "--json").out)["inputs"][2]
    assert (last["name"], last["version"], last["newest"]) == ("extra", "1.0", "1.1")
    assert (project.root / LOCK).read_bytes() == before


def test_a_large_wheel_has_a_layer_that_another_package_leaves_alone(
    cubake, project, index, monkeypatch
):
    monkeypatch.setattr("cubake.layers.kinds.python._LARGE_WHEEL", 5000)
    index.publish(*wheel_of("large", "1.0", ["blas"], files={"large/data": "x" * 5000}))

    def keys(packages):
        image(project, f"python: {{packages: [{packages}]}}")
        cubake("lock", "mine")
        return {
            step["layer"]: step["key"] for step in json.loads(cubake("show", "mine", "--keys").out)
        }

    before, after = keys("large"), keys("large, extra")
    assert list(after) == ["debian", "wheel-large", "mine-python"]
    assert [name for name in after if after[name] != before[name]] == ["mine-python"]


def test_many_wheels_are_divided_by_size_unless_they_were_locked_whole(
    cubake, project, index, monkeypatch
):
    for name, size in {"large": 10_000_000, "medium": 200_000}.items():
        index.publish(*wheel_of(name, "1.0", files={f"{name}/data": "x" * size}))

    def keys(packages):
        image(project, f"python: {{packages: [{packages}]}}")
        cubake("lock", "mine")
        steps = json.loads(cubake("show", "mine", "--keys").out)
        return {step["layer"].removesuffix("mine-python"): step["key"] for step in steps}

    with monkeypatch.context() as earlier:
        earlier.setattr("cubake.lock.locker.with_tiers", lambda stack, lock, old: lock)
        whole = keys("large, medium, blas")
    assert list(whole) == ["debian", ""]
    assert keys("large, medium, blas>1") == whole

    before, after = keys("large, medium"), keys("large, medium, extra")
    assert list(after) == ["debian", "wheel-tier-large-", "wheel-tier-medium-", ""]
    assert [name for name in after if after[name] != before[name]] == [""]
