import argparse
import base64
import hashlib
import platform
import subprocess
import sys
import zipfile
from pathlib import Path

parser = argparse.ArgumentParser(allow_abbrev=False)
for name in ("config", "build_dir", "cuda_version", "cuda_home", "cudnn_home"):
    parser.add_argument(f"--{name}", required=True)
for name in ("parallel", "nvcc_threads"):
    parser.add_argument(f"--{name}", type=int, required=True)
for name in ("build_wheel", "use_cuda", "skip_submodule_sync", "allow_running_as_root"):
    parser.add_argument(f"--{name}", action="store_true", required=True)
for name in ("build_shared_lib", "skip_tests", "compile_no_warning_as_error"):
    parser.add_argument(f"--{name}", action="store_true")
parser.add_argument("--cmake_extra_defines", nargs="+")
arguments = parser.parse_args()
defines = dict(define.split("=") for define in arguments.cmake_extra_defines)

build = Path(arguments.build_dir, arguments.config)
(build / "dist").mkdir(parents=True)
name, url, sha1 = Path("cmake/deps.txt").read_text().splitlines()[1].split(";")
dependency = Path(defines["onnxruntime_CMAKE_DEPS_MIRROR_DIR"], url.removeprefix("https://"))
assert hashlib.sha1(dependency.read_bytes()).hexdigest() == sha1, name

gpu = defines["CMAKE_CUDA_ARCHITECTURES"]
provider = build / "provider.so"
nvcc = [f"{arguments.cuda_home}/bin/nvcc", "-shared", "-Xcompiler=-fPIC", "-cudart=shared"]
nvcc += [f"-gencode=arch=compute_{gpu},code=sm_{gpu}", "kernel.cu", "-o", provider]
subprocess.run(nvcc, check=True)
subprocess.run(["gcc", "-shared", "-xc", "/dev/null", "-o", build / "shared.so"], check=True)

python = f"cp3{sys.version_info.minor}"
tag, info = f"{python}-{python}-linux_{platform.machine()}", "onnxruntime_gpu-1.28.0.dist-info"
files = {
    "onnxruntime/__init__.py": f"BUILT_WITH_JOBS = {arguments.parallel}\n".encode(),
    "onnxruntime/LICENSE": Path("LICENSE").read_bytes(),
    "onnxruntime/capi/libonnxruntime_providers_cuda.so": provider.read_bytes(),
    "onnxruntime/capi/libonnxruntime_providers_shared.so": (build / "shared.so").read_bytes(),
    f"{info}/METADATA": b"Metadata-Version: 2.1\nName: onnxruntime-gpu\nVersion: 1.28.0\n",
    f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n".encode(),
}
record = f"{info}/RECORD,,\n"
with zipfile.ZipFile(build / f"dist/onnxruntime_gpu-1.28.0-{tag}.whl", "w") as wheel:
    for path, content in files.items():
        wheel.writestr(path, content)
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        record += f"{path},sha256={digest},{len(content)}\n"
    wheel.writestr(f"{info}/RECORD", record)
