# yaml-language-server: $schema=../../schemas/image.json
description: CUDA 13.2, the compat driver and llama.cpp for an H100 or H200
board: hopper
base: debian
layers: [cuda-runtime, cuda-compat, cuda-probe, llama-cpp]
