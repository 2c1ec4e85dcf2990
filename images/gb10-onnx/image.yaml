# yaml-language-server: $schema=../../schemas/image.json
description: CUDA 13.2 and onnxruntime-gpu for GB10
board: gb10
base: debian
layers: [onnxruntime, cuda-probe]
