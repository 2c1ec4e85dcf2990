# yaml-language-server: $schema=../schemas/board.json
description: Jetson Thor, JetPack 7.0 or newer
cpu: {arch: aarch64, march: armv8.2-a+fp16+dotprod+i8mm+bf16, page_size: 4096, sve: true}
os: {name: Ubuntu 24.04, glibc: "2.39", glibcxx: 3.4.33, python: "3.12", kernel: 6.8.12-tegra}
compute_capability: "11.0"
driver:
  cuda: "13.0"
  version: "580.00"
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
  glibc: "2.34"
compat: {use: allowed}
docker_run: [--runtime, nvidia]
recognise:
  - {file: /etc/nv_tegra_release, contains: "(release)"}
  - {file: /proc/device-tree/compatible, contains: "nvidia,tegra264"}
references:
  cpu.march: inferred from archspec's feature list for Neoverse-V3AE
  cpu.page_size: unconfirmed for JetPack 7.0; owners of 7.2 report 4 KiB
  os: owners' logs; glibcxx is Ubuntu 24.04's, unconfirmed on the board
  compute_capability: owners' logs
  driver: owners' logs and NVIDIA's TensorRT Edge-LLM support matrix; the libraries are unconfirmed
  compat: NVIDIA/nvidia-container-toolkit PRs 1614 and 1679; 13.2 over JetPack 7.0 is unconfirmed
  docker_run: owners report that Jetson's CSV mode can refuse --gpus
  recognise: rbonghi/jetson_stats issue 711
  os.python: the python3 of Ubuntu 24.04
  os.kernel: owners' logs
  cpu.sve: archspec's feature list for Neoverse-V3AE
  driver.glibc: JetPack 6's figure, as a lower bound; this driver may need a newer one
  driver.libraries: the multimedia libraries are inferred from Jetson Orin's
