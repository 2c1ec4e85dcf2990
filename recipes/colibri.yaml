# yaml-language-server: $schema=../schemas/recipe.json
description: Colibrì's engines with their CUDA tier, the coli launcher and the terminal UI
version: "{{ 'local' if replaced else options.ref | replace('/', '-') or '2.2.0' }}"
supplier: The Colibrì authors
license: Apache-2.0
homepage: https://github.com/JustVugg/colibri
needs: [cuda-runtime]
options:
  engines:
    type: list
    # Not deepseek-v4, which has a makefile of its own, nor qwenimage, which has no CUDA tier.
    default:
      - colibri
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
    description: One for each model family; coli picks the one that a model needs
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
  gpu_check:
    type: flag
    default: true
    description: Adds kimi_k3 and a tiny model for it, to compare the GPU's logits with the CPU's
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
  cpu_minutes: 20
  env: {ENGINES: "{{ options.engines | join(' ') }}"}
  # `make install` would build every engine, so its copying is done here. An older `ref` may have
  # no terminal UI, and no generator for the tiny model.
  script: |
    home=../install/libexec/colibri
    if [ -n "${CHECK_ENGINE-}" ] && [ -f c/tools/make_kimi_k3_tiny.py ]; then
      python3 c/tools/make_kimi_k3_tiny.py --output ../install/share/colibri/tiny-model
      ENGINES+=" $CHECK_ENGINE"
    fi
    make -C c $ENGINES CUDA=1 "CUDA_ARCH=sm_$CUBAKE_GPU" "CUDA_HOME=$CUDA_HOME" \
      "ARCH=$CUBAKE_MARCH" "CC=ccache $CC"
    for engine in ${ENGINES//-/_}; do
      install -D "c/$engine" "$home/$engine"
      patchelf --set-rpath '$ORIGIN/../../lib' "$home/$engine"
    done
    if [ -f c/tui.c ]; then
      make -C c colibri-tui "ARCH=$CUBAKE_MARCH" "CC=ccache $CC"
      install c/colibri-tui $home
    fi
    install -D c/coli ../install/bin/coli
    install -m 644 -t $home c/*.py
    install -D -m 644 -t $home/tools c/tools/*.py c/tools/iq3xxs_grid.json
    install -D -m 644 -t $home/ui ui/*.py ui/index.html
files:
  keep:
    - {from: install/*, to: .}
    - {from: src/LICENSE, to: share/licenses/colibri}
    - {from: src/*NOTICE*, to: share/licenses/colibri}
  link: [{from: libexec/colibri/colibri-tui, to: bin, optional: true}]
claims:
  gpu_code: >-
    {{ options.engines | reject('eq', 'qwenimage') | map('replace', '-', '_')
    | prefixed('libexec/colibri/') }}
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
variants:
  # On Thor the tensor cores' GEMM, which prompts of over 8 tokens take, gives non-finite logits:
  # kagaho/colibri-glm53-thor-lab, docs/DIAGNOSTICS.md.
  - when: "'110' in boards | map(attribute='sm')"
    env: {COLI_CUDA_TC_GEMM: "0"}
  # kimi_k3 is the engine whose tiny model upstream makes without torch, and that can dump logits.
  - when: options.gpu_check
    build:
      packages: [python3-numpy]
      env: {CHECK_ENGINE: kimi_k3}
    checks:
      - name: gpu-agrees-with-cpu
        run: [python3, logits.py, "{{ prefix }}", --gpu]
        files: [colibri/logits.py]
        gpu: true
  - when: not (options.ref or replaced)
    checks:
      - name: tui-starts
        run: [colibri-tui, --version]
        expect: '^colibri-tui \d'
  - when: options.gpu_check and not (options.ref or replaced)
    checks:
      - name: tiny-model-runs
        run: [python3, logits.py, "{{ prefix }}"]
        files: [colibri/logits.py]
