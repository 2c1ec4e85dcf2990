# yaml-language-server: $schema=../../schemas/image.json
description: SGLang and FlashInfer for GB10
extends: thor-sglang
board: gb10
