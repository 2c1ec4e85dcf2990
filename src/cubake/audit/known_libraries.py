"""Families of libraries, by soname."""

import re

_HASH = r"(-[0-9a-f]{8})?"
"""auditwheel puts a hash in the name of a library that it copies."""

LIBCUDA = re.compile(rf"libcuda{_HASH}\.so(\.[\d.]+)?")
CUDNN = re.compile(r"libcudnn(_\w+)?\.so(\.[\d.]+)?")
NVIDIA = re.compile(
    r"lib(cublas|cudart|cudnn|cudss|cufft|cufile|cupti|curand|cusolver|cusparse|cutensor|custatevec"
    r"|nccl|npp|nvblas|nvcomp|nvinfer|nvjpeg|nvJitLink|nvrtc|nvshmem|nvidia-|cudadebugger"
    rf"|cuda(?={_HASH}\.so))[\w.-]*"
)
DRIVER_EXTRA = re.compile(r"libnvidia-pkcs11[\w.-]*")
"""The driver's parts for confidential computing. Each links another OpenSSL."""
ONNXRUNTIME_PROVIDER = re.compile(r"libonnxruntime_providers_\w+\.so")

IN_EVERY_OS = re.compile(
    r"(lib(c|m|mvec|dl|rt|pthread|util|resolv|anl|nsl|crypt|stdc\+\+|gcc_s|z)|ld-linux[\w-]*)"
    r"\.so\.\d"
)
"""What a board's OS cannot be installed without."""
IN_OS_PACKAGES = re.compile(
    r"lib(gomp|atomic|gfortran|ssl|crypto|curl|numa|zstd|lzma|bz2|ffi|expat|uuid|sqlite3|tinfo"
    r"|python3[\d.]*|ibverbs|rdmacm|GL|EGL|X11|Xext|glib-2\.0|gobject-2\.0|gthread-2\.0)\.so[\d.]*"
)
"""What a board's OS may or may not have installed."""
