# yaml-language-server: $schema=../../schemas/image.json
description: CUDA 13.2, onnxruntime-gpu and llama.cpp for GB10
extends: thor
board: gb10
