# yaml-language-server: $schema=../schemas/knowledge.json
libraries:
  - trait: has-extra-kernels
    names: [libonnxruntime_providers_*.so, onnxruntime_providers_*.so, onnxruntime_providers_*.dll]
    reason: onnxruntime adds kernels for single GPUs to its general ones, and picks at run time.
    source: onnxruntime-gpu 1.32.0 has 320 general fat binaries, 292 for sm_90a and 9 for sm_120f.
  - trait: optional
    names: [_tkinter.cpython-*.so]
    reason: Slim Python images keep this module and leave out the Tk libraries that it links.
    source: The slim Dockerfiles of docker-library/python, which skip it when they list libraries.
  - trait: optional
    names: [libtorch_c_dlpack_addon_*.so]
    reason: It loads only the one for the installed torch, and none where torch has that interface.
    source: torch_c_dlpack_ext/core.py in torch-c-dlpack-ext 0.1.5.
  - trait: optional
    names: [MPI.mpich.*.so, MPI.openmpi.*.so]
    reason: mpi4py uses the MPI of the cluster that it runs on, and only for jobs across processes.
    source: The wheel of mpi4py 4.1.2 has a module for each kind of MPI, and brings neither library.
  - trait: optional
    names: [_nccl_ep.cpython-*.so]
    reason: It serves expert parallelism across GPUs, and torch first loads its library by path.
    source: torch/distributed/_token_switch/__init__.py in torch 2.16.0.
  - trait: optional
    names: [attach_linux_*.so]
    reason: The debugger injects it only to attach to a running process by its id.
    source: pydevd_attach_to_process/add_code_to_python_process.py in debugpy.

packages:
  - trait: has-gpu-build
    names: [torch, torchvision, ctranslate2, pywhispercpp, llama-cpp-python, xgboost]
    reason: Their CPU-only and CUDA builds have the same name, and the first is often the default.
    source: The aarch64 wheels of torch 2.10.0, ctranslate2 4.9.4 and pywhispercpp 1.5.1 are CPU only.
  - trait: is-cuda
    names: [cuda-toolkit, nvidia-cuda-runtime*, nvidia-cublas*, nvidia-cudnn-cu*]
    reason: Only the CUDA build of a package requires CUDA's own libraries.
    source: The metadata of torch 2.16.0 requires them on aarch64, and that of 2.10.0 does not.
  - trait: compiles-c
    names: [triton, pytorch-triton]
    reason: It builds its launcher with the C compiler, against Python.h, before the first kernel.
    source: triton/runtime/build.py in triton 3.9.0, and tabbyAPI issue 456.

own_libraries:
  - package: torch
    names:
      [libtorch.so, libtorch_cpu.so, libtorch_cuda.so, libtorch_cuda_linalg.so, libtorch_python.so,
       libc10.so, libc10_cuda.so]
    reason: An extension gets them from the torch that is imported, and a CPU build lacks some.
    source: vast-ai/base-image pull request 291.

interfaces:
  - title: NumPy 1
    package: numpy
    until: "2.0"
    imports: numpy.core._multiarray_umath
    unless: numpy._core._multiarray_umath
    reason: NumPy 2's headers try numpy._core first, and NumPy 2 refuses modules built with older ones.
    source: _import_array() in NumPy's __multiarray_api.h, and onnxruntime issue 27562.

same_cuda:
  - package: torchaudio
    host: torch
    compares: minor
    until: 2.11.1
    reason: Its import raises an error unless both were compiled with one CUDA release.
    source: _check_cuda_version() in torchaudio 2.11.0, and pytorch issue 193651.
  - package: torchaudio
    host: torch
    compares: major
    reason: Its import raises an error unless both were compiled with one CUDA major.
    source: _check_cuda_version() in torchaudio 2.11.1.

advice:
  - rule: bundled-compiler
    paths: ["*triton/*"]
    text: Triton takes another ptxas from TRITON_PTXAS_PATH.
    reason: Triton ships its own ptxas, which can be older than a new GPU.
    source: triton issue 8539.
