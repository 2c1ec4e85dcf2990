import shutil
import subprocess
import sys
from pathlib import Path

from build_args import parse_arguments

arguments = parse_arguments()
assert shutil.which(arguments.ctest_path), "ctest is looked for even if no test is run"
source, build = Path(__file__).resolve().parents[2], Path(arguments.build_dir, arguments.config)
defines = [
    f"CMAKE_BUILD_TYPE={arguments.config}",
    f"Python_EXECUTABLE={sys.executable}",
    f"CMAKE_CUDA_COMPILER={arguments.cuda_home}/bin/nvcc",
    f"onnxruntime_CUDNN_HOME={arguments.cudnn_home}",
    f"onnxruntime_NVCC_THREADS={arguments.nvcc_threads}",
    *arguments.cmake_extra_defines,
]
package = [sys.executable, source / "setup.py", "bdist_wheel", "--wheel_name_suffix=gpu"]
build.mkdir(parents=True)
for command in (
    [
        "cmake",
        source / "cmake",
        "-G",
        arguments.cmake_generator,
        *(f"-D{text}" for text in defines),
    ],
    ["cmake", "--build", ".", "--", f"-j{arguments.parallel}"],
    [*package, f"--cuda_version={arguments.cuda_version}"],
):
    subprocess.run(command, cwd=build, check=True)
