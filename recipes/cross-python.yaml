# yaml-language-server: $schema=../schemas/recipe.json
# A recipe gets this on top of its own toolchain by having `build.python`; see docs/guides/wheels.md.
kind: toolchain
description: A Python that runs on the builder and builds extensions for the board
version: "{{ options.python }}"
supplier: Python Software Foundation
license: Python-2.0
options:
  python:
    default: "3.13"
    choices: ["3.10", "3.11", "3.12", "3.13", "3.14"]
    description: Set from `build.python.version`, or else from the base
  link_only:
    type: list
    default:
      - nvidia-cublas*
      - nvidia-cuda-cupti*
      - nvidia-cuda-nvrtc*
      - nvidia-cudnn-cu*
      - nvidia-cufft*
      - nvidia-cufile*
      - nvidia-curand*
      - nvidia-cusolver*
      - nvidia-cusparse*
      - nvidia-nccl*
      - nvidia-npp*
      - nvidia-nvjitlink*
      - nvidia-nvshmem*
    description: Packages that are taken for the board alone, since the builder has no GPU to use
  unused:
    type: list
    default: [cuda-bindings, triton]
    description: Dependencies that neither a build nor an import needs
debian: {suite: bookworm, python: "{{ options.python }}", glibc: "2.36", packages: []}
sources:
  - conda: "python=={{ {'3.10': '3.10.20', '3.11': '3.11.15', '3.12': '3.12.13', '3.13': '3.13.13',
      '3.14': '3.14.4'}[options.python] }}"
  # That Python needs newer ones of these than Debian 12 has.
  - conda: libexpat==2.8.5
  - conda: libmpdec==4.0.0
  - conda: openssl==3.6.4
  - pypi: build
  - path: cross-python
files:
  keep:
    - {from: bin/python*, to: bin}
    - {from: include/python3*, to: include}
    - {from: lib/lib*.so*, to: lib}
    - {from: "lib/python{{ options.python }}", to: lib}
  drop: ["**/__pycache__", lib/python3*/idlelib, lib/python3*/test, lib/python3*/config-*/*.a]
env:
  PATH: /usr/local/cross/wrappers:/usr/local/cross/bin:/usr/local/cuda/bin:/usr/local/bin:/usr/bin:/usr/sbin
  CUBAKE_TARGET_PACKAGES: /usr/local/cross/target/python
  CUBAKE_TRIPLET: "{{ board.triplet }}"
  CMAKE_TOOLCHAIN_FILE: /usr/local/cross/toolchain.cmake
  CMAKE_GENERATOR: Ninja
  # CMake 4 refuses a project whose cmake_minimum_required is older than this.
  CMAKE_POLICY_VERSION_MINIMUM: "3.5"
  TORCH_CUDA_ARCH_LIST: >-
    {% for sm in boards | map(attribute='sm') | unique
    %}{{ ';' if not loop.first else '' }}{{ sm[:-1] }}.{{ sm[-1] }}{% endfor %}
  # The wrappers call ccache themselves.
  TORCH_NO_COMPILER_WRAPPER: "1"
  # Many a setup.py leaves its kernels out on a machine with no GPU, unless this is set.
  FORCE_CUDA: "1"
  # By default the folder has a random name, which defeats ccache and gets into the binaries.
  SKBUILD_BUILD_DIR: /stage/build/cmake
  # cross-meson and cross-rust write these files, in a build that needs them.
  CUBAKE_MESON_CROSS_FILE: /usr/local/cross/meson.ini
  CARGO_HOME: /usr/local/cross/cargo
  PYO3_CROSS_LIB_DIR: /usr/local/cross/pyo3
  CARGO_BUILD_TARGET: "{{ board.cpu.arch }}-unknown-linux-gnu"
  PIP_NO_INDEX: "1"
  PYTHONHASHSEED: "0"
  PYTHONUNBUFFERED: "1"
build:
  kind: script
  script: |
    /usr/local/cross/bin/python3 /usr/local/cross/tools/set_up.py
