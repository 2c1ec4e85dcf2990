"""Recognises the driver's library by its name. Other libraries are described in `knowledge/`."""

import re

from cubake.spec.catalog import shipped_knowledge
from cubake.spec.knowledge import Trait, any_of

# auditwheel puts a hash in the name of a library that it copies.
LIBCUDA = re.compile(r"libcuda(-[0-9a-f]{8})?\.so(\.[\d.]+)?")

_TRAITS: dict[str, Trait] = {
    "NVIDIA": "picks-gpu-code",
    "DRIVER_EXTRA": "driver-extra",
    "ONNXRUNTIME_PROVIDER": "has-extra-kernels",
    "IN_EVERY_OS": "in-every-os",
    "IN_OS_PACKAGES": "in-os-packages",
    "IN_WINDOWS": "in-windows",
    "VISUAL_CPP": "visual-cpp",
}


def __getattr__(name: str) -> re.Pattern[str]:
    """Make the patterns that cubake 0.1.0 had here from the shipped knowledge."""
    if name in _TRAITS:
        return shipped_knowledge().pattern(_TRAITS[name])
    if name == "CUDNN":
        return any_of(part for suite in shipped_knowledge().suites for part in suite.names)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
