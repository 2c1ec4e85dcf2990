# yaml-language-server: $schema=../schemas/recipe.json
# An image gets this layer when its Python is not the base's; see `python.version`.
kind: toolchain
description: CPython from conda-forge, with pip and the libraries of its standard modules
version: "{{ options.python }}"
supplier: Python Software Foundation
license: Python-2.0
homepage: https://www.python.org
options:
  python:
    default: "3.13"
    description: Set from `python.version`, or by the lock
  packages:
    type: list
    default: [pip]
    description: Packages of conda-forge to install beside Python
  avoid:
    type: list
    # Some builds of SQLite link it. It needs a newer libstdc++ than Debian 12 or Ubuntu 22.04 has.
    default: [icu]
    description: Packages that no chosen build may depend on
  omit:
    type: list
    default:
      # The system has these. Python would load conda-forge's in their place, for every package.
      - _openmp_mutex
      - ca-certificates
      - ld_impl_*
      - libgcc*
      - libgomp
      - libstdcxx*
      - readline
      - tzdata
      # Only tkinter, nis and crypt use these, and the base's Python has none of the three.
      - libnsl
      - libxcrypt
      - tk
      # They would hide the image's own versions.
      - packaging
      - setuptools
      - wheel
      # It has no files.
      - python_abi
    description: Dependencies to leave out
  system_folders:
    type: list
    default: [ssl=/usr/lib/ssl, share/zoneinfo=/usr/share/zoneinfo]
    description: Folders of conda's prefix, each with the system's folder that is read in its place
debian: {suite: trixie, python: "{{ options.python }}", glibc: "2.41", packages: []}
files:
  # No other program is kept, since their folder is first on PATH.
  keep:
    - {from: "bin/python{{ options.python }}*", to: bin}
    - {from: bin/python3-config, to: bin}
    - {from: bin/python3, to: bin}
    - {from: bin/python, to: bin}
    - {from: include/python3*, to: include}
    - {from: lib/lib*.so*, to: lib}
    - {from: "lib/python{{ options.python }}", to: lib}
    # This ncurses cannot read the system's, whose folders have other names.
    - {from: share/terminfo, to: share}
  drop:
    - "**/__pycache__"
    - "**/*.a"
    - "**/*.orig"
    - "**/*.exe"
    - lib/libform*
    - lib/libhistory*
    - lib/libicuio*
    - lib/libicut*
    - lib/libmenu*
    - lib/python3*/idlelib
    - lib/python3*/lib-dynload/_crypt.*
    - lib/python3*/lib-dynload/_tkinter.*
    - lib/python3*/lib-dynload/nis.*
    - lib/python3*/test
    - lib/python3*/tkinter
    - lib/python3*/turtledemo
checks:
  - name: is-the-python
    run: [python3, --version]
    expect: "^Python {{ options.python }}\\."
  - name: standard-modules-load
    run:
      - python3
      - -c
      - import bz2, ctypes, curses, decimal, lzma, pyexpat, sqlite3, ssl, uuid, zlib
