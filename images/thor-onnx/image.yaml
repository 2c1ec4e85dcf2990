# yaml-language-server: $schema=../../schemas/image.json
description: CUDA 13.2 and onnxruntime-gpu for Jetson Thor
board: thor
base: debian
layers: [onnxruntime, cuda-probe]
