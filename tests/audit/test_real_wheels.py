"""Published wheels: four gigabytes to download, so they are among the slow tests."""

import re
import zipfile
from collections import Counter
from datetime import date
from pathlib import Path

import pytest
from support.compilers import install_toolkit, run

from cubake.audit.run import audit
from cubake.inventory.read import read_path
from cubake.spec.catalog import Catalog
from cubake.store import Store
from cubake.targets.python_packages import PackageReader
from cubake.workspace import Workspace

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]
# The user's own store, taken before a test replaces it, keeps the downloads between runs.
DOWNLOADS = Store.default()


def fetch_wheel(requirement, board):
    return PackageReader(Workspace(Catalog(Path.cwd()), DOWNLOADS)).download(requirement, board)


@pytest.mark.parametrize(
    ("requirement", "thor", "gb10"),
    [
        ("onnxruntime-gpu==1.29.0", "fail", "pass"),
        ("onnxruntime-gpu==1.32.0", "pass", "pass"),
        ("nvidia-cublas==13.4.1.3", "pass", "pass"),
    ],
)
def test_verdicts_and_counts(board, knowledge, store, tmp_path, requirement, thor, gb10):
    wheel, _ = fetch_wheel(requirement, board("thor"))
    inventory = read_path(wheel, store)
    reports = [
        audit(inventory, board(name), today=date.today(), knowledge=knowledge)
        for name in ("thor", "gb10")
    ]
    assert [report.verdict for report in reports] == [thor, gb10]

    assert_entries_match_cuobjdump(wheel, inventory, tmp_path)


NO_ERROR, CLEAN, ERROR = {"pass", "warn"}, {"pass"}, {"fail"}


@pytest.mark.parametrize(
    ("requirement", "thor", "gb10"),
    [
        ("vllm==0.33.0", NO_ERROR, NO_ERROR),
        ("bitsandbytes==0.50.2", NO_ERROR, NO_ERROR),
        ("sglang-kernel==0.4.10", NO_ERROR, NO_ERROR),
        ("flashinfer-python==0.7.2.post1", NO_ERROR, NO_ERROR),
        ("nvidia-cusparselt-cu13==0.8.0", NO_ERROR, NO_ERROR),
        ("nvidia-cusparselt-cu13==0.8.1", NO_ERROR, NO_ERROR),
        ("torch==2.15.0", CLEAN, CLEAN),
        ("torchvision==0.29.2", CLEAN, CLEAN),
        ("cupy-cuda13x==14.2.0", CLEAN, CLEAN),
        ("warp-lang==1.20.1", CLEAN, CLEAN),
        ("setuptools==84.2.1", CLEAN, CLEAN),
        ("triton==3.9.0", CLEAN, CLEAN),
        ("numba-cuda==0.30.4", CLEAN, CLEAN),
        ("sgl-kernel==0.3.21", ERROR, ERROR),
        ("flashinfer-cubin==0.6.13", ERROR, ERROR),
        ("xgboost==3.4.1", ERROR, CLEAN),
        ("mlx-cuda-13==0.32.5", ERROR, CLEAN),
        ("libraft-cu13==26.10.0", ERROR, CLEAN),
        ("nixl-cu13==1.5.2", CLEAN, CLEAN),
        ("jax-cuda13-plugin==0.12.1", CLEAN, CLEAN),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_verdicts_on_python_packages(board, knowledge, store, requirement, thor, gb10):
    wheel, _ = fetch_wheel(requirement, board("thor"))
    inventory = read_path(wheel, store)
    for name, verdicts in (("thor", thor), ("gb10", gb10)):
        report = audit(inventory, board(name), today=date.today(), knowledge=knowledge)
        assert report.verdict in verdicts, report.findings


def test_a_windows_wheel(board, knowledge, store, tmp_path):
    """It has machine code up to sm_89, and for sm_120 in only some of its fat binaries."""
    wheel, name = fetch_wheel("onnxruntime-gpu==1.32.0", board("windows"))
    assert name.endswith("win_amd64.whl")
    inventory = read_path(wheel, store)
    verdicts = {}
    for gpu in ("7.0", "8.9", "12.0"):
        on = board("windows").model_copy(update={"compute_capability": gpu})
        verdicts[gpu] = audit(inventory, on, today=date.today(), knowledge=knowledge).verdict
    assert verdicts == {"7.0": "fail", "8.9": "pass", "12.0": "warn"}
    on_linux = audit(inventory, board("hopper"), today=date.today(), knowledge=knowledge)
    assert on_linux.verdict == "fail"
    assert_entries_match_cuobjdump(wheel, inventory, tmp_path)


def gpu_code_as_elf(dll):
    """Linux's cuobjdump reads no PE files."""
    objcopy, raw, elf = "x86_64-w64-mingw32-objcopy", dll.with_suffix(".raw"), dll.with_suffix(".o")
    run(objcopy, "-Obinary", "--only-section=.nv_fatb", dll, raw)
    run(objcopy, "-Ibinary", "-Oelf64-x86-64", "--rename-section=.data=.nv_fatbin", raw, elf)
    return elf


def assert_entries_match_cuobjdump(wheel, inventory, tmp_path):
    with_code = [pair for pair in inventory.binaries if pair[1].fat_binaries]
    assert with_code
    for entry, binary in with_code:
        with zipfile.ZipFile(wheel) as archive:
            path = Path(archive.extract(entry.path, tmp_path))
        if path.suffix == ".dll":
            path = gpu_code_as_elf(path)
        listing = run(install_toolkit("13.2") / "bin/cuobjdump", "-lelf", "-lptx", path)
        theirs = Counter(re.findall(r"\.sm_(\d+a?)f?\.(cubin|ptx)$", listing, re.MULTILINE))
        ours = Counter(
            (f"{piece.sm}{piece.mark.strip('f')}", piece.kind)
            for group in binary.fat_binaries
            if group.section.startswith(".nv_fatb")
            for piece in group.entries * group.count
        )
        print(entry.name, ours.total())
        assert ours == theirs
        path.unlink()
