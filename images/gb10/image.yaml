# yaml-language-server: $schema=../../schemas/image.json
description: CUDA 13.2, onnxruntime-gpu and llama.cpp for GB10
board: gb10
base: debian
layers: [onnxruntime, cuda-probe, llama-cpp]
