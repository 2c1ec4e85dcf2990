format: 1
title: NVIDIA CUDA Toolkit EULA (2018)
family: cuda
texts:
  - sha256: ad6f5853fba0ca0d159d0f58d49ae49830c2f8c93f7a92648b9ce90adb4c6ccd
    seen_in: the CUDA 13.2.86 wheels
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
      nvrtc.h, libnvrtc.so, libnvrtc-builtins.so, libnvvm.so, libdevice.10.bc,
      cuda_occupancy.h, cuda_fp16.h, cuda_fp16.hpp, libcupti.so, libnvToolsExt.so,
    ]
  - clause: 2.6 (Attachment A, driver libraries)
    files: [libcuda.so, libnvidia-fatbinaryloader.so, libnvidia-ptxjitcompiler.so]
    destinations: ["oci:docker.io", "oci:nvcr.io"]
    condition: The application must have been developed from an NVIDIA CUDA container.
unlisted: 1.2(2) and 2.2
unmodified: "2.3"
application: 1.1.1(3) and 1.1.2(1)
obligations:
  - clause: 1.2(6)
    text: >-
      Without an agreement with NVIDIA, its files may not be used in a system whose use or failure
      can be expected to threaten injury, death or catastrophic loss. Navigation is one of its
      examples; medical and military use are others.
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
  - clause: "2.1"
    text: NVIDIA's files are licensed only for applications that run on systems with NVIDIA's GPUs.
    in_notice: true
  - clause: "1.7"
    text: United States export rules restrict destinations, users and uses.
