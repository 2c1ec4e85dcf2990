# yaml-language-server: $schema=../schemas/recipe.json
description: NVRTC alone, for an image without cuda-math
version: "13"
supplier: NVIDIA Corporation
license: LicenseRef-NVIDIA-CUDA-EULA
homepage: https://developer.nvidia.com/cuda-toolkit
needs: [cuda-runtime]
sources:
  - pypi: cuda-toolkit[nvrtc]
files:
  drop: [python/nvidia/cu13/include]
  # Nothing is left for this layer when cuda-math lies below it.
  link: [{from: python/nvidia/cu13/lib/*.so.*, to: lib, optional: true}]
claims:
  opens: [libnvrtc.so.13]
