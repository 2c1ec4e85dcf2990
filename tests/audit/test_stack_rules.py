import pytest
from support import packing
from support.packing import Link

DRIVER, MIX = "driver-library", "cuda-mix"
SITE = "usr/lib/python3/dist-packages"


@pytest.fixture
def cuda_user(make):
    def library(major, *flags):
        return make.library("", make.library(f"libcudart.so.{major}"), *flags)

    return library


@pytest.fixture
def cudnn(make):
    """Stand-ins, with the soname, the string and the variable that the real parts have."""

    def part(name, version=0x091400, cuda=13):
        source = (
            f'int cudnn_{name}_version = {version};const char *opened = "libcublasLt.so.{cuda}";'
        )
        return make.library(f"libcudnn_{name}.so.9", source=source)

    return part


def test_a_stub_that_would_load(make, grades, image):
    stub = make.library("libcuda.so.1", source="int cuInit(int flags) { return 34; }")
    toolkit = {"cuda/stubs/libcuda.so": stub, "cuda/stubs/libcuda.so.1": Link("libcuda.so")}
    assert grades(DRIVER, image(toolkit)) == []
    assert grades(DRIVER, image(toolkit, path="/cuda/stubs")) == ["error"]
    assert grades(DRIVER, image({"usr/lib/aarch64-linux-gnu/libcuda.so.1": ""})) == ["error"]
    for conf, expected in (("cuda", ["error"]), ("zz-after-the-driver", [])):
        listed = {f"etc/ld.so.conf.d/{conf}.conf": "/cuda/stubs"}
        assert grades(DRIVER, image(toolkit, listed)) == expected


def test_a_stub_beside_its_user(make, grades):
    stub = make.library("libcuda.so.1")
    for flags, expected in ((["-Wl,-rpath,$ORIGIN"], ["error"]), ([], ["warning"])):
        files = {"libcuda.so.1": stub, "libk.so": make.library("", stub, *flags)}
        assert grades(DRIVER, files) == expected


def test_a_jetson_mount_point_cannot_be_decided(grades, image):
    folder = "usr/lib/aarch64-linux-gnu/nvidia"
    assert grades(DRIVER, image({f"{folder}/libcuda.so.1": ""}, path=f"/{folder}")) == ["warning"]


def test_a_compat_driver_must_be_newer_and_allowed(grades, image, compat, board):
    newer = image(compat("13.2"), path="/compat")
    assert grades(DRIVER, newer) == []
    assert grades(DRIVER, newer, board("thor", compat={"use": "forbidden"})) == ["error"]
    assert grades(DRIVER, image(compat("13.0"), path="/compat")) == ["error"]
    assert grades(DRIVER, image(compat("13.0"))) == []


def test_a_compat_driver_without_the_note_is_dated_by_its_name(make, grades, image):
    for version, expected in (("580.95.05", ["error"]), ("595.45.04", []), ("999.1", ["warning"])):
        name = f"libcuda.so.{version}"
        files = {f"c/{name}": make.library("libcuda.so.1"), "c/libcuda.so.1": Link(name)}
        assert grades(DRIVER, image(files, path="/c")) == expected


def test_a_runtime_newer_than_the_driver(make, findings, grades, compat, cuda_user):
    assert grades(DRIVER, cuda_user(13), "drive-thor") == ["error"]
    assert grades(DRIVER, cuda_user(12), "drive-thor") == []
    assert grades(DRIVER, cuda_user(13), "thor") == []
    static = make.linked_by_nvcc("sm_110")
    assert grades(DRIVER, static, "drive-thor") == ["error"]
    bundle = {"libk.so": static, **compat("13.2")}
    [assumption] = findings("*", bundle, "drive-thor")
    assert assumption.severity == "warning" and "--library-path compat" in assumption.fix
    assert grades("*", bundle, "drive-thor", library_path=["compat"]) == []


def test_cudnn_for_another_cuda(make, grades, cuda_user, cudnn):
    main = make.library("libcudnn.so.9")
    files = {"libk.so": cuda_user(13, main, "-Wl,-rpath,$ORIGIN"), "libcudnn.so.9": main}
    assert grades(MIX, {**files, "libcudnn_ops.so.9": cudnn("ops", cuda=12)}) == ["error"]
    assert grades(MIX, {**files, "libcudnn_ops.so.9": cudnn("ops", cuda=13)}) == []


def test_cudnn_opened_at_run_time_and_known_by_its_package(make, grades, image):
    runtime = make.library("libcudart.so.13")
    user = {"k": make.library("", runtime, source='const char *opened = "libcudnn.so.9";')}
    for cuda, expected in ((12, ["error"]), (13, [])):
        files = {"cudnn/libcudnn.so.9": make.library("libcudnn.so.9")}
        package = packing.distribution(f"nvidia-cudnn-cu{cuda}", "9.20.0.48", files, SITE)
        assert grades(MIX, image(package, user, path=f"/{SITE}/cudnn")) == expected


def test_cudnn_parts_of_different_versions(findings, grades, image, cudnn):
    def files(version, folder):
        return {
            "a/libcudnn_graph.so.9": cudnn("graph"),
            f"{folder}/libcudnn_ops.so.9": cudnn("ops", version),
        }

    assert grades(MIX, files(0x091400, "a")) == []
    assert grades(MIX, files(0x091D00, "a")) == ["error"]
    [finding] = findings(MIX, image(files(0x091D00, "b"), path="/a:/b"))
    assert "9.20.0" in finding.message and "9.29.0" in finding.message
    assert grades(MIX, image(files(0x091D00, "b"), path="/a")) == []


def test_two_cuda_majors(grades, cuda_user):
    assert grades(MIX, {"a": cuda_user(12), "b": cuda_user(13)}) == ["warning"]
    assert grades(MIX, {"a": cuda_user(13), "b": cuda_user(13)}) == []


@pytest.mark.parametrize("pack", [dict, packing.tar])
def test_one_soname_with_two_contents(make, grades, pack):
    one, other = (make.library("libcublas.so.13", source=f"int n = {n};") for n in (1, 2))
    assert grades(MIX, pack({"a/lib": one, "b/lib": other})) == ["warning"]
    assert grades(MIX, pack({"a/lib": one, "b/lib": one})) == []


def test_package_conflict(make, findings, grades):
    def installed(name, files):
        return packing.distribution(name, "1.0", {"ort/__init__.py": "", **files}, SITE)

    gpu = installed("onnxruntime-gpu", {"ort/core.so": make.cuda_library("sm_110a")})
    cpu = installed("onnxruntime", {"ort/core.so": make.library("")})
    [finding] = findings("package-conflict", {**gpu, **cpu})
    assert (finding.severity, finding.path) == ("error", f"{SITE}/ort/core.so")
    assert "onnxruntime 1.0 and onnxruntime-gpu 1.0" in finding.message
    assert grades("package-conflict", {**gpu, **installed("extra", {"ort/extra.py": "x"})}) == []
    readmes = {**installed("a", {"README.md": "a"}), **installed("b", {"README.md": "b"})}
    assert grades("package-conflict", readmes) == ["note"]
