# yaml-language-server: $schema=../schemas/board.json
description: An x86 server with an H100 or H200, driver 580
cpu: {arch: x86_64, march: x86-64-v3, page_size: 4096}
os: {name: Ubuntu 24.04, glibc: "2.39", glibcxx: 3.4.33, python: "3.12"}
compute_capability: "9.0"
driver:
  cuda: "13.0"
  version: "580.178"
  libraries:
    - libcuda.so.1
    - "libnvidia-*"
    - "libcudadebugger.so.*"
    - "libnvcuvid.so.*"
compat: {use: allowed}
docker_run: [--gpus, all]
references:
  cpu: assumed; any server CPU that hosts these cards has x86-64-v3
  os: assumed; extend this board for another OS
  compute_capability: measured on an H200
  driver: measured on an H200; the libraries are unconfirmed
  compat: measured on an H200, with compat 595.45 over driver 580.178
  os.python: the python3 of Ubuntu 24.04
