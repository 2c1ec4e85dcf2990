# yaml-language-server: $schema=../../schemas/image.json
description: CUDA 13.2 and stable-diffusion.cpp for GB10
extends: thor-sd
board: gb10
