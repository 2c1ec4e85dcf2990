# yaml-language-server: $schema=../schemas/recipe.json
description: Launches one kernel and prints what ran it
version: 1.0.0
supplier: The cubake project
license: Apache-2.0
sources:
  - path: cuda-probe/probe.cu
build:
  kind: script
  toolchain: cuda-toolchain
  gpu: "{{ board.sm }}"
  memory_per_job: 500 MB
  # The runtime is linked statically, so that the probe needs nothing but a driver.
  script: |
    nvcc -O2 -gencode "arch=compute_$CUBAKE_GPU,code=sm_$CUBAKE_GPU" -cudart static \
      -o ../build/cuda-probe probe.cu
    cp /usr/share/common-licenses/Apache-2.0 ../build/LICENSE
files:
  keep:
    - {from: build/cuda-probe, to: bin}
    - {from: build/LICENSE, to: share/licenses/cuda-probe}
    - {from: toolchain/licenses/cudart, to: share/licenses/cuda-probe}
claims:
  gpu_code: [bin/cuda-probe]
  vendored:
    - name: nvidia-cuda-runtime
      supplier: NVIDIA Corporation
      license: LicenseRef-NVIDIA-CUDA-EULA
      inside: [bin/cuda-probe]
      license_files: [share/licenses/cuda-probe/cudart/License.txt]
checks:
  - name: starts
    run: [cuda-probe, --version]
    # Of several GPUs, it names the oldest.
    expect: "built for sm_{{ boards | map(attribute='sm') | map('int') | min }}\\b"
  - name: kernel-launch
    run: [cuda-probe]
    expect: "kernel: ok"
    gpu: true
example:
  command: [cuda-probe]
