# yaml-language-server: $schema=../schemas/recipe.json
kind: toolchain
os: windows
description: Debian 13's MinGW-w64 GCC, which compiles C for Windows
version: "14"
supplier: Debian
license: LicenseRef-Debian-Various
debian:
  suite: trixie
  python: "3.13"
  glibc: "2.41"
  # The posix flavour has the threads that OpenMP needs.
  packages: [ccache, gcc-mingw-w64-x86-64-posix, make, mawk, patch, python3]
env:
  PATH: /usr/local/bin:/usr/bin:/usr/sbin
