# yaml-language-server: $schema=../../schemas/image.json
description: CUDA 13.2 and Colibrì for GB10
extends: thor-colibri
board: gb10
