# yaml-language-server: $schema=../schemas/board.json
description: Jetson Thor, JetPack 7.2
extends: thor
os: {kernel: 6.8.12-1021-tegra}
driver: {cuda: "13.2", version: "595.78"}
recognise:
  - {file: /etc/nv_tegra_release, contains: "# R39 "}
  - {file: /proc/device-tree/compatible, contains: "nvidia,tegra264"}
references:
  cpu.page_size: owners' logs
