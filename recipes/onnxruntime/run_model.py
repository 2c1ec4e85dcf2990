"""Runs Conv, Relu and MatMul on one execution provider alone, and compares with NumPy.

On a GPU these go through cuDNN, onnxruntime's own kernels and cuBLAS.
"""

import sys

import numpy as np
import onnxruntime


def field(number, value):
    """One protobuf field. The image has no onnx package to build a model with."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def node(operator, inputs, output):
    return b"".join(field(1, name) for name in inputs) + field(2, output) + field(4, operator)


def float_tensor(name, shape):
    dimensions = b"".join(field(1, field(1, size)) for size in shape)
    return field(1, name) + field(2, field(1, field(1, 1) + field(2, dimensions)))


# Small whole numbers, so that TF32 on a GPU gives the same result as float32.
random = np.random.default_rng(0)
shapes = {"image": (1, 1, 6, 6), "kernel": (1, 1, 3, 3), "matrix": (4, 2)}
inputs = {name: random.integers(-3, 4, size).astype(np.float32) for name, size in shapes.items()}
windows = np.lib.stride_tricks.sliding_window_view(inputs["image"], (3, 3), axis=(2, 3))
convolved = (windows * inputs["kernel"][0, 0]).sum(axis=(-1, -2))
expected = np.maximum(convolved, 0) @ inputs["matrix"]

graph = b"".join(
    [
        field(1, node("Conv", ["image", "kernel"], "convolved")),
        field(1, node("Relu", ["convolved"], "positive")),
        field(1, node("MatMul", ["positive", "matrix"], "result")),
        field(2, "check"),
        *(field(11, float_tensor(name, shape)) for name, shape in shapes.items()),
        field(12, float_tensor("result", expected.shape)),
    ]
)
model = field(1, 8) + field(7, graph) + field(8, field(2, 17))  # IR version 8, opset 17

provider = sys.argv[1]
options = onnxruntime.SessionOptions()
if provider != "CPUExecutionProvider":
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
session = onnxruntime.InferenceSession(model, options, providers=[provider], enable_fallback=0)
if session.get_providers()[0] != provider:
    sys.exit(f"onnxruntime chose {session.get_providers()}, not {provider}")
[result] = session.run(None, inputs)
if not expected.any() or not np.allclose(result, expected, atol=1e-2):
    sys.exit(f"expected {expected.ravel()}, got {result.ravel()}")
print(f"onnxruntime {onnxruntime.__version__} on {provider}: {result.size} numbers are right")
