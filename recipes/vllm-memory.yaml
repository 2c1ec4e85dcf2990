# yaml-language-server: $schema=../schemas/recipe.json
description: A plug-in that lowers vLLM's default share of a memory that the CPU needs too
version: 1.0.0
supplier: The cubake project
license: Apache-2.0
sources:
  - {path: vllm-memory/cubake_vllm_memory.py, to: python}
  # vLLM finds its plug-ins by the entry points of installed packages.
  - {path: vllm-memory/METADATA, to: python/cubake_vllm_memory-1.0.0.dist-info}
  - {path: vllm-memory/entry_points.txt, to: python/cubake_vllm_memory-1.0.0.dist-info}
  - {path: cuda-compat/LICENSE, to: python/cubake_vllm_memory-1.0.0.dist-info/licenses}
  - {path: cuda-compat/LICENSE, to: share/licenses/vllm-memory}
env:
  CUBAKE_VLLM_MEMORY: "0.7"
