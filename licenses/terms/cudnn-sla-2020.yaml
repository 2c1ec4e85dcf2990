format: 1
title: NVIDIA cuDNN licence (2020-01-28)
family: cudnn
texts:
  - sha256: 49cf79bdb35734b52fe6203013b3bd759f81e998cd32aa2c65c51db9a88c61d2
    seen_in: the wheels nvidia-cudnn-cu13 9.24.0.43 to 9.28.1.4
grants:
  - clause: Supplement 2
    files: ["libcudnn*.so", "cudnn*.h"]
unlisted: 2.2 and Supplement 2
exception: >-
  Supplement 2 also lets the whole SDK go out, as NVIDIA provided it, to make development kits that
  are only for Jetson with Linux for Tegra.
unmodified: "2.2"
application: 1.1(iii) and 1.2(i)
obligations:
  - clause: "2.6"
    text: >-
      Without an agreement with NVIDIA, its files may not be used in a system whose use or failure
      can be expected to threaten injury, death or catastrophic loss. Navigation is one of its
      examples; medical and military use are others.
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
  - clause: Supplement 4.1
    text: NVIDIA's files are licensed only for applications that run on systems with NVIDIA's GPUs.
    in_notice: true
  - clause: "7"
    text: United States export rules restrict destinations, users and uses.
