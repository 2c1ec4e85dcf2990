# yaml-language-server: $schema=../../schemas/image.json
description: CUDA 13.2 and onnxruntime-gpu for GB10
extends: thor-onnx
board: gb10
