"""build-cuda.ps1 under the real PowerShell and nvcc. Windows' own programs are stood in for."""

import asyncio
import subprocess

import pytest
from filelock import FileLock
from support.compilers import install_toolkit, tools_folder

from cubake.spec.catalog import shipped_root

pytestmark = pytest.mark.timeout(600)

POWERSHELL = "7.6.6"
SCRIPT = shipped_root() / "recipes/colibri-windows/build-cuda.ps1"
ENGINE = """
[ "$COLI_CUDA" = 1 ] && [ -d "$SNAP" ] || exit 9
if [ -f "${0%/*}/coli_cuda.dll" ]; then echo "[CUDA] device 0: RTX, 16.0 GB VRAM, sm_120" >&2
else echo "[CUDA] requested backend is unavailable" >&2; fi
exit 2
"""
OLD_NVCC = """[ "$1" = --version ] && echo 'release 12.6, V12.6.85' || echo 'sm_50 sm_89 sm_90'"""


@pytest.fixture(scope="module")
def powershell():
    import rattler

    folder = tools_folder() / f"powershell-{POWERSHELL}"

    async def install():
        machine = rattler.VirtualPackage.detect()
        wanted = [f"powershell=={POWERSHELL}"]
        records = await rattler.solve(["conda-forge"], wanted, virtual_packages=machine)
        await rattler.install(records, folder, show_progress=False)

    with FileLock(f"{folder}.lock"):
        if not (folder / "installed").exists():
            asyncio.run(install())
            (folder / "installed").touch()
    return folder / "bin/pwsh"


class Machine:
    """One on which all is well, until a test changes it."""

    def __init__(self, root, powershell):
        self.root, self.powershell, self.smart_app_control = root, powershell, 0
        self.home = root / "my [zip], 模型"
        self.program("bin/cl", "echo 'Compilatore Microsoft versione 19.44 per x64' >&2")
        self.program("bin/sh", "")
        self.program("bin/make", 'echo "$@" > "$2/coli_cuda.dll"')
        self.program("bin/python", "")
        self.program("cuda/bin/nvcc", f'exec "{install_toolkit("13.2")}/bin/nvcc" "$@"')
        self.program("cuda/bin/x64/cudart64_13.dll", "")
        self.program(self.home / "colibri.exe", ENGINE)
        (self.home / "source/c").mkdir(parents=True)
        (self.home / SCRIPT.name).write_text(SCRIPT.read_text("ascii").replace("@GPU@", "120"))

    def program(self, path, text):
        path = self.root / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)

    def run(self, flags=""):
        state = f"VerifiedAndReputablePolicyState = {self.smart_app_control}"
        registry = f"function Get-ItemProperty {{ @{{ {state} }} }}"
        if self.smart_app_control is None:
            registry = ""
        folders = (self.root / name for name in ("WindowsApps", "bin", "cuda/bin"))
        path = f"$env:PATH = '{':'.join(map(str, folders))}'"
        command = f"{registry}; {path}; & ./{SCRIPT.name} {flags}; exit $LASTEXITCODE"
        done = subprocess.run(
            [self.powershell, "-NoProfile", "-NonInteractive", "-Command", command],
            cwd=self.home,
            env={"HOME": str(self.root), "POWERSHELL_TELEMETRY_OPTOUT": "1"},
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert done.stderr == ""
        return done.returncode, done.stdout


@pytest.fixture
def machine(tmp_path, powershell):
    return Machine(tmp_path, powershell)


def test_it_builds_the_dll_and_finds_the_gpu_tier_on(machine):
    machine.smart_app_control = None  # No such key, as on Windows 10.
    code, output = machine.run()
    assert (code, "The GPU tier is ON: RTX, 16.0 GB VRAM, sm_120" in output) == (0, True)
    assert "cuda-dll CUDA_ARCH=sm_120 CUDA_HOME=/" in (machine.home / "coli_cuda.dll").read_text()
    assert {path.name for path in machine.home.iterdir()} == {
        *(SCRIPT.name, "colibri.exe", "source", "coli_cuda.dll", "cudart64_13.dll")
    }


def test_every_trap_is_named_with_its_fix_before_anything_is_built(machine):
    for name in ("cl", "sh", "python"):
        (machine.root / "bin" / name).unlink()
    machine.program("cuda/bin/nvcc", OLD_NVCC)
    machine.program("WindowsApps/python", "exit 49")
    machine.smart_app_control = 1
    code, output = machine.run()
    problems = output.split("problem: ")[1:]
    expected = [
        ("cl, the compiler", "x64 Native Tools"),
        ("Not on PATH: sh.exe.", r"C:\msys64\usr\bin"),
        ("CUDA 12.6 is too old for sm_120", "CUDA 12.8 or newer"),
        ("Smart App Control is on", "App & browser control"),
        ("python is only the alias", "App execution aliases"),
    ]
    for problem, (what, fix) in zip(problems, expected, strict=True):
        assert problem.startswith(what) and fix in problem.partition("Fix:")[2]
    assert (code, list(machine.home.rglob("*.dll"))) == (3, [])


def test_look_alikes_are_no_traps(machine):
    machine.program("cuda/bin/nvcc", OLD_NVCC)
    (machine.root / "bin/python").unlink()
    machine.program("WindowsApps/python", "")  # The Store's real Python.
    machine.smart_app_control = 2  # It only evaluates.
    assert machine.run("-CheckOnly -Gpu 8.9") == (
        0,
        "This machine can build coli_cuda.dll for sm_89.\n",
    )


def test_the_32_bit_compiler_and_a_gpu_that_cuda_has_dropped(machine):
    machine.program("bin/cl", "echo 'Microsoft C/C++ Compiler for x86' >&2")
    code, output = machine.run("-Gpu sm_61")
    assert (code, "32-bit" in output, "13.2 no longer knows sm_61" in output) == (3, True, True)


def test_a_failed_build_does_not_pass_off_an_old_dll(machine):
    machine.program(machine.home / "source/c/coli_cuda.dll", "")
    machine.program("bin/make", "")
    code, output = machine.run()
    assert (code, "The build failed" in output) == (1, True)


@pytest.mark.parametrize(
    ("engine", "flags", "words"),
    [
        (ENGINE, "-StatusOnly", "There is no coli_cuda.dll"),
        (ENGINE, "-Gpu 121", "Give -Gpu 120"),
        ("echo 'CUDA was requested, but this binary is CPU-only' >&2", "", "has no loader"),
        ("echo '[CUDA] device discovery: no driver' >&2", "", "device discovery: no driver"),
    ],
    ids=["no DLL", "another GPU", "no loader", "no driver"],
)
def test_it_says_why_the_gpu_tier_is_off(machine, engine, flags, words):
    machine.program(machine.home / "colibri.exe", engine)
    code, output = machine.run(flags)
    assert (code, "The GPU tier is OFF" in output, words in output) == (1, True, True)
