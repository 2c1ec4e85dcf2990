format: 1
title: NVIDIA Driver License Agreement (2025-02-25)
family: driver
texts:
  - sha256: c692fb14ad4f499c6aee1b9e144e6905148c420e6225b17cb2937366c1e507ad
    seen_in: conda-forge's cuda-compat-impl 595.45.04
grants:
  # It has no list: it covers the driver that it comes with, for open-source kernels.
  - clause: 1.1(d)
    files: [libcuda.so, libcudadebugger.so, "libnvidia-*.so", libnvcuvid.so]
unlisted: "2.7"
unmodified: 1.1(d)(i) and 2.3
obligations:
  - clause: "2.10"
    text: >-
      NVIDIA has not tested or certified its files for autonomous vehicles, automotive products,
      medical or other life-critical uses, and accepts no liability for them. Safety and compliance
      are yours.
    in_notice: true
  - clause: 1.1(d)(ii)
    text: Each recipient gets a copy of the driver's agreement.
    met_by: notice
  - clause: "2.5"
    text: NVIDIA's copyright and proprietary notices stay with its files.
    met_by: notice
  - clause: "2.1"
    text: The driver is licensed only for use with NVIDIA's processors.
    in_notice: true
  - clause: "2.9"
    text: >-
      NVIDIA's files may not be used in a way that would put them under an open-source licence, such
      as one that demands their source, the right to change them, or free redistribution.
    in_notice: true
  - clause: "2.11"
    text: >-
      You must defend NVIDIA against, and bear the cost of, claims that come from using its files
      outside their licence or in breach of it.
  - clause: "2.11"
    text: >-
      You must defend NVIDIA against, and bear the cost of, claims that come from any product or
      service that uses these files.
