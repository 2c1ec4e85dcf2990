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

suites:
  - title: cuDNN
    names: [libcudnn.so*, libcudnn_*.so*]
    packages: 'cudnn(?:.*-cu(?:da-)?(\d\d))?'
    install: nvidia-cudnn-cuCUDA_MAJOR or libcudnn9-cuda-CUDA_MAJOR
    reason: Its parts refuse each other across versions, and its soname is the same for every CUDA.
    source: sglang-omni issue 620 and pytorch pull request 189043.
