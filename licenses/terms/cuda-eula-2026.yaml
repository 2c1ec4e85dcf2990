format: 1
title: NVIDIA CUDA Toolkit EULA (2026-01-26)
family: cuda
texts:
  - sha256: b305b6a8403837284106bed3b03aca0f7692ee321895a21aa9091757a5eebd64
    seen_in: the wheel nvidia-nvjitlink 13.5.79
  - sha256: 47168f0a8dbfbbbfb80faab15d6dcfbb3d0deeed8f9b15b0f8c4635bd778bd6a
    seen_in: the Windows wheel nvidia-cuda-runtime 13.5.76; the first text with CRLF
  - sha256: 0b7b3f1644af45c0e1279e995e5daa5b465997235c16bc86c83dcdf3c3b88b05
    seen_in: conda-forge's cuda-cudart 13.2.51
    # This copy misspells them.
    without: [libnvrtc-builtins_static.a, cuda_pipeline.h, cuda_pipeline_primitives.h]
grants:
  - clause: 2.6 (Attachment A)
    files: [
      libcudart.so, libcudart_static.a, libcudadevrt.a,
      libcufft.so, libcufft_static.a, libcufftw.so, libcufftw_static.a,
      libcublas.so, libcublasLt.so, libcublas_static.a, libcublasLt_static.a, libnvblas.so,
      libcusparse.so, libcusparse_static.a, libcusolver.so, libcusolver_static.a,
      libcurand.so, libcurand_static.a,
      "libnpp[cs].so", "libnpp[cs]_static.a", "libnppi[fgm].so", "libnppi[fgm]_static.a",
      libnppial.so, libnppial_static.a, libnppicc.so, libnppicc_static.a,
      libnppicom.so, libnppicom_static.a, libnppidei.so, libnppidei_static.a,
      "libnppis[tu].so", "libnppis[tu]_static.a", libnppitc.so, libnppitc_static.a,
      libnvjpeg.so, libnvjpeg_static.a, libculibos.a,
      nvrtc.h, libnvrtc.so, libnvrtc-builtins.so, libnvrtc_static.a, libnvrtc-builtins_static.a,
      libnvvm.so, libnvJitLink.so, libnvJitLink_static.a, libdevice.10.bc, cuda_occupancy.h,
      cuda_fp16.h, cuda_fp16.hpp, cuda_bf16.h, cuda_bf16.hpp, "cuda_fp[468].h", "cuda_fp[468].hpp",
      crt/host_defines.h, cuComplex.h, cuda_awbarrier_helpers.h, cuda_awbarrier_primitives.h,
      cuda_awbarrier.h, cuda_pipeline_helpers.h, cuda_pipeline_primitives.h, cuda_pipeline.h,
      cuda_runtime_api.h, cuda.h, cuda/std/tuple, cuda/std/type_traits, cuda/std/utility,
      device_types.h, vector_functions.h, vector_types.h,
      libcuobjclient.so, libcuobjserver.so, cuobjclient.h, cuobjrdma.h, cuobjrdmaparam.h,
      cuobjserver.h, cuobjtelem.h, libcupti.so, libnvToolsExt.so, libnvtx3interop.so,
      libcuda.so, libnvidia-ptxjitcompiler.so, libnvptxcompiler_static.a,
      cufile.h, libcufile.so, libcufile_rdma.so, libcufile_static.a, libcufile_rdma_static.a,
      cudart.dll, cufft.dll, cufftw.dll, cublas.dll, cublasLt.dll, nvblas.dll, cusparse.dll,
      cusolver.dll, curand.dll, nvrtc.dll, nvrtc-builtins.dll,
    ]
unlisted: 1.2(2) and 2.2
exception: >-
  2.6 also lets the whole SDK go out, as NVIDIA provided it, to make development kits that are only
  for Jetson with Linux for Tegra.
unmodified: "2.3"
application: 1.1.1(3) and 1.1.2(1)
obligations:
  - clause: 1.2(6)
    text: >-
      NVIDIA has not tested or certified its files for autonomous vehicles, automotive products,
      medical or other life-critical uses, and accepts no liability for them. Safety and compliance
      are yours.
    in_notice: true
  - clause: 1.2(1)
    text: NVIDIA's copyright and proprietary notices stay with its files.
    met_by: notice
  - clause: 1.1.2(1)
    text: Your application must have material additional functionality, beyond NVIDIA's files.
  - clause: 1.1.2(2)
    text: Only your application may access NVIDIA's files.
  - clause: 1.1.2(5)
    text: The terms on which you distribute your application must be consistent with NVIDIA's.
  - clause: 1.1.2(6)
    text: >-
      Whoever passes NVIDIA's files on must tell NVIDIA in writing of any use or distribution that
      they know or suspect breaks its terms, and must enforce their own terms for those files.
  - clause: 1.2(5)
    text: >-
      NVIDIA's files may not be used in a way that would put them under an open-source licence, such
      as one that demands their source, the right to change them, or free redistribution.
    in_notice: true
  - clause: 1.2(7)
    text: >-
      You must defend NVIDIA against, and bear the cost of, claims that come from using its files
      outside their licence or in breach of it.
  - clause: 1.2(7)
    text: >-
      You must defend NVIDIA against, and bear the cost of, claims that come from life-critical
      products that use its files.
  - clause: "2.1"
    text: NVIDIA's files are licensed only for applications that run on systems with NVIDIA's GPUs.
    in_notice: true
  - clause: "1.7"
    text: United States export rules restrict destinations, users and uses.
