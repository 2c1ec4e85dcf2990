import io
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.project import wheel_of, zip_of

from cubake.files.archives.content import HEAD, Window
from cubake.inventory.binary.read import is_binary, read_binary


@pytest.fixture
def found(cubake, tmp_path):
    """The errors and warnings for a zip of these files, as `severity rule path`."""

    def of(files, board="windows"):
        (tmp_path / "it.zip").write_bytes(files if isinstance(files, bytes) else zip_of(files))
        report = json.loads(cubake("audit", tmp_path / "it.zip", "--board", board, "--json").out)
        grave = (one for one in report["findings"] if one["severity"] != "note")
        return [f"{one['severity']} {one['rule']} {one['path']}" for one in grave]

    return of


@pytest.fixture
def good(pe):
    return {
        "a.exe": pe("a.exe", imports=["KERNEL32.dll", "msvcrt.dll"], names=["gpu.dll"]),
        "gpu.dll": pe("gpu.dll", imports=["nvcuda.dll", "cudart64_13.dll"], gpu="sm_120"),
        "CUDART64_13.DLL": pe("cudart64_13.dll", imports=["api-ms-win-core-heap-l1-1-0.dll"]),
    }


def for_arm(file):
    return file.replace(b"PE\0\0\x64\x86", b"PE\0\0\x64\xaa")


def test_a_program_with_its_dlls_passes_on_windows_alone(found, good):
    assert found(good) == []
    assert found(good, "hopper") == ["error cpu-arch ."]


def test_another_cpu(found, good):
    assert found(good | {"a.exe": for_arm(good["a.exe"])}) == ["error cpu-arch a.exe"]


def test_linux_programs_fail_on_windows(found, make):
    assert found({"a": make.program(arch="x86_64").read_bytes()}) == ["error cpu-arch ."]


def test_windows_launchers_in_a_linux_target_are_data(found, good, make):
    library = make.linked_by_nvcc("sm_110").read_bytes()
    alone = found({"libk.so": library}, "thor")
    others = {"t.exe": good["a.exe"], "cut.dll": good["gpu.dll"][:900]}
    assert found({"libk.so": library} | others, "thor") == alone


def test_a_dll_that_is_gone_or_in_another_folder(found, good):
    runtime = good.pop("CUDART64_13.DLL")
    assert found(good) == ["error missing-library gpu.dll"]
    assert found(good | {"lib/cudart64_13.dll": runtime}) == ["error missing-library gpu.dll"]


def test_mingws_own_dlls_must_ship_and_visual_cpps_may_be_installed(found, good, pe):
    assert found(good | {"b.exe": pe("b.exe", imports=["libgomp-1.dll"])}) == [
        "error missing-library b.exe"
    ]
    assert found(good | {"b.exe": pe("b.exe", imports=["VCRUNTIME140.dll"])}) == [
        "warning missing-library b.exe"
    ]


@pytest.mark.parametrize(
    ("gpu", "expected"),
    [
        ("sm_89", ["error gpu-code gpu.dll"]),
        ("sm_89 compute_89", ["error ptx-version gpu.dll"]),
        ("sm_89 sm_120a", []),
    ],
)
def test_code_for_the_gpu(found, good, pe, gpu, expected):
    assert found(good | {"gpu.dll": pe("gpu.dll", gpu=gpu)}) == expected


def test_a_runtime_newer_than_the_driver(found, good, project):
    project.write("boards/older.yaml", "extends: windows\ndriver: {cuda: 12.8}")
    assert found(good, "older") == ["error driver-library CUDART64_13.DLL"]


def test_gpu_code_that_nothing_loads(found, good, pe):
    assert found(good | {"a.exe": pe("a.exe")}) == ["warning no-gpu-code gpu.dll"]


def test_a_wheel_is_judged_by_its_tag_and_may_carry_every_launcher(found, good):
    files = {"a/gpu.dll": good["gpu.dll"], "a/arm.exe": for_arm(good["a.exe"])}
    files["a-1.dist-info/RECORD"] = "a/arm.exe,,\n"
    assert found(wheel_of("a", "1", tag="py3-none-win_amd64", files=files)[1]) == []
    assert found(wheel_of("a", "1", tag="py3-none-win_arm64", files=files)[1]) == [
        "error cpu-arch ."
    ]


def test_a_cut_dll_is_damaged(found, good):
    assert found(good | {"gpu.dll": good["gpu.dll"][:2000]}) == ["error damaged-file gpu.dll"]


def test_no_corruption_crashes_the_reader(good):
    whole = good["gpu.dll"]

    @settings(max_examples=300, suppress_health_check=list(HealthCheck))
    @given(st.integers(0, 1200) | st.integers(0, len(whole)), st.binary(min_size=1, max_size=8))
    def holds(at, noise):
        data = whole[:at] + noise + whole[at + len(noise) :]
        if is_binary(data[:HEAD]):
            binary = read_binary(Window.of_file(io.BytesIO(data)), data[:HEAD])
            assert binary.damage or binary.kind in ("program", "library")

    holds()


def test_nvidias_dlls_are_known_to_the_licence_review(cubake, good, project):
    (project.root / "it.zip").write_bytes(zip_of(good | {"bin/nvcc.exe": good["a.exe"]}))
    result = cubake("review", "it.zip")
    assert (result.code, "nvcc.exe" in result.out) == (1, True)
    assert "nvidia-cuda-runtime" in (project.root / "components.csv").read_text()
