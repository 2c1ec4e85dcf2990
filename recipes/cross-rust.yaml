# yaml-language-server: $schema=../schemas/recipe.json
# A build gets this on top of cross-python if it requires one of `back_ends` and its source has a
# Cargo.toml; see docs/guides/wheels.md.
kind: toolchain
description: Rust and Cargo for the builder, with the board's standard library
version: "{{ options.version }}"
supplier: The Rust Project
license: MIT OR Apache-2.0
options:
  version:
    default: 1.94.0
    description: A release of which conda-forge has rust and rust-std
  back_ends:
    type: list
    default: [maturin, setuptools-rust]
    description: The build requirements that call for it
  omit:
    type: list
    default: [_openmp_mutex, libgomp, libsanitizer, libstdcxx-devel_*, tzdata]
    description: Dependencies to leave out
debian: {suite: bookworm, python: "3.11", glibc: "2.36", packages: []}
sources:
  # Their dependencies are locked too. Among them is the GCC that links build scripts and macros.
  - conda: "rust=={{ options.version }}"
  - conda: "rust-std-{{ board.cpu.arch }}-unknown-linux-gnu=={{ options.version }}"
  - path: cross-rust
files:
  drop:
    - bin/cargo-*
    - bin/clippy-driver
    - bin/rust-*
    - bin/rustdoc
    - lib/gcc/**/lib*san.*
    - lib/gcc/**/plugin
    - lib/rustlib/*/lib/libLLVM*
    - libexec/gcc/**/cc1obj*
    - libexec/gcc/**/lto1
    - share
    - "*/sysroot/usr/lib64/locale"
    - "*/sysroot/usr/share"
