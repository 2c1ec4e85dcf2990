# What the recipes of ggml's programs share. Each declares the options used here: cuda, openmp, ref,
# repository and patches.
build:
  kind: cmake
  toolchain: cuda-toolchain
  patches: "{{ options.patches }}"
variants:
  - when: options.ref
    sources: [{git: "{{ options.repository }}", ref: "{{ options.ref }}"}]
  - when: not options.openmp
    build:
      defines: {GGML_OPENMP: "OFF"}
  - when: board.cpu.arch == 'aarch64'
    build:
      defines: {GGML_CPU_ARM_ARCH: "{{ board.cpu.march }}"}
  - when: board.cpu.arch == 'x86_64'
    build:
      defines:
        CMAKE_C_FLAGS: "-march={{ board.cpu.march }}"
        CMAKE_CXX_FLAGS: "-march={{ board.cpu.march }}"
  - when: options.cuda
    needs: [cuda-runtime]
    build:
      link_against: [cuda-runtime]
      gpu: "{{ board.sm_exact }}"
