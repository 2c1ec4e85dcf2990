# yaml-language-server: $schema=../../schemas/image.json
description: CUDA 13.2, onnxruntime-gpu and llama.cpp for Jetson Thor
board: thor
base: debian
layers: [onnxruntime, cuda-probe, llama-cpp]
