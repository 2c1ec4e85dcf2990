# yaml-language-server: $schema=../../schemas/image.json
description: ComfyUI for GB10
extends: thor-comfyui
board: gb10
