# yaml-language-server: $schema=../../schemas/image.json
description: vLLM and FlashInfer for GB10
extends: thor-vllm
board: gb10
