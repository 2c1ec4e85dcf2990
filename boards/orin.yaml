# yaml-language-server: $schema=../schemas/board.json
description: Jetson Orin, JetPack 6.2
cpu: {arch: aarch64, march: armv8.2-a+fp16+dotprod, page_size: 4096, sve: false}
os: {name: Ubuntu 22.04, glibc: "2.35", glibcxx: 3.4.30, python: "3.10", kernel: 5.15.148-tegra}
compute_capability: "8.7"
exact_cubins_before: "13.0"
driver:
  cuda: "12.6"
  version: 540.4.0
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
    - "libnvbuf*"
    - "libnvargus*"
    - "libnvmm*"
    - "libnvmedia*"
    - libnvv4l2.so
    - libnvvic.so
    - "libnvdsbufferpool.so*"
    - "libnvdla_*"
  glibc: "2.34"
compat: {use: allowed, package: orin}
docker_run: [--runtime, nvidia]
recognise:
  - {file: /etc/nv_tegra_release, contains: "(release)"}
  - {file: /proc/device-tree/model, contains: Orin}
references:
  cpu: march is inferred for the Cortex-A78AE; the page size is unconfirmed
  os: owners' logs; glibc and glibcxx are Ubuntu 22.04's, unconfirmed on the board
  compute_capability: owners' logs
  exact_cubins_before: jax issue 40487 and PR 40492, where sm_80 gave 'no kernel image'; holohub PR 1687, where it runs on JetPack 7.2
  driver: owners' logs; the libraries are unconfirmed
  compat: NVIDIA/nvidia-container-toolkit PR 1614
  docker_run: as for Jetson Thor
  recognise: inferred from Jetson Thor's files
  os.python: the python3 of Ubuntu 22.04
  os.kernel: the kernel of L4T 36.4, unconfirmed
  cpu.sve: the Cortex-A78AE has none; ros_buildfarm issue 1092
  driver.glibc: NVIDIA/nvidia-container-toolkit issue 543
  driver.libraries: deepstream_dockers issue 11 and phanthymotus issue 154 for libnvbufsurface and libnvdla_compiler; the other multimedia libraries are unconfirmed
