# yaml-language-server: $schema=../schemas/board.json
description: DRIVE Thor, DriveOS 7.0.3
cpu: {arch: aarch64, march: armv8.2-a+fp16+dotprod, page_size: 4096}
os: {name: Ubuntu 24.04, glibc: "2.39", glibcxx: 3.4.33, python: "3.12", kernel: 6.1.119-rt45-prod-rt-tegra}
compute_capability: "10.1"
driver:
  cuda: "12.8"
  libraries:
    - libcuda.so.1
    - "libnvidia-*"
    - "libcudadebugger.so.*"
    - "libnvcuvid.so.*"
    - "libnvrm_*"
    - libnvos.so
    - "libnvsci*"
    - "libnvcudla.so*"
    - libnvsocsys.so
    - libnvtegrahv.so
compat: {use: required, package: orin, compute_capability: "11.0"}
docker_run: [--runtime, nvidia]
recognise:
  - {file: /etc/nvidia/version-ubuntu-rootfs.txt}
  - {file: /proc/device-tree/compatible, contains: "nvidia,tegra264"}
references:
  cpu: the guest's CPU flags and page size are unconfirmed, so march is cautious
  os: isenlink/thor-fp8-llm, hardware-archive.md; glibc and glibcxx are inferred from Ubuntu 24.04
  compute_capability: isenlink/thor-fp8-llm, hardware-archive.md
  driver: isenlink/thor-fp8-llm, hardware-archive.md; the libraries are unconfirmed
  compat: a community method, from isenlink/thor-fp8-llm, cuda13-base.md
  docker_run: unconfirmed; DriveOS 7.0.3 may have no container toolkit
  recognise: owners' reports
  os.python: the python3 of Ubuntu 24.04
  os.kernel: owners' logs
