# yaml-language-server: $schema=../../schemas/image.json
description: SGLang and FlashInfer for Jetson Thor
board: thor
base: debian
layers: [sglang]
python:
  # outlines-core, in the version that SGLang pins, has no wheel for a newer Python.
  version: "3.12"
