# yaml-language-server: $schema=../../schemas/image.json
description: NGC PyTorch with onnxruntime-gpu from source, llama.cpp and Colibrì for GB10
extends: thor-full
board: gb10
