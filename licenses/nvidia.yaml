# How NVIDIA's files are known when no package of NVIDIA's claims them.
# Names are without their version: libcudart.so stands for libcudart.so.13.2.86, and cudart.dll for
# cudart64_13.dll.
format: 1
supplier: NVIDIA Corporation
supplier_mark: nvidia
static_runtime: {name: nvidia-cuda-runtime, file: libcudart_static.a}
# conda-forge's build of the driver has this one.
repackaged_rpaths: [$ORIGIN/../lib]
products:
  - name: nvidia-cuda-runtime
    binaries: [libcudart.so, cudart.dll, libcudart_static.a, libcudadevrt.a]
  - name: nvidia-cublas
    binaries: [libcublas.so, libcublasLt.so, "libcublas*_static.a", libnvblas.so, "cublas*.dll", nvblas.dll]
  - {name: nvidia-cufft, binaries: ["libcufft*.so", "libcufft*.a", "cufft*.dll"]}
  - {name: nvidia-curand, binaries: [libcurand.so, libcurand_static.a, curand.dll]}
  - {name: nvidia-cusolver, binaries: ["libcusolver*.so", "libcusolver*.a", "cusolver*.dll"]}
  - {name: nvidia-cusparse, binaries: [libcusparse.so, libcusparse_static.a, cusparse.dll]}
  - {name: nvidia-npp, binaries: ["libnpp[cis]*.so", "libnpp[cis]*_static.a"]}
  - {name: nvidia-nvjpeg, binaries: [libnvjpeg.so, libnvjpeg_static.a]}
  - {name: nvidia-cufile, binaries: ["libcufile*.so", "libcufile*.a"]}
  - {name: nvidia-cuda-culibos, binaries: [libculibos.a]}
  - {name: nvidia-cuda-nvrtc, binaries: ["libnvrtc*.so", "libnvrtc*.a", "nvrtc*.dll"]}
  - {name: nvidia-nvjitlink, binaries: [libnvJitLink.so, libnvJitLink_static.a, "nvJitLink*.dll"]}
  - {name: nvidia-nvfatbin, binaries: [libnvfatbin.so, libnvfatbin_static.a]}
  - {name: nvidia-nvptxcompiler, binaries: [libnvptxcompiler_static.a]}
  - {name: nvidia-nvvm, binaries: [libnvvm.so, cicc], files: [libdevice.10.bc]}
  - {name: nvidia-cuda-cupti, binaries: [libcupti.so, libcupti_static.a, "libnvperf_*"]}
  - name: nvidia-cuda-nvcc
    binaries: [nvcc, nvcc.exe, ptxas, ptxas.exe, nvlink, fatbinary, cudafe++, bin2c, __nvcc_device_query]
    files: [nvcc.profile, crt/link.stub, crt/prelink.stub]
  - name: nvidia-cuda-tools
    binaries: [cuobjdump, nvdisasm, nvprune, cu++filt, compute-sanitizer, ncu, nsys]
  - name: nvidia-cuda-headers
    folders_with: [cuda_runtime_api.h]
  - name: nvidia-cudnn
    families: [cudnn]
    binaries: ["libcudnn*.so", "libcudnn*.a", "cudnn*.dll"]
    files: [cudnn.h, cudnn_version.h, cudnn_adv.h, cudnn_backend.h, cudnn_cnn.h, cudnn_graph.h, cudnn_ops.h]
  - name: nvidia-driver
    families: [driver, cuda]
    binaries: [
      libcuda.so, libcudadebugger.so, libnvcuvid.so, libnvidia-ptxjitcompiler.so,
      "libnvidia-nvvm*.so", libnvidia-fatbinaryloader.so, libnvidia-gpucomp.so, libnvidia-ml.so,
      "libnvidia-pkcs11*.so", libnvidia-tileiras.so, nvidia-smi, nvcuda.dll,
    ]
  # No text of these families is known, so publishing them takes new terms or a waiver.
  - name: nvidia-tensorrt
    families: [tensorrt]
    binaries: ["libnvinfer*.so", "libnvinfer*.a", "nvinfer*.dll"]
  - {name: nvidia-cusparselt, families: [cusparselt], binaries: [libcusparseLt.so]}
  - {name: nvidia-cutensor, families: [cutensor], binaries: ["libcutensor*.so"]}
  - name: nvidia-tegra
    families: [tegra]
    binaries: ["libnvrm_*.so", libnvos.so, "libnvsci*.so", libnvcudla.so]
# Files that came with no text are still set against a list, to name the worst of them.
stand_ins: {cuda: cuda-eula-2026, cudnn: cudnn-sla-2022}
