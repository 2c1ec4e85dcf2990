# yaml-language-server: $schema=../schemas/board.json
description: A Windows PC with a GeForce RTX 50 card, driver 580 or newer
cpu: {arch: x86_64, march: x86-64-v3, page_size: 4096}
os: {name: Windows 11, family: windows}
compute_capability: "12.0"
driver:
  cuda: "13.0"
  libraries: [nvcuda.dll, nvml.dll, nvapi64.dll, nvcuvid.dll, nvencodeapi64.dll]
compat: {use: forbidden}
references:
  cpu: Colibrì's own default for Windows, in its c/Makefile
  compute_capability: Colibrì's docs/windows.md; extend this board for another GPU
  driver: assumed; the libraries are unconfirmed
  compat: NVIDIA's compat packages are for Linux
