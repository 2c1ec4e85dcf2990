# yaml-language-server: $schema=../../schemas/image.json
description: CUDA 13.2 and llama.cpp for GB10
extends: thor-llama
board: gb10
