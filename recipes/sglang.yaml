# yaml-language-server: $schema=../schemas/recipe.json
description: SGLang with FlashInfer, and the compilers that they need at run time
version: "{{ options.version }}"
supplier: The SGLang project
license: Apache-2.0
homepage: https://github.com/sgl-project/sglang
options:
  version: {default: 0.5.23, description: The version of SGLang}
needs: [torch, cuda-jit]
sources:
  - pypi: "sglang=={{ options.version }}"
    # They have code only for data-centre GPUs. SGLang imports them only for DeepEP and FlashMLA.
    omit: [sgl-deep-ep, sgl-flash-mla]
files:
  # sglang-kernel's one wheel is for every Python, but this module of it only for 3.10.
  drop: [python/sgl_kernel/infllm_ops.cpython-310-*.so]
state: [kernels]
env:
  # Otherwise FlashInfer starts a compile of 3 to 8 GB on every core. Humming takes all cores too.
  MAX_JOBS: "3"
  HUMMING_MAX_PARALLEL_BUILD_WORKERS: "3"
  # SGLang puts FlashInfer's, TileLang's and DeepGEMM's kernels under the first.
  SGLANG_CACHE_DIR: "{{ prefix }}/var/kernels/sglang"
  SGLANG_JIT_CACHE_DIR: "{{ prefix }}/var/kernels/sglang/jit"
  CUTE_DSL_CACHE_DIR: "{{ prefix }}/var/kernels/cute"
  HUMMING_CACHE_DIR: "{{ prefix }}/var/kernels/humming"
  HUMMING_TMP_DIR: "{{ prefix }}/var/kernels/humming-tmp"
  TVM_FFI_CACHE_DIR: "{{ prefix }}/var/kernels/tvm-ffi"
checks:
  - name: imports
    run: [python3, generate.py, --imports-only]
    files: [sglang/generate.py]
    timeout: 1800
  - name: generates-on-gpu
    run: [python3, generate.py]
    files: [sglang/generate.py]
    gpu: true
    timeout: 1800
example:
  docker_flags: [--shm-size, 8g, -p, "127.0.0.1:30000:30000", -v, "/path/to/models:/models"]
  command: [sglang, serve, --model-path, /models/MODEL, --host, 0.0.0.0, --port, "30000"]
variants:
  # On NVIDIA's Arm boards the GPU has no memory of its own.
  - when: board.cpu.arch == 'aarch64'
    example:
      command: [--mem-fraction-static, "0.7"]
