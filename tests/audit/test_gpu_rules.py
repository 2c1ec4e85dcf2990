import platform
import struct

import pytest
from support import packing
from support.compilers import install_toolkit, run

from cubake.audit.cuda.coverage import is_for_gpu
from cubake.audit.cuda.cuda_releases import newest_ptx
from cubake.inventory.records import GpuEntry

RUNS, NO_IMAGE, PTX_TOO_NEW = [], ["gpu-code"], ["ptx-version"]


@pytest.mark.parametrize(
    ("release", "target", "stock", "under_compat"),
    [
        ("13.2", "sm_90", RUNS, RUNS),
        ("13.2", "sm_90a", RUNS, RUNS),
        ("13.2", "sm_80", NO_IMAGE, NO_IMAGE),
        ("13.2", "sm_110a", NO_IMAGE, NO_IMAGE),
        ("13.2", "compute_80", PTX_TOO_NEW, RUNS),
        ("13.0", "compute_80", RUNS, RUNS),
        ("13.2", "compute_100", NO_IMAGE, NO_IMAGE),
    ],
)
def test_what_was_measured_on_an_h200(
    make, findings, image, compat, board, release, target, stock, under_compat
):
    # The host's CPU stands in for the server's, so that no second toolchain is needed.
    arch = platform.machine()
    hopper = board("hopper", cpu={"arch": arch})
    library = make.cuda_library(target, release=release, arch=arch)
    files = {"app/libk.so": library, **compat("13.2", arch=arch)}
    for path, expected in (("", stock), ("/compat", under_compat)):
        found = findings("*", image(files, path=path, arch=arch), hopper)
        assert [finding.rule for finding in found if finding.severity == "error"] == expected


@pytest.mark.parametrize(
    ("target", "on", "expected"),
    [
        ("sm_121", "thor", ["error"]),
        ("sm_121", "gb10", []),
        ("sm_110a", "thor", []),
        ("sm_120a", "gb10", ["error"]),
        ("sm_120f", "gb10", []),
        ("sm_120", "gb10", []),
        ("compute_80", "thor", ["warning"]),
    ],
)
def test_gpu_code(make, grades, target, on, expected):
    release = "13.0" if target == "compute_80" else "13.2"
    assert grades("gpu-code", make.cuda_library(target, release=release), on) == expected


@pytest.mark.parametrize(
    ("entry", "gpu", "loads"),
    [
        (GpuEntry("cubin", 121), (12, 0), False),
        (GpuEntry("cubin", 100, "f"), (11, 0), False),
        (GpuEntry("cubin", 100, "f"), (10, 1), True),
        (GpuEntry("ptx", 100), (11, 0), True),
        (GpuEntry("ptx", 100, "f"), (11, 0), False),
        (GpuEntry("ptx", 120, "f"), (12, 1), True),
        (GpuEntry("ptx", 120, "a"), (12, 1), False),
    ],
)
def test_what_a_gpu_can_load(entry, gpu, loads):
    assert is_for_gpu(entry, gpu) == loads


def test_ptx_of_each_release():
    releases = [(11, 8), (12, 4), (12, 6), (12, 8), (13, 0), (13, 2)]
    assert list(map(newest_ptx, releases)) == [(7, 8), (8, 4), (8, 5), (8, 7), (9, 0), (9, 2)]


def test_thor_is_sm_101_only_to_the_stock_driver_of_drive(grades, compat, tmp_path):
    ptx = ".version 8.7\n.target sm_101a\n.address_size 64\n.visible .entry k() { ret; }\n"
    (tmp_path / "k.ptx").write_text(ptx)
    cubin = tmp_path / "k.cubin"
    run(install_toolkit("12.8") / "bin/ptxas", "-arch=sm_101a", tmp_path / "k.ptx", "-o", cubin)
    assert grades("gpu-code", cubin, "thor") == ["error"]
    assert grades("gpu-code", cubin, "drive-thor") == []
    assert grades("gpu-code", {"k": cubin, **compat("13.2")}, "drive-thor") == ["error"]


def test_drive_thor_is_sm_110_under_a_compat_driver(make, findings, compat):
    library = make.cuda_library("sm_110a", flags=["-Wl,-rpath,$ORIGIN/compat"])
    [alone] = findings("gpu-code", {"libk.so": library}, "drive-thor")
    assert alone.severity == "error" and "compat driver" in alone.fix
    assert findings("*", {"libk.so": library, **compat("13.2")}, "drive-thor") == []


def test_the_link_stub_serves_nobody(make, grades, tmp_path):
    runtime = f"-L{install_toolkit('13.2', 'aarch64') / 'lib'}"
    nvcc = install_toolkit("13.2") / "bin/nvcc"
    link = (nvcc, "-ccbin=aarch64-linux-gnu-g++", "-shared", runtime, "-arch=sm_110")
    (tmp_path / "k.o").symlink_to(make.cuda_object("sm_121"))
    run(*link, tmp_path / "k.o", "-o", tmp_path / "libk.so")
    assert grades("gpu-code", tmp_path / "libk.so", "thor") == ["error"]
    assert grades("gpu-code", tmp_path / "libk.so", "gb10") == []


def test_some_fat_binaries_do_not_load(make, grades):
    def in_layer(compiled):
        return packing.recipe_layer({"lib/libk.so": library}, compiled=compiled)

    library = make.cuda_library("sm_110a", "sm_90a")
    assert grades("gpu-code", library) == ["warning"]
    assert grades("gpu-code", in_layer(compiled=False)) == ["warning"]
    assert grades("gpu-code", in_layer(compiled=True)) == ["error"]
    assert grades("gpu-code", make.cuda_library("sm_110a sm_90a")) == []


def test_libraries_that_choose_at_run_time(make, grades):
    cublas = make.cuda_library("sm_110a", "sm_90a", soname="libcublasLt.so.13")
    assert grades("gpu-code", cublas) == []
    assert grades("gpu-code", cublas, "gb10") == ["error"]
    provider = "libonnxruntime_providers_cuda.so"
    assert grades("gpu-code", {provider: make.cuda_library("sm_110a", "sm_90a")}) == ["note"]
    assert grades("gpu-code", {provider: make.cuda_library("sm_110a", "sm_89")}) == ["warning"]


def test_a_program_picks_among_loose_cubins(make, grades):
    fits, exact = (make.cuda("-cubin", f"-arch={sm}") for sm in ("sm_110", "sm_110a"))
    other = make.cuda("-cubin", "-arch=sm_121")
    assert grades("gpu-code", {"a": fits, "b": exact}, "gb10") == ["error", "error"]
    assert grades("gpu-code", {"a": fits, "b": exact, "c": other}, "gb10") == ["warning"]


def test_one_cause_is_one_finding(make, findings):
    files = {f"lib{index:03}.so": make.cuda_library("sm_121") for index in range(300)}
    [finding] = findings("*", files)
    assert (finding.path, len(finding.other_paths)) == ("lib000.so", 299)
    assert "sm_121" in finding.message and "sm_110" in finding.message


def test_one_package_is_one_cause(make, grades):
    files = {"a.so": make.cuda_library("sm_121"), "b.so": make.cuda_library("sm_120a")}
    assert grades("gpu-code", files) == ["error", "error"]
    assert grades("gpu-code", packing.distribution("demo", "1", files)) == ["error"]


def test_ptx_version(make, grades, board):
    library = make.cuda_library("compute_80")
    assert grades("ptx-version", library) == ["error"]
    assert grades("ptx-version", library, board("thor", driver={"cuda": "13.2"})) == []
    assert grades("ptx-version", make.cuda_library("sm_110a compute_80")) == []
    assert grades("ptx-version", make.cuda_library("compute_80", "sm_110a")) == ["warning"]


def test_no_gpu_code(make, findings, grades, image):
    def layer(files):
        return packing.recipe_layer(files, gpu_code=("lib/libk.so",))

    def complaint(*layers):
        [finding] = findings("no-gpu-code", image(*layers))
        assert (finding.severity, finding.path) == ("error", "opt/cubake/lib/libk.so")
        return finding.message

    cpu_only, good = make.library("libk.so"), layer({"lib/libk.so": make.cuda_library("sm_110a")})
    assert grades("*", image(good)) == []
    assert "absent" in complaint(layer({}))
    assert "has none" in complaint(layer({"lib/libk.so": cpu_only}))
    assert "deletes" in complaint(good, {"opt/.wh.cubake": ""})
    assert "replaces" in complaint(good, {"opt/cubake/lib/libk.so": cpu_only})
    assert grades("no-gpu-code", cpu_only) == ["warning"]


def test_bundled_compiler(make, grades):
    old, new = (install_toolkit(release) / "bin/ptxas" for release in ("12.8", "13.0"))
    assert grades("bundled-compiler", old, "thor") == ["warning"]
    assert grades("bundled-compiler", old, "gb10") == ["warning"]
    assert grades("bundled-compiler", old, "hopper") == []
    assert grades("bundled-compiler", new, "thor") == []
    assert grades("bundled-compiler", make.library("libnvrtc.so.12")) == ["warning"]
    assert grades("bundled-compiler", make.library("libnvrtc.so.13")) == []


def test_a_damaged_file_never_passes(make, grades):
    whole = make.cuda_library("sm_110a").read_bytes()
    assert grades("*", whole) == []
    assert grades("*", whole[:-1]) == ["error"]
    endless = whole[:56] + struct.pack("<H", 0xFFFF) + whole[58:]
    assert grades("damaged-file", endless) == ["error"]
    for name, expected in (("tests/broken", "warning"), ("demo/_core.so", "error")):
        wheel = packing.zip_of(packing.distribution("demo", "1", {name: whole[:100]}))
        assert grades("damaged-file", wheel) == [expected]
