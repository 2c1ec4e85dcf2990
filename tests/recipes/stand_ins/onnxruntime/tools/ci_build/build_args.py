import argparse


def parse_arguments():
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for name in ("config", "build_dir", "cuda_version", "cuda_home", "cudnn_home", "parallel"):
        parser.add_argument(f"--{name}", required=True)
    for name in ("build_wheel", "use_cuda", "skip_submodule_sync", "allow_running_as_root"):
        parser.add_argument(f"--{name}", action="store_true", required=True)
    for name in ("build_shared_lib", "skip_tests", "compile_no_warning_as_error"):
        parser.add_argument(f"--{name}", action="store_true")
    parser.add_argument("--no_telemetry", action="store_true", required=True)
    parser.add_argument("--nvcc_threads", default="4")
    parser.add_argument("--ctest_path", default="ctest")
    parser.add_argument("--cmake_generator", default="Unix Makefiles")
    parser.add_argument("--cmake_extra_defines", nargs="+", action="extend")
    return parser.parse_args()
