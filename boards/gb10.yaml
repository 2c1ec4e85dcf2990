# yaml-language-server: $schema=../schemas/board.json
description: GB10 (DGX Spark), DGX OS 7
cpu: {arch: aarch64, march: armv8.2-a+fp16+dotprod+i8mm+bf16, page_size: 4096, sve: true}
os: {name: Ubuntu 24.04, glibc: "2.39", glibcxx: 3.4.33, python: "3.12", kernel: 6.17.0-1032-nvidia}
compute_capability: "12.1"
driver:
  cuda: "13.0"
  version: 580.95.05
  libraries:
    - libcuda.so.1
    - "libnvidia-*"
    - "libcudadebugger.so.*"
    - "libnvcuvid.so.*"
compat: {use: allowed}
docker_run: [--gpus, all]
recognise:
  - {file: /etc/dgx-release, contains: DGX Spark}
references:
  cpu: owners' logs; march is inferred from the CPU flags in them
  os: owners' logs; glibcxx is Ubuntu 24.04's, unconfirmed on the board
  compute_capability: owners' logs
  driver: owners' logs, whose oldest driver this is; the libraries are unconfirmed
  compat: not on NVIDIA's list, but owners run compat 595 over kernel driver 580
  docker_run: owners' reports
  recognise: owners' reports
  os.python: the python3 of Ubuntu 24.04
  os.kernel: owners' reports; it changes with each update
  cpu.sve: the CPU flags in owners' logs
