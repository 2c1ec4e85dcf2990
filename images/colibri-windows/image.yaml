# yaml-language-server: $schema=../../schemas/image.json
description: Colibrì for Windows, with a script that builds its CUDA tier
board: windows
base: windows
layers: [colibri-windows]
outputs: [zip]
