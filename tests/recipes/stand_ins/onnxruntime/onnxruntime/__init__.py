from onnxruntime.capi.onnxruntime_pybind11_state import zeros

assert zeros().tolist() == [0, 0, 0]
