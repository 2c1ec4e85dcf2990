import sys
from pathlib import Path

from setuptools import setup
from wheel.bdist_wheel import bdist_wheel

cuda = sys.argv.pop().removeprefix("--cuda_version=")
suffix = sys.argv.pop().removeprefix("--wheel_name_suffix=")


class PlatformWheel(bdist_wheel):
    """CMake has made the libraries, so setuptools knows of no extension."""

    def finalize_options(self):
        super().finalize_options()
        self.root_is_pure = False


setup(
    name=f"onnxruntime-{suffix}",
    version=Path(__file__).with_name("VERSION_NUMBER").read_text().strip(),
    license="MIT License",
    packages=["onnxruntime", "onnxruntime.capi"],
    package_data={"onnxruntime": ["LICENSE", "capi/*.so"]},
    install_requires=["flatbuffers", "numpy", "packaging", "protobuf"],
    extras_require={"cuda": [f"nvidia-cuda-runtime~={cuda.partition('.')[0]}.0"]},
    cmdclass={"bdist_wheel": PlatformWheel},
)
