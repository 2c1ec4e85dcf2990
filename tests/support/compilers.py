"""Real nvcc and gcc, for tiny fixtures. NVIDIA's wheels are pinned by hash, and cached."""

import functools
import hashlib
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs
from filelock import FileLock
from uv import find_uv_bin

KERNEL = """
__global__ void fill_{name}(int *cell) {{ *cell = 1; }}
extern "C" void launch_{name}(int *cell) {{ fill_{name}<<<1, 1>>>(cell); }}
"""


def run(*command, timeout=600, **options):
    done = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, timeout=timeout, **options
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


def tools_folder():
    cache = Path(os.environ.get("CUBAKE_TEST_CACHE") or platformdirs.user_cache_dir("cubake-tests"))
    cache.mkdir(parents=True, exist_ok=True)
    return cache


@functools.cache
def install_toolkit(release, arch=None):
    """The folder with `bin` and `lib` of a release that has a cuda-RELEASE.txt beside this file."""
    pins = Path(__file__).with_name(f"cuda-{release}.txt")
    arch = arch or platform.machine()
    digest = hashlib.sha256(pins.read_bytes()).hexdigest()
    folder = tools_folder() / f"cuda-{release}-{arch}-{digest[:12]}"
    with FileLock(f"{folder}.lock"):
        if not folder.is_dir():
            draft = folder.with_name(f"{folder.name}.draft")
            shutil.rmtree(draft, ignore_errors=True)
            run(
                *(find_uv_bin(), "pip", "install", "--no-python-downloads", "--no-deps"),
                *("--python", sys.executable, "--python-platform", f"{arch}-manylinux_2_34"),
                *("--require-hashes", "--requirement", pins, "--target", draft),
            )
            draft.rename(folder)
    return next(folder.glob("nvidia/*/bin")).parent


def gcc_for(arch, program="gcc"):
    found = shutil.which(f"{arch}-linux-gnu-{program}")
    assert found, f"The tests need the package g++-{arch.replace('_', '-')}-linux-gnu."
    return found


def gencode(target):
    """`sm_110a` is a cubin, and `compute_80` is PTX."""
    return f"-gencode=arch=compute_{target.partition('_')[2]},code={target}"


class Compilers:
    """Each method gives the path of its output, and compiles the same thing only once."""

    def __init__(self, folder):
        self._folder = folder

    def c(self, source="", *flags, arch="aarch64"):
        return self._make(gcc_for(arch), ".c", source, (*flags, "-fPIC"))

    def library(self, soname, *flags, source="", arch="aarch64"):
        """It needs each library among the flags, whether it calls it or not."""
        name = (f"-Wl,-soname,{soname}",) if soname else ()
        return self.c(source, "-shared", "-Wl,--no-as-needed", *name, *flags, arch=arch)

    def program(self, *flags, source="int main(void) { return 0; }", arch="aarch64"):
        lenient = ("-Wl,--no-as-needed", "-Wl,--allow-shlib-undefined")
        return self.c(source, *lenient, *flags, arch=arch)

    def system_library(self, name, arch="aarch64"):
        return Path(run(gcc_for(arch), f"-print-file-name={name}").strip()).resolve()

    def cuda(self, *flags, source=None, release="13.2", arch="aarch64"):
        source = KERNEL.format(name="a") if source is None else source
        host = ("-ccbin", gcc_for(arch, "g++"), "-Xcompiler=-fPIC")
        return self._make(install_toolkit(release) / "bin/nvcc", ".cu", source, (*host, *flags))

    def cuda_object(self, targets, *flags, name="a", **options):
        source = KERNEL.format(name=name)
        return self.cuda("-c", *map(gencode, targets.split()), *flags, source=source, **options)

    def cuda_library(self, *modules, flags=(), soname="", release="13.2", arch="aarch64"):
        """A fat binary per module, such as "sm_90a compute_80". No CUDA runtime is linked in."""
        objects = [
            self.cuda_object(targets, name=chr(ord("a") + index), release=release, arch=arch)
            for index, targets in enumerate(modules)
        ]
        return self.library(soname, *objects, *flags, arch=arch)

    def linked_by_nvcc(self, targets, arch="aarch64"):
        """A library as nvcc makes it by default: with its link stub, and the runtime inside."""
        runtime = f"-L{install_toolkit('13.2', arch) / 'lib'}"
        return self.cuda("-shared", runtime, *map(gencode, targets.split()), arch=arch)

    def _make(self, compiler, suffix, source, flags):
        key = hashlib.sha256(repr((compiler, source, flags)).encode()).hexdigest()[:16]
        output = self._folder / f"{key}.out"
        if not output.exists():
            output.with_suffix(suffix).write_text(source)
            run(compiler, output.with_suffix(suffix), *flags, "-o", output)
        return output
