# yaml-language-server: $schema=../schemas/recipe.json
description: Colibrì's engines with their CUDA tier, and the coli launcher
version: "{{ 'local' if replaced else options.ref | replace('/', '-') or '2.2.0' }}"
supplier: The Colibrì authors
license: Apache-2.0
homepage: https://github.com/JustVugg/colibri
needs: [cuda-runtime]
options:
  engines:
    type: list
    default: [colibri]
    description: One for each model family. qwenimage has no CUDA tier, so it fails the audit
    choices:
      - colibri
      - deepseek-v4
      - deepseek_v41
      - gliner_decide
      - glm53
      - inkling
      - kimi_k3
      - laya
      - mimo
      - olmoe
      - qwen36
      - qwen38
      - qwenimage
  ref: {default: "", description: "A commit, tag or branch to build instead of v2.2.0"}
  patches: {type: list, default: [], description: "Patch files, or folders of them"}
sources:
  - git: https://github.com/JustVugg/colibri
    ref: "{{ options.ref or 'e479104ae01bdc40ce81e675299b1d230891b321' }}"
build:
  kind: script
  toolchain: cuda-toolchain
  link_against: [cuda-runtime]
  gpu: "{{ board.sm }}"
  patches: "{{ options.patches }}"
  memory_per_job: 2 GB
  cpu_minutes: 5
  env: {ENGINES: "{{ options.engines | join(' ') }}"}
  # `make install` would build every engine, so its copying is done here.
  script: |
    make -C c $ENGINES CUDA=1 "CUDA_ARCH=sm_$CUBAKE_GPU" "CUDA_HOME=$CUDA_HOME" \
      "ARCH=$CUBAKE_MARCH" "CC=ccache $CC"
    home=../install/libexec/colibri
    for engine in ${ENGINES//-/_}; do
      install -D "c/$engine" "$home/$engine"
      patchelf --set-rpath '$ORIGIN/../../lib' "$home/$engine"
    done
    install -D c/coli ../install/bin/coli
    install -m 644 -t $home c/*.py
    install -D -m 644 -t $home/tools c/tools/*.py c/tools/iq3xxs_grid.json
    install -D -m 644 -t $home/ui ui/*.py ui/index.html
files:
  keep:
    - {from: install/*, to: .}
    - {from: src/LICENSE, to: share/licenses/colibri}
    - {from: src/*NOTICE*, to: share/licenses/colibri}
claims:
  gpu_code: "{{ options.engines | map('replace', '-', '_') | prefixed('libexec/colibri/') }}"
env:
  # With this an engine stops if CUDA cannot be used. Without it, it uses the CPU alone.
  COLI_CUDA: "1"
  CUDA_DENSE: "1"
checks:
  - name: launcher-starts
    run: [coli, --version]
    expect: '^colibri \d'
  - name: engines-link
    run:
      - python3
      - links.py
      - "{{ options.engines | map('replace', '-', '_') | prefixed(prefix ~ '/libexec/colibri/') }}"
    files: [shared/links.py]
example:
  # The engine writes beside the model, and the server needs a key to listen beyond loopback.
  docker_flags: [-p, "127.0.0.1:8000:8000", -v, "/path/to/model:/model", -e, COLI_API_KEY]
  command: [coli, serve, --model, /model, --host, 0.0.0.0, --gpu, auto]
