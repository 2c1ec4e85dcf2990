# yaml-language-server: $schema=../schemas/recipe.json
description: onnxruntime-gpu, the official wheel
version: "{{ options.version }}"
supplier: Microsoft Corporation
license: MIT
homepage: https://onnxruntime.ai
needs: [cuda-runtime, cuda-math, cudnn]
options:
  version: {default: 1.32.0, description: The version of onnxruntime-gpu}
sources:
  - pypi: "onnxruntime-gpu=={{ options.version }}"
pins: ["onnxruntime-gpu[cuda,cudnn]=={{ options.version }}"]
claims:
  gpu_code: [python/onnxruntime/capi/libonnxruntime_providers_cuda.so]
  opens: [libcudnn.so.9, libcufft.so.12, libnvrtc.so.13]
checks:
  - name: right-numbers
    run: [python3, run_model.py, CPUExecutionProvider]
    files: [onnxruntime/run_model.py]
    timeout: 300
  - name: cuda-provider-links
    run:
      - python3
      - links.py
      - "{{ prefix }}/python/onnxruntime/capi/libonnxruntime_providers_cuda.so"
      - "{{ prefix }}/python/onnxruntime/capi/libonnxruntime_providers_shared.so"
    files: [shared/links.py]
  - name: right-numbers-on-gpu
    run: [python3, run_model.py, CUDAExecutionProvider]
    files: [onnxruntime/run_model.py]
    gpu: true
