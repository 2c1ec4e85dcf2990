# yaml-language-server: $schema=../schemas/recipe.json
description: The CUDA runtime and cuBLAS
version: "{{ options.version }}"
supplier: NVIDIA Corporation
license: LicenseRef-NVIDIA-CUDA-EULA
homepage: https://developer.nvidia.com/cuda-toolkit
options:
  version:
    default: 13.2.2
    description: The CUDA 13 release of the whole image; 13.2.2 has cudart 13.2.86
    follows: cuda-toolkit
provided_by: [libcudart.so.13, libcublas.so.13]
sources:
  - pypi: "cuda-toolkit[cudart,cublas]=={{ options.version }}"
    # torch pins a cuBLAS of its own, which is not always that of its CUDA release.
    loose: ["cuda-toolkit[cudart]>=13,<14", "nvidia-cublas>=13,<14"]
    omit: [nvidia-cuda-nvrtc]
pins: ["cuda-toolkit[all]=={{ options.version }}"]
files:
  drop: [python/nvidia/cu13/include, python/nvidia/cu13/lib/*.a, python/nvidia/cu13/lib/libnvblas*]
  link: [{from: python/nvidia/cu13/lib/*.so.*, to: lib}]
env:
  CUDA_VERSION: "{{ options.version }}"
  # Any CUDA 13 driver runs it, as long as the image holds machine code for the GPU.
  NVIDIA_REQUIRE_CUDA: cuda>=13.0
checks:
  - name: libraries-load
    run:
      - python3
      - -c
      - import ctypes, sys; [ctypes.CDLL(name) for name in sys.argv[1:]]
      - "{{ prefix }}/lib/libcudart.so.13"
      - "{{ prefix }}/lib/libcublas.so.13"
