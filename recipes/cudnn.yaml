# yaml-language-server: $schema=../schemas/recipe.json
description: cuDNN for CUDA 13
version: "{{ options.version }}"
supplier: NVIDIA Corporation
license: LicenseRef-NVIDIA-cuDNN-SLA
homepage: https://developer.nvidia.com/cudnn
needs: [cuda-runtime, cuda-math]
options:
  version:
    default: 9.29.0.40
    description: The version of nvidia-cudnn-cu13
    follows: nvidia-cudnn-cu13
provided_by: [libcudnn.so.9, libcudart.so.13]
sources:
  - pypi: "nvidia-cudnn-cu13=={{ options.version }}"
    loose: ["nvidia-cudnn-cu13>=9,<10"]
files:
  drop: [python/nvidia/cudnn/include]
  link: [{from: python/nvidia/cudnn/lib/*.so.*, to: lib}]
claims:
  opens: [libcublasLt.so.13, libnvrtc.so.13]
checks:
  - name: library-loads
    run: [python3, -c, 'import ctypes; print(ctypes.CDLL("libcudnn.so.9").cudnnGetVersion())']
    expect: '^9\d{4}$'
