"""The recipes' check that a library links, with the real loader."""

import os
import subprocess
import sys

import pytest

from cubake.spec.catalog import shipped_root


@pytest.mark.parametrize(
    ("absent", "driver_has", "unresolved"),
    [
        ("", "cuInit", ""),
        ("libcuda.so.1", "cuInit", ""),
        ("libnvrm_gpu.so", "cuInit", ""),
        ("libnvrm_gpu.so", "cuOther", "unresolved: cuInit\n"),
        ("libhelper.so", "cuInit", "unresolved: helper, libhelper.so\n"),
    ],
)
def test_only_the_driver_and_its_needs_may_be_absent(tmp_path, absent, driver_has, unresolved):
    def library(name, source, *needs):
        command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", name, "-L.", "-Wl,--no-as-needed"]
        command += [f"-l:{one}" for one in needs]
        subprocess.run(command, input=source, text=True, cwd=tmp_path, check=True)

    library("libnvrm_gpu.so", "void NvRm() {}")
    library("libhelper.so", "void helper() {}")
    library("libcuda.so.1", f"void NvRm(); void {driver_has}() {{ NvRm(); }}", "libnvrm_gpu.so")
    ours = "void cuInit(), helper(); void run() { cuInit(); helper(); }"
    library("libours.so", ours, "libcuda.so.1", "libhelper.so")
    if absent:
        (tmp_path / absent).unlink()
    done = subprocess.run(
        [sys.executable, shipped_root() / "recipes/shared/links.py", tmp_path / "libours.so"],
        env=os.environ | {"LD_LIBRARY_PATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (bool(unresolved), unresolved)
