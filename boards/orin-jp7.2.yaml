# yaml-language-server: $schema=../schemas/board.json
description: Jetson Orin, JetPack 7.2
extends: orin
os: {name: Ubuntu 24.04, glibc: "2.39", glibcxx: 3.4.33, python: "3.12", kernel: 6.8.12-1021-tegra}
driver: {cuda: "13.2", version: "595.78"}  # Past `exact_cubins_before`, so sm_80 and sm_86 load too.
recognise:
  - {file: /etc/nv_tegra_release, contains: "# R39 "}
  - {file: /proc/device-tree/model, contains: Orin}
references:
  os: owners' logs; glibc and glibcxx are inferred from Ubuntu 24.04
  os.python: the python3 of Ubuntu 24.04
  os.kernel: owners' logs
