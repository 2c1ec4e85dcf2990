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
    r"|(cu(blas|dart|dnn|fft|pti|rand|solver|sparse)|npp|nv(infer|jpeg|JitLink|rtc))[\w.-]*\.dll"
)
DRIVER_EXTRA = re.compile(r"libnvidia-pkcs11[\w.-]*")
"""The driver's parts for confidential computing. Each links another OpenSSL."""
ONNXRUNTIME_PROVIDER = re.compile(r"(lib)?onnxruntime_providers_\w+\.(so|dll)")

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

IN_WINDOWS = re.compile(
    r"((api|ext)-ms-[\w-]+|advapi32|avrt|bcrypt\w*|cabinet|cfgmgr32|com(base|ctl32|dlg32)|crypt\w+"
    r"|d2d1|d3d\w+|dbg(core|help)|dnsapi|dwmapi|dwrite|dx(core|gi|va2)|gdi(32|plus)|glu32|hid|imm32"
    r"|imagehlp|iphlpapi|kernel(32|base)|mf|mf(plat|readwrite)|mpr|mscoree|ms(i|img32|vcrt|wsock)"
    r"|ncrypt|netapi32|normaliz|ntdll|ole(32|acc|aut32)|opengl32|pdh|powrprof|propsys|psapi|rpcrt4"
    r"|sechost|secur32|setupapi|sh(core|ell32|lwapi)|ucrtbase|urlmon|user(32|env)|uxtheme|version"
    r"|wevtapi|win(http|inet|mm|trust|usb)|wldap32|ws2_32|wsock32|wtsapi32)\.dll|winspool\.drv"
)
"""In lower case, as the next."""
VISUAL_CPP = re.compile(r"(vcruntime|msvcp|vcomp|concrt)140\w*\.dll")
