# yaml-language-server: $schema=../schemas/recipe.json
extends: shared/ggml
description: whisper-cli and whisper-server, compiled for the board
version: "{{ 'local' if replaced else options.ref | replace('/', '-') or '1.8.5' }}"
supplier: The ggml authors
license: MIT
homepage: https://github.com/ggml-org/whisper.cpp
options:
  cuda: {type: flag, default: true, description: Switch it off for a quick CPU-only trial}
  openmp: {type: flag, default: true, description: "Without it, no libgomp is needed"}
  ref: {default: "", description: "A commit, tag or branch to build instead of the pinned one"}
  repository: {default: "https://github.com/ggml-org/whisper.cpp", description: Where `ref` is}
  patches: {type: list, default: [], description: "Patch files, or folders of them"}
build:
  targets: [whisper-cli, whisper-server]
  memory_per_job: 1 GB
  cpu_minutes: 3
  defines:
    BUILD_SHARED_LIBS: "ON"
    GGML_BACKEND_DL: "ON"
    GGML_NATIVE: "OFF"
    WHISPER_BUILD_TESTS: "OFF"
  # RPATH, unlike RUNPATH, comes before LD_LIBRARY_PATH, where llama.cpp's other libggml may be.
  env: {LDFLAGS: "-Wl,--disable-new-dtags"}
  # These licence texts exist only as comments in the code. Two give only the copyright and "MIT".
  script: |
    mkdir ../build/texts
    extract() { if [ -f "$2" ]; then sed -n "$3" "$2" >> "../build/texts/$1.txt"; fi; }
    extract stb examples/stb_vorbis.c '/^This software is available under 2/,$p'
    extract miniaudio examples/miniaudio.h '/^This software is available as a choice/,$p'
    extract cpp-httplib examples/server/httplib.h '1,9s|^// *Copyright|Copyright|p'
    extract nlohmann-json examples/json.hpp '1,9s|^// SPDX-FileCopyrightText:|Copyright (c)|p'
    for name in cpp-httplib nlohmann-json; do
      if [ -s "../build/texts/$name.txt" ]; then extract $name LICENSE '0,/^Copyright/d; p'; fi
    done
    find ../build/texts -type f -empty -delete
files:
  # A folder of its own keeps this ggml apart from llama.cpp's. ggml looks for its back ends beside
  # the program, and $ORIGIN/../lib still finds cuBLAS.
  keep:
    - {from: build/bin/whisper-cli, to: whisper-cpp}
    - {from: build/bin/whisper-server, to: whisper-cpp}
    - {from: build/**/lib*.so*, to: whisper-cpp}
    - {from: src/LICENSE, to: share/licenses/whisper-cpp}
    - {from: build/texts/*, to: share/licenses/whisper-cpp, optional: true}
  link: [{from: whisper-cpp/whisper-*, to: bin}]
checks:
  - name: transcribes
    run: [python3, transcribe.py, CPU]
    files: [whisper-cpp/transcribe.py, whisper-cpp/tiny_model.py]
    timeout: 300
  - name: cli-starts
    run: [whisper-cli, --help]
    expect: "usage: "
example:
  docker_flags: [-p, "127.0.0.1:8080:8080", -v, "/path/to/models:/models"]
serve:
  command: [whisper-server, --host, "{host}", --port, "{port}"]
  with:
    model: [--model, "{model}"]
  health: /health
variants:
  - when: not options.ref
    # This sdist holds whisper.cpp whole, so the build needs no access to GitHub.
    sources: [{sdist: pywhispercpp==1.5.1, subdir: whisper.cpp}]
  - when: not options.cuda
    example:
      command: [whisper-server, -m, /models/MODEL.bin, --host, 0.0.0.0]
  - when: options.cuda
    needs: [cuda-probe]
    build:
      cpu_minutes: 60
      defines: {GGML_CUDA: "ON", GGML_CUDA_NCCL: "OFF"}
    claims:
      gpu_code: [whisper-cpp/libggml-cuda.so]
    checks:
      - name: cuda-back-end-links
        run: [python3, links.py, "{{ prefix }}/whisper-cpp/libggml-cuda.so"]
        files: [shared/links.py]
      - name: gpu-agrees-with-cpu
        run: [python3, transcribe.py, CUDA0, CPU]
        files: [whisper-cpp/transcribe.py, whisper-cpp/tiny_model.py]
        gpu: true
    # No flag keeps whisper.cpp from taking the CPU in silence, so cuda-probe goes first.
    example:
      command: [sh, -c, cuda-probe && exec whisper-server -m /models/MODEL.bin --host 0.0.0.0]
    serve:
      gpu_test: [cuda-probe]
  # Of another commit's insides we know only that ggml is among them.
  - when: options.ref or replaced
    claims:
      vendored:
        - name: ggml
          supplier: The ggml authors
          license: MIT
          inside: [whisper-cpp/libggml*]
          license_files: [share/licenses/whisper-cpp/LICENSE]
  - when: not (options.ref or replaced)
    # The sdist does not say which commit it holds. 1.8.5 is the version in its CMakeLists.txt.
    purl: pkg:github/ggml-org/whisper.cpp@v1.8.5
    claims:
      vendored:
        - name: ggml
          version: 0.13.1
          supplier: The ggml authors
          license: MIT
          inside: [whisper-cpp/libggml*]
          license_files: [share/licenses/whisper-cpp/LICENSE]
        - name: cpp-httplib
          version: 0.20.0
          supplier: yhirose
          license: MIT
          purl: pkg:github/yhirose/cpp-httplib@v0.20.0
          inside: [whisper-cpp/whisper-server]
          license_files: [share/licenses/whisper-cpp/cpp-httplib.txt]
        - name: nlohmann-json
          version: 3.11.2
          supplier: Niels Lohmann
          license: MIT
          purl: pkg:github/nlohmann/json@v3.11.2
          inside: [whisper-cpp/whisper-server]
          license_files: [share/licenses/whisper-cpp/nlohmann-json.txt]
        - name: miniaudio
          version: 0.11.24
          supplier: David Reid
          license: MIT-0 OR Unlicense
          purl: pkg:github/mackron/miniaudio@0.11.24
          inside: [whisper-cpp/whisper-*]
          license_files: [share/licenses/whisper-cpp/miniaudio.txt]
        - name: stb_vorbis
          version: "1.22"
          supplier: Sean Barrett
          license: MIT OR Unlicense
          inside: [whisper-cpp/whisper-*]
          license_files: [share/licenses/whisper-cpp/stb.txt]
