# yaml-language-server: $schema=../../schemas/image.json
description: The onnxruntime-gpu wheel alone, compiled for GB10 inside NGC PyTorch
extends: thor-wheel-ngc
board: gb10
