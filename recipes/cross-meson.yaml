# yaml-language-server: $schema=../schemas/recipe.json
# A build gets this on top of cross-python if it requires one of `back_ends`; see docs/guides/wheels.md.
kind: toolchain
description: A cross file for the Meson that a Python project requires
version: "1"
supplier: The cubake project
license: Apache-2.0
options:
  back_ends:
    type: list
    default: [meson]
    description: The build requirements that call for it
debian: {suite: bookworm, python: "3.11", glibc: "2.36", packages: []}
sources:
  - path: cross-meson
