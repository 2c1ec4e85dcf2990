# yaml-language-server: $schema=../../schemas/image.json
description: The onnxruntime-gpu wheel alone, cross-compiled for GB10
extends: thor-wheel
board: gb10
