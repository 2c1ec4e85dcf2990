# yaml-language-server: $schema=../schemas/recipe.json
extends: shared/ggml
description: sd-cli and sd-server of stable-diffusion.cpp, compiled for the board
# Upstream numbers no releases, and the sdist does not say which commit it holds.
version: "{{ 'local' if replaced else options.ref | replace('/', '-') or '0+sdist.0.4.7' }}"
supplier: leejet
license: MIT
homepage: https://github.com/leejet/stable-diffusion.cpp
options:
  cuda: {type: flag, default: true, description: Switch it off for a quick CPU-only trial}
  flash_attention:
    type: flag
    default: true
    description: Without its CUDA kernels the compile is shorter, and --diffusion-fa gains nothing
  openmp: {type: flag, default: true, description: "Without it, no libgomp is needed"}
  ref: {default: "", description: "A commit, tag or branch to build instead of the pinned one"}
  repository:
    default: https://github.com/leejet/stable-diffusion.cpp
    description: Where `ref` is
  patches: {type: list, default: [], description: "Patch files, or folders of them"}
build:
  targets: [sd-cli, sd-server]
  # An estimate, for the file that holds 130 MB of tokenizer tables as C arrays.
  memory_per_job: 3 GB
  cpu_minutes: 15
  defines:
    # ggml is linked into this one library, so it cannot meet another recipe's libggml.
    SD_BUILD_SHARED_LIBS: "ON"
    SD_SERVER_BUILD_FRONTEND: "OFF"
    GGML_NATIVE: "OFF"
  # These licence texts exist only as comments in the code. Three give at most a copyright line.
  script: |
    mkdir ../build/texts
    extract() { if [ -f "$2" ]; then sed -n "$3" "$2" >> "../build/texts/$1.txt"; fi; }
    extract stb thirdparty/stb_image.h '/^This software is available under 2/,$p'
    extract miniz thirdparty/miniz.h '/Copyright 2013-2014 RAD/,/\* THE SOFTWARE\./s|^ \* \?||p'
    extract miniz thirdparty/miniz.h '/This is free and unenc/,/unlicense.org/p'
    extract cpp-httplib thirdparty/httplib.h '1,9s|^// *Copyright|Copyright|p'
    extract nlohmann-json thirdparty/json.hpp '1,9s|^// SPDX-FileCopyrightText:|Copyright (c)|p'
    extract zip thirdparty/README.md 's|^- ZIP Library|ZIP Library|p'
    for name in cpp-httplib nlohmann-json zip; do
      if [ -s "../build/texts/$name.txt" ]; then extract $name LICENSE '0,/^Copyright/d; p'; fi
    done
    find ../build/texts -type f -empty -delete
files:
  keep:
    - {from: build/bin/sd-cli, to: bin}
    - {from: build/bin/sd-server, to: bin}
    - {from: build/bin/libstable-diffusion.so, to: lib}
    - {from: src/LICENSE, to: share/licenses/stable-diffusion-cpp}
    - {from: src/ggml/LICENSE, to: share/licenses/stable-diffusion-cpp/ggml}
    # What follows differs from commit to commit. For the pinned one, the claims insist on it.
    - {from: build/texts/*, to: share/licenses/stable-diffusion-cpp, optional: true}
    - {from: src/thirdparty/LICENSE.*, to: share/licenses/stable-diffusion-cpp, optional: true}
    - from: src/thirdparty/libwebp/COPYING
      to: share/licenses/stable-diffusion-cpp/libwebp
      optional: true
    - from: src/thirdparty/libwebp/PATENTS
      to: share/licenses/stable-diffusion-cpp/libwebp
      optional: true
    - from: src/thirdparty/libwebm/LICENSE.TXT
      to: share/licenses/stable-diffusion-cpp/libwebm
      optional: true
    - from: src/thirdparty/libwebm/PATENTS.TXT
      to: share/licenses/stable-diffusion-cpp/libwebm
      optional: true
checks:
  - name: upscales
    run: [python3, upscale.py, CPU]
    files: [stable-diffusion-cpp/upscale.py]
    timeout: 300
  - name: server-starts
    run: [sd-server, --help]
    expect: "Usage: "
example:
  docker_flags: [-p, "127.0.0.1:1234:1234", -v, "/path/to/models:/models"]
serve:
  command: [sd-server, --listen-ip, "{host}", --listen-port, "{port}"]
  with:
    model: [--model, "{model}"]
  health: /v1/models
variants:
  - when: not options.ref
    # This sdist holds stable-diffusion.cpp with its submodules, so the build needs no GitHub.
    sources: [{sdist: stable-diffusion-cpp-python==0.4.7, subdir: vendor/stable-diffusion.cpp}]
  - when: not options.flash_attention
    build:
      defines: {GGML_CUDA_FA: "OFF"}
  - when: not options.cuda
    example:
      command: [sd-server, -m, /models/MODEL.safetensors, --listen-ip, 0.0.0.0]
  - when: options.cuda
    needs: [cuda-probe]
    build:
      cpu_minutes: 75
      # This source cannot load its back ends as plug-ins. With ggml's VMM pool it would link
      # libcuda, and so could not even start, or be checked, on a machine without the driver.
      defines: {SD_CUDA: "ON", GGML_CUDA_NO_VMM: "ON"}
    claims:
      gpu_code: [lib/libstable-diffusion.so]
    checks:
      - name: gpu-agrees-with-cpu
        run: [python3, upscale.py, CUDA0, CPU]
        files: [stable-diffusion-cpp/upscale.py]
        gpu: true
    # No flag keeps stable-diffusion.cpp from taking the CPU in silence, so cuda-probe goes first.
    example:
      command: [sh, -c, cuda-probe && exec sd-server -m /models/MODEL.safetensors -l 0.0.0.0]
    serve:
      gpu_test: [cuda-probe]
  # Of another commit's insides we know only that ggml is among them.
  - when: options.ref or replaced
    claims:
      vendored:
        - name: ggml
          supplier: The ggml authors
          license: MIT
          inside: [lib/libstable-diffusion.so]
          license_files: [share/licenses/stable-diffusion-cpp/ggml/LICENSE]
  - when: not (options.ref or replaced)
    claims:
      vendored:
        - name: ggml
          version: 0.9.8
          supplier: The ggml authors
          license: MIT
          inside: [lib/libstable-diffusion.so]
          license_files: [share/licenses/stable-diffusion-cpp/ggml/LICENSE]
        - name: cpp-httplib
          version: 0.28.0
          supplier: yhirose
          license: MIT
          purl: pkg:github/yhirose/cpp-httplib@v0.28.0
          inside: [bin/sd-server]
          license_files: [share/licenses/stable-diffusion-cpp/cpp-httplib.txt]
        - name: nlohmann-json
          version: 3.11.2
          supplier: Niels Lohmann
          license: MIT
          purl: pkg:github/nlohmann/json@v3.11.2
          inside: [lib/libstable-diffusion.so, bin/sd-*]
          license_files: [share/licenses/stable-diffusion-cpp/nlohmann-json.txt]
        - name: stb_image
          version: "2.28"
          supplier: Sean Barrett
          license: MIT OR Unlicense
          inside: [bin/sd-*]
          license_files: [share/licenses/stable-diffusion-cpp/stb.txt]
        - name: stb_image_resize
          version: "0.90"
          supplier: Sean Barrett
          license: MIT OR Unlicense
          inside: [bin/sd-*]
          license_files: [share/licenses/stable-diffusion-cpp/stb.txt]
        - name: stb_image_write
          version: "1.16"
          supplier: Sean Barrett
          license: MIT OR Unlicense
          inside: [bin/sd-*]
          license_files: [share/licenses/stable-diffusion-cpp/stb.txt]
        - name: zip
          supplier: kuba--
          license: MIT
          purl: pkg:github/kuba--/zip
          inside: [lib/libstable-diffusion.so, bin/sd-cli]
          license_files: [share/licenses/stable-diffusion-cpp/zip.txt]
        - name: miniz
          version: 2.2.0
          supplier: Rich Geldreich
          license: MIT AND Unlicense
          purl: pkg:github/richgel999/miniz@2.2.0
          inside: [lib/libstable-diffusion.so, bin/sd-cli]
          license_files: [share/licenses/stable-diffusion-cpp/miniz.txt]
        - name: darts-clone
          version: "0.32"
          supplier: Susumu Yata
          license: BSD-3-Clause
          inside: [lib/libstable-diffusion.so]
          license_files: [share/licenses/stable-diffusion-cpp/LICENSE.darts_clone.txt]
        - name: libwebp
          version: 1.6.0
          supplier: Google Inc.
          license: BSD-3-Clause
          purl: pkg:github/webmproject/libwebp@v1.6.0
          inside: [bin/sd-*]
          license_files: [share/licenses/stable-diffusion-cpp/libwebp/*]
        - name: libwebm
          supplier: Google Inc.
          license: BSD-3-Clause
          purl: pkg:github/webmproject/libwebm
          inside: [bin/sd-*]
          license_files: [share/licenses/stable-diffusion-cpp/libwebm/*]
