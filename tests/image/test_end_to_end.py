"""Real builds for Thor: BuildKit, nvcc, and containers under QEMU where the host is not Arm."""

import json
import platform
import re
import shutil
import subprocess
import tarfile
import uuid

import pytest
from support.compilers import install_toolkit, run

from cubake import engine
from cubake.checks.results import CheckResults
from cubake.files.tree import File
from cubake.image.identity import locked_steps
from cubake.layers import workshop
from cubake.layers.kinds import load_stack
from cubake.layers.record import BuiltImage
from cubake.onboard.checks.checking import CHECK_LABEL
from cubake.spec.catalog import shipped_root
from cubake.stage.native_tools import native_tools
from cubake.store import Store
from cubake.workspace import Workspace

pytestmark = [pytest.mark.docker, pytest.mark.timeout(900)]

IMAGE = "test-end-to-end"
AWKWARD = """a "b" 'c' $HOME $(touch /stage/src/ran) `touch /stage/src/ran` \\"""


@pytest.fixture(scope="module")
def client():
    client = engine.connect()
    yield client
    for image in client.images.list(filters={"label": f"io.cubake.image={IMAGE}"}):
        image.remove(force=True)
    client.close()


@pytest.fixture
def store(shared_cache, client, monkeypatch):
    monkeypatch.setenv("CUBAKE_CACHE", str(shared_cache))
    return Store.default()


@pytest.fixture
def build(cubake, project):
    def run(layers, *flags, board="thor"):
        project.image(IMAGE, layers, board)
        # The same toolchain pins as the images that ship, whatever the index has by now.
        lock = (shipped_root() / "images/thor-onnx/lock.yaml").read_text()
        if not (project.root / f"images/{IMAGE}/lock.yaml").exists():
            project.write(f"images/{IMAGE}/lock.yaml", lock)
        return cubake("build", IMAGE, *flags)

    return run


def compiled(project, build, **more):
    """A recipe `r` that keeps build/out."""
    recipe = {"build": {"toolchain": "cuda-toolchain", **build}}
    recipe |= {"files": {"keep": [{"from": "build/out", "to": "bin"}]}, **more}
    project.recipe("r", "\n".join(f"{key}: {json.dumps(value)}" for key, value in recipe.items()))


def in_layer(store, path):
    *_, top = (layer for layer in BuiltImage.load(store, IMAGE).layers if layer.role == "layer")
    with tarfile.open(store.blob(top.sha256)) as layer:
        return layer.extractfile(f"opt/cubake/{path}").read()


def test_the_probe_is_fetched_built_offline_checked_and_then_cached(
    build, cubake, project, store, client, tmp_path
):
    assert "cubake lock" in build("[cuda-probe]", "--offline").err
    assert cubake("fetch", IMAGE).code == 0
    first = build("[cuda-probe]", "--offline", "--jobs", "1")
    assert first.code == 0, first.err
    assert "compile for sm_110" in first.err
    assert f"docker run --rm --runtime nvidia cubake/{IMAGE} cuda-probe" in first.out

    image = client.images.get(f"cubake/{IMAGE}")
    assert (image.attrs["Architecture"], image.labels["io.cubake.board"]) == ("arm64", "thor")
    assert "NVIDIA_VISIBLE_DEVICES=all" in image.attrs["Config"]["Env"]
    built = BuiltImage.load(store, IMAGE)
    for layer in built.layers:
        with tarfile.open(store.blob(layer.sha256)) as archive:
            names = {one.name.rpartition("/")[2] for one in archive if not one.isdir()}
        assert not names & {"nvcc", "gcc", "cuda.h", "libcuda.so", "ccache", "install-debian.sh"}
    with tarfile.open(store.blob(built.layers[-1].sha256)) as archive:
        assert b"EULA" in archive.extractfile("opt/cubake/NOTICE.md").read()
    (tmp_path / "probe").write_bytes(in_layer(store, "bin/cuda-probe"))
    elf = subprocess.run(["readelf", "-hn", tmp_path / "probe"], capture_output=True, text=True)
    assert "AArch64" in elf.stdout
    assert b'"name":"cuda-probe"' in in_layer(store, "bin/cuda-probe")

    checked = cubake("check", IMAGE)
    assert checked.code == 0, checked.out
    results = {one.name: one.status for one in CheckResults.load(store, built.digest).results}
    assert (results["packages-consistent"], results["starts"]) == ("passed", "passed")
    on_thor = "not run" not in checked.out.replace("0 not run", "")
    assert results["kernel-launch"] == ("passed" if on_thor else "not run")
    assert cubake("audit", IMAGE, "--board", "gb10").code == 1

    second = build("[cuda-probe]", "--locked")
    assert second.err.count("cached") == 2
    assert "Loading" not in second.err
    assert BuiltImage.load(store, IMAGE) == built

    third = cubake("build", IMAGE, "--locked")
    assert (third.out, "Nothing has changed" in third.err) == (second.out, True)
    client.images.remove(f"cubake/{IMAGE}", noprune=True)
    assert "Loading" in cubake("build", IMAGE, "--locked").err


def test_cmake_cross_compiles_cuda_and_the_compiler_cache_outlives_a_failure(build, project, store):
    project.write(
        "recipes/code/CMakeLists.txt",
        """
        cmake_minimum_required(VERSION 3.25)
        project(demo CXX CUDA)
        find_package(CUDAToolkit REQUIRED)
        add_executable(out main.cu)
        target_link_libraries(out CUDA::cuda_driver)
        """,
    )
    source = f'#include <cuda.h>\n__global__ void k() {{}}\nconst char *id = "{uuid.uuid4()}";\n'
    project.write(
        "recipes/code/main.cu", source + "int main() { k<<<1, 1>>>(); return cuInit(0); }"
    )
    settings = {"kind": "cmake", "gpu": "{{ board.sm_exact }}"}
    compiled(project, settings | {"script": "echo the cause; false"}, sources=[{"path": "code"}])
    failed = build("[r]")
    assert failed.code == 1
    assert all(
        words in failed.err for words in ("stage r:", "  the cause", str(store.root / "logs"))
    )

    # A new file makes BuildKit run the step again, and then only ccache can spare the compile.
    project.write("recipes/code/README", "")
    log = {"CCACHE_STATSLOG": "/stage/build/ccache.log"}
    script = "grep -A9 main.cu $CCACHE_STATSLOG | grep direct_cache_hit"
    compiled(project, settings | {"env": log, "script": script}, sources=[{"path": "code"}])
    result = build("[r]")
    assert result.code == 0, result.err
    assert b"libcuda.so.1" in in_layer(store, "bin/out")


def test_cuda_compiles_to_the_same_bytes_whatever_the_process_ids(build, project, store):
    kernel = "namespace { __global__ void k() {} }\nstatic int ran = (k<<<1, 1>>>(), 0);\n"
    for name in ("a", "b"):
        project.write(f"recipes/code/{name}.cu", kernel)
    project.write("recipes/code/main.cu", "int main() {}")
    script = """
        for skipped in $(seq "$SKIP"); do /bin/true; done
        mkdir ../build/out
        export NVCC_APPEND_FLAGS=-arch=sm_110
        nvcc -c a.cu -o ../build/out/a.o
        ccache nvcc -o ../build/out/b.o -c b.cu
        nvcc -lib a.cu -o ../build/out/a.a
        nvcc -rdc=true a.cu main.cu -o ../build/out/program
        """
    made = []
    for skip in (1, 50):
        # A new variable makes BuildKit run the step again, and the loop moves the process IDs.
        env = {"SKIP": str(skip), "RUN": str(uuid.uuid4()), "CCACHE_RECACHE": "1"}
        compiled(
            project, {"kind": "script", "script": script, "env": env}, sources=[{"path": "code"}]
        )
        result = build("[r]")
        assert result.code == 0, result.err
        made.append(
            [in_layer(store, f"bin/out/{name}") for name in ("a.o", "b.o", "a.a", "program")]
        )
    assert made[0] == made[1]
    seeds = [set(re.findall(rb"_GLOBAL__N__\w+?_cu_([0-9a-f]{8})", file)) for file in made[0][:2]]
    assert (len(seeds[0]), len(seeds[0] | seeds[1])) == (1, 2)


def test_users_text_stays_text_in_make_the_environment_and_the_image(build, project, store, client):
    rule = 'all:\n\t@printf "%s|%s|%s" "$$DEFINED" "$$PASSED" "$$CUBAKE_JOBS" > ../build/out\n'
    project.write("recipes/code/Makefile", "export DEFINED\n" + rule)
    two_lines = f"{AWKWARD}\nRUN touch /stage/src/ran"
    settings = {"kind": "make", "defines": {"DEFINED": two_lines}, "env": {"PASSED": AWKWARD}}
    settings["script"] = f"test ! -e ran  # {uuid.uuid4()}"
    project.write("recipes/code/fresh", str(uuid.uuid4()))
    compiled(project, settings, sources=[{"path": "code"}], env={"SHOWN": AWKWARD})
    result = build("[r]", "--jobs", "1")
    assert result.code == 0, result.err
    assert in_layer(store, "bin/out").decode() == f"{two_lines}|{AWKWARD}|1"
    assert f"SHOWN={AWKWARD}" in client.images.get(f"cubake/{IMAGE}").attrs["Config"]["Env"]


def test_a_gpu_that_nvcc_does_not_know_stops_the_build_before_it_compiles(build, project):
    project.write("boards/old.yaml", "extends: thor\ncompute_capability: 6.2\n")
    result = build("[cuda-probe]", board="old")
    assert result.code == 1
    assert "does not know the GPU sm_62" in result.err
    assert "job(s)" not in result.err


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"script": "echo 'int a;' | $CC -wrapper sh,-c,'kill -9 $$' -xc -c -"}, "memory runs out"),
        ({"script": "true", "memory_per_job": "900 TB"}, "One compile job needs 900000.0 GB"),
        ({"script": "true"}, "no file that matches 'build/out'"),
    ],
    ids=["killed", "no-room", "nothing-made"],
)
def test_a_failed_compile_names_its_cause(build, project, settings, words):
    compiled(project, {"kind": "script", **settings})
    result = build("[r]")
    assert result.code == 1
    assert words in result.err


def test_an_audit_error_tags_nothing(build, project, client):
    project.write("recipes/empty.so", "not a library")
    project.recipe("r", "sources: [{path: empty.so}]\nclaims: {gpu_code: [empty.so]}")
    before = engine.inspect_image(client, f"cubake/{IMAGE}")
    result = build("[r]")
    assert (result.code, "no-gpu-code" in result.out + result.err) == (1, True)
    assert engine.inspect_image(client, f"cubake/{IMAGE}") == before


def test_checks_can_fail_and_leave_no_container(build, cubake, project, store, client):
    project.write("recipes/word", "carried")
    project.recipe(
        "r",
        """
        checks:
          - {name: reads-its-file, run: [cat, word], files: [word], expect: ^carried$}
          - {name: wrong-output, run: [echo, a], expect: b}
          - {name: wrong-code, run: ["false"]}
          - {name: absent, run: [no-such-program]}
          - {name: hangs, run: [sleep, "600"], timeout: 1}
        """,
    )
    assert build("[r]").code == 0
    result = cubake("check", IMAGE)
    assert result.code == 1
    assert "2 passed, 4 failed" in result.out
    assert "did not finish within 1 seconds" in result.out
    assert client.containers.list(all=True, filters={"label": CHECK_LABEL + "=hangs"}) == []


@pytest.mark.slow
def test_one_image_for_thor_and_gb10(build, cubake, project, store, tmp_path):
    assert build("[cuda-probe]").code == 0  # It fills the compiler cache for Thor alone.
    project.write(f"images/{IMAGE}/image.yaml", "boards: [thor, gb10]\nlayers: [cuda-probe]")
    result = cubake("build", IMAGE)
    assert result.code == 0, result.out + result.err
    reports = json.loads(cubake("audit", f"cubake/{IMAGE}", "--json").out)
    assert {report["board"]: report["verdict"] for report in reports} == {
        "thor": "pass",
        "gb10": "pass",
    }
    (tmp_path / "probe").write_bytes(in_layer(store, "bin/cuda-probe"))
    listing = run(install_toolkit("13.2") / "bin/cuobjdump", "-lelf", tmp_path / "probe")
    assert set(re.findall(r"sm_\d+", listing)) == {"sm_110", "sm_121"}
    checked = cubake("check", f"cubake/{IMAGE}")
    assert (checked.code, "passed  cuda-probe/starts" in checked.out) == (0, True), checked.out
    line = cubake("run", IMAGE, "--print", "--", "cuda-probe", "--version").out
    assert "built for sm_110" in subprocess.check_output(line, shell=True, text=True, timeout=100)


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="Nothing is emulated here")
def test_dpkg_runs_the_builders_own_tools_and_the_base_is_the_same_without(
    build, project, store, monkeypatch
):
    def build_with(tools):
        with monkeypatch.context() as patch:
            patch.setattr(workshop, "native_tools", tools)
            patch.setattr(workshop, "LAYER_REVISION", uuid.uuid4().hex)
            stack = load_stack(project.catalog, IMAGE)
            store.forget(locked_steps(Workspace(project.catalog, store), stack)[0].key)
            shutil.rmtree(store.root / "stamps", ignore_errors=True)
            return build("[]")

    assert build("[]").code == 0
    with_them = BuiltImage.load(store, IMAGE).layers[0].sha256
    broken = {"bin/dpkg-deb": File.of(b"#!/bin/sh\necho it ran >&2; exit 2", 0o755)}
    assert "it ran" in build_with(lambda system: native_tools(system) | broken).err
    assert "debian: install" in build_with(lambda _: {}).err
    assert BuiltImage.load(store, IMAGE).layers[0].sha256 == with_them
