# yaml-language-server: $schema=../../schemas/image.json
description: PyTorch and Triton for GB10
extends: thor-torch
board: gb10
