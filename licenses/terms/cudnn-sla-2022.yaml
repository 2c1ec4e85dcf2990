format: 1
title: NVIDIA cuDNN licence (2022-02-22)
family: cudnn
texts:
  - sha256: 295a1b7118d3417f5d6a943e5f87b59e2a0631fb277129c3b15dee6248adc7cf
    seen_in: the wheel nvidia-cudnn-cu13 9.29.0.40
grants:
  - clause: Supplement 2
    files: ["libcudnn*.so"]
unlisted: 2.2 and Supplement 2
exception: >-
  Supplement 2 also lets the whole SDK go out, as NVIDIA provided it, to make development kits that
  are only for Jetson with Linux for Tegra.
unmodified: "2.2"
application: 1.1(iii) and 1.2(i)
obligations:
  - clause: "2.6"
    text: >-
      NVIDIA has not tested or certified its files for autonomous vehicles, automotive products,
      medical or other life-critical uses, and accepts no liability for them. Safety and compliance
      are yours.
    in_notice: true
  - clause: "2.1"
    text: NVIDIA's copyright and proprietary notices stay with its files.
    met_by: notice
  - clause: 1.2(i)
    text: Your application must have material additional functionality, beyond NVIDIA's files.
  - clause: 1.2(ii)
    text: Only your application may access NVIDIA's files.
  - clause: 1.2(v)
    text: The terms on which you distribute your application must be consistent with NVIDIA's.
  - clause: 1.2(vi)
    text: >-
      Whoever passes NVIDIA's files on must tell NVIDIA in writing of any use or distribution that
      they know or suspect breaks its terms, and must enforce their own terms for those files.
  - clause: "2.5"
    text: >-
      NVIDIA's files may not be used in a way that would put them under an open-source licence, such
      as one that demands their source, the right to change them, or free redistribution.
    in_notice: true
  - clause: "2.7"
    text: >-
      You must defend NVIDIA against, and bear the cost of, claims that come from using its files
      outside their licence or in breach of it.
  - clause: "2.7"
    text: >-
      You must defend NVIDIA against, and bear the cost of, claims that come from life-critical
      products that use its files.
  - clause: Supplement 4.1
    text: NVIDIA's files are licensed only for applications that run on systems with NVIDIA's GPUs.
    in_notice: true
  - clause: Chapter 7
    text: United States export rules restrict destinations, users and uses.
