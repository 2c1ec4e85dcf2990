# yaml-language-server: $schema=../schemas/recipe.json
description: cuFFT, cuRAND and NVRTC of cuda-runtime's CUDA release, and nvJitLink
version: "13"
supplier: NVIDIA Corporation
license: LicenseRef-NVIDIA-CUDA-EULA
homepage: https://developer.nvidia.com/cuda-toolkit
needs: [cuda-runtime]
provided_by: [libcufft.so.12, libcurand.so.10, libnvrtc.so.13]
sources:
  - pypi: cuda-toolkit[cufft,curand,nvrtc]
  # cuFFT opens it. cuda-toolkit accepts any newer 13.x, and 13.2's licence text does not list it.
  - pypi: nvidia-nvjitlink>=13.5
    loose: ["nvidia-nvjitlink>=13,<14"]
files:
  drop:
    - python/nvidia/cu13/include
    - python/nvidia/cu13/lib/libcufftw*
  link: [{from: python/nvidia/cu13/lib/*.so.*, to: lib}]
claims:
  opens: [libnvJitLink.so.13]
checks:
  - name: libraries-load
    run:
      - python3
      - -c
      - import ctypes, sys; [ctypes.CDLL(name) for name in sys.argv[1:]]
      - libcufft.so.12
      - libcurand.so.10
      - libnvrtc.so.13
