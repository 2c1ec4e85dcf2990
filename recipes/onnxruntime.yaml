# yaml-language-server: $schema=../schemas/recipe.json
description: onnxruntime-gpu, the official wheel or one compiled for the board
version: "{{ options.version }}"
supplier: Microsoft Corporation
license: MIT
homepage: https://onnxruntime.ai
options:
  version: {default: 1.32.0, description: The version of the official wheel}
  from_source: {type: flag, default: false, description: Compile it inside the NGC base instead}
  ref:
    description: The commit, tag or branch to compile, such as v1.32.0. GB10 needs 1.29 or later.
    required_with: from_source
    # Not a release to compile. The official wheel's layer records each option, so its key has this.
    default: da9b5e364c465de65c49d91e696cd6485270757f
  repository: {default: "https://github.com/microsoft/onnxruntime", description: Where `ref` is}
  patches: {type: list, default: [], description: "Patch files, or folders of them"}
  keep_wheel: {type: flag, default: false, description: Keep the compiled wheel beside its files}
env: {ORT_DISABLE_TELEMETRY: "1"}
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
      - "--after={{ prefix }}/python/onnxruntime/capi/libonnxruntime_providers_shared.so"
    files: [shared/links.py]
  - name: right-numbers-on-gpu
    run: [python3, run_model.py, CUDAExecutionProvider]
    files: [onnxruntime/run_model.py]
    gpu: true
variants:
  - when: not options.from_source
    needs: [cuda-runtime, cuda-math, cudnn]
    sources: [{pypi: "onnxruntime-gpu=={{ options.version }}"}]
    pins: ["onnxruntime-gpu[cuda,cudnn]=={{ options.version }}"]
  - when: options.from_source
    version: "{{ 'local' if replaced else options.ref[:40] | replace('/', '-') }}"
    sources:
      - git: "{{ options.repository }}"
        ref: "{{ options.ref }}"
        lists:
          file: cmake/deps.txt
          line: '(?P<name>[\w-]+);(?P<url>https://[^;]+);(?P<sha1>[0-9a-fA-F]{40})'
          to: mirror
          skip:
            - coremltools
            - cpp_client_telemetry
            - dawn*
            - directx_headers
            - google_benchmark
            - googletest
            - googlexnnpack
            - microsoft_wil
            - mimalloc
            - onnx_tensorrt
            - protoc_*
            - tensorboard
      - {path: onnxruntime/compile.sh, to: .cubake}
      # What the wheel requires, less NumPy: the base's torch was built against the base's own.
      - pypi: flatbuffers
      - pypi: packaging
      - pypi: protobuf
    # Its CMake files leave kernels out by the GPU.
    several_gpus: false
    build:
      kind: script
      in_base: true
      otherwise: >-
        To take the official wheel, set the option from_source of onnxruntime to false. To
        cross-compile it, take the recipe onnxruntime-cross.
      gpu: "{{ board.sm }}"
      patches: "{{ options.patches }}"
      memory_per_job: 13 GB
      cpu_minutes: 180
      script: |
        cuda=$(/usr/local/cuda/bin/nvcc --version | grep -oP 'release \K[0-9.]+')
        if ! /usr/local/cuda/bin/nvcc --list-gpu-code | grep -x "sm_$CUBAKE_GPU"; then
          echo "cubake-stop: The base's nvcc $cuda does not know the GPU sm_$CUBAKE_GPU."
          echo "cubake-fix: Choose a newer tag of the base."
          exit 1
        fi
        bash .cubake/compile.sh --cudnn_home /usr
    files:
      keep: [{from: build/Release/dist/*.whl, to: share/wheels}]
      install: [share/wheels/*.whl]
      drop: "{{ [] if options.keep_wheel else ['share/wheels'] }}"
