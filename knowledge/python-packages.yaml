# yaml-language-server: $schema=../schemas/knowledge.json
libraries:
  - trait: has-extra-kernels
    names: [libonnxruntime_providers_*.so, onnxruntime_providers_*.so, onnxruntime_providers_*.dll]
    reason: onnxruntime adds kernels for single GPUs to its general ones, and picks at run time.
    source: onnxruntime-gpu 1.32.0 has 320 general fat binaries, 292 for sm_90a and 9 for sm_120f.

advice:
  - rule: bundled-compiler
    text: Triton takes another ptxas from TRITON_PTXAS_PATH.
    reason: Triton ships its own ptxas, which can be older than a new GPU.
    source: triton issue 8539.
