# yaml-language-server: $schema=../../schemas/image.json
description: A bundle for DRIVE Thor, with the compat driver, CUDA 13.2 and llama-server
board: drive-thor
layers:
  - cuda-runtime
  - cuda-nvrtc
  - cuda-compat
  - cuda-probe
  - recipe: llama-cpp
    options: {openmp: false}  # The board may have no libgomp.
outputs: [bundle]
# Examples: put your own models and sizes here.
services:
  chat:
    port: 8080
    model: Qwen3-8B-Q4_K_M.gguf
    draft_model: Qwen3-0.6B-Q8_0.gguf
    arguments: [--spec-type, draft-simple, --ctx-size, "16384"]
    huge_pages: 12 GiB
  vision:
    port: 8082
    model: gemma-3-4b-it-Q4_K_M.gguf
    mmproj: mmproj-model-f16.gguf
    arguments: [--ctx-size, "8192"]
    after: [chat]
    huge_pages: 6 GiB
models:
  Qwen3-8B-Q4_K_M.gguf: {source: "hf:Qwen/Qwen3-8B-GGUF"}
  Qwen3-0.6B-Q8_0.gguf: {source: "hf:Qwen/Qwen3-0.6B-GGUF"}
  gemma-3-4b-it-Q4_K_M.gguf: {source: "hf:ggml-org/gemma-3-4b-it-GGUF"}
  mmproj-model-f16.gguf: {source: "hf:ggml-org/gemma-3-4b-it-GGUF"}
