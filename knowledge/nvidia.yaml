# yaml-language-server: $schema=../schemas/knowledge.json
libraries:
  - trait: picks-gpu-code
    names:
      [libcublas*, libcudart*, libcudnn*, libcudss*, libcufft*, libcufile*, libcupti*, libcurand*,
       libcusolver*, libcusparse*, libcutensor*, libcustatevec*, libnccl*, libnpp*, libnvblas*,
       libnvcomp*, libnvinfer*, libnvjpeg*, libnvJitLink*, libnvrtc*, libnvshmem*, libnvidia-*,
       libcudadebugger*, libcuda.so*, "libcuda-????????.so*", cublas*.dll, cudart*.dll, cudnn*.dll,
       cufft*.dll, cupti*.dll, curand*.dll, cusolver*.dll, cusparse*.dll, npp*.dll, nvinfer*.dll,
       nvjpeg*.dll, nvJitLink*.dll, nvrtc*.dll]
    reason: NVIDIA's libraries hold modules for other GPUs only, and choose among them at run time.
    source: In cuBLASLt 13.4, 864 fat binaries are for sm_90a and sm_120f alone.
  - trait: multi-gpu
    names: [libnccl*, libnvshmem*, nvshmem_*, libcusolverMg.so*]
    reason: Their kernels only move data between GPUs, or split a problem among several.
    source: torch 2.15.0 links NVSHMEM, which has no code for sm_110.
  - trait: multi-gpu
    names: [nixl_ep_cpp*, libplugin_GPUNETIO.so]
    reason: They are NIXL's parts for sending data between GPUs. Its core has no GPU code.
    source: The files of nixl-cu13 1.5.2.
  - trait: optional
    names: [libcufile_rdma.so*]
    reason: cuFile opens it only for storage on an RDMA network, and works without it.
    source: nvidia-cufile 1.15.1.6 ships it, and does not require the RDMA libraries that it links.
  - trait: driver-extra
    names: [libnvidia-pkcs11*]
    reason: Only confidential computing loads them, and each links another version of OpenSSL.
    source: The files of NVIDIA's cuda-compat packages.

packages:
  - trait: part-of-cuda
    names:
      [cuda-toolkit, nvidia-cuda-*, nvidia-cublas*, nvidia-cudnn-cu*, nvidia-cudss*, nvidia-cufft*,
       nvidia-cufile*, nvidia-curand*, nvidia-cusolver*, nvidia-cusparse*, nvidia-nccl*,
       nvidia-npp*, nvidia-nvfatbin*, nvidia-nvjitlink*, nvidia-nvjpeg*, nvidia-nvptxcompiler*,
       nvidia-nvshmem*, nvidia-nvtx*, nvidia-nvvm*]
    reason: Their programs and plug-ins serve other software, and start no GPU work themselves.
    source: tensorflow issue 121157, where the extra and-cuda installs them beside a CPU build.

opened_parts:
  - names: [libcudnn.so*, libcudnn_graph.so*]
    parts:
      [libcudnn_graph.so*, libcudnn_ops.so*, libcudnn_cnn.so*, libcudnn_heuristic.so*,
       libcudnn_engines_precompiled.so*, libcudnn_engines_runtime_compiled.so*]
    reason: A convolution needs them. The parts adv, ext and engines_tensor_ir serve other work.
    source: javacpp-presets issue 1784. cuDNN 9.20.0.48 ships without engines_tensor_ir.
  - names: [libnvrtc.so*, libnvrtc.alt.so*]
    parts: [libnvrtc-builtins*]
    reason: NVRTC opens its built-in headers for every program that it compiles.
    source: The strings of libnvrtc.so.13 in nvidia-cuda-nvrtc 13.2.86.

suites:
  - title: cuDNN
    names: [libcudnn.so*, libcudnn_*.so*]
    packages: 'cudnn(?:.*-cu(?:da-)?(\d\d))?'
    install: nvidia-cudnn-cuCUDA_MAJOR or libcudnn9-cuda-CUDA_MAJOR
    reason: Its parts refuse each other across versions, and its soname is the same for every CUDA.
    source: sglang-omni issue 620 and pytorch pull request 189043.
