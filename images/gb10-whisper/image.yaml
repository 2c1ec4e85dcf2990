# yaml-language-server: $schema=../../schemas/image.json
description: CUDA 13.2 and whisper.cpp for GB10
extends: thor-whisper
board: gb10
