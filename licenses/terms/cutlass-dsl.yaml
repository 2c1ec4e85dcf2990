format: 1
title: NVIDIA CUTLASS DSLs licence
family: cutlass-dsl
texts:
  - sha256: 9ed3a0344d6bf9f08420f268d8aa70f7e3930d248edc2cf1a8107a560b483433
    seen_in: the wheels nvidia-cutlass-dsl 4.8.0 and nvidia-cutlass-dsl-libs-* 4.8.0
grants:
  # Only the Python files, as source. The compiler and its run-time libraries are not included.
  - clause: 1.1(d)
    files: ["*.py", "*.pyi", "*.pth", py.typed]
unlisted: "2.2"
unmodified: "2.4"
application: 1.1(d)(i)
obligations:
  - clause: "12"
    text: >-
      NVIDIA has not tested or certified its files for autonomous vehicles, automotive products,
      medical or other life-critical uses, and accepts no liability for them. Safety and compliance
      are yours.
    in_notice: true
  - clause: "2.5"
    text: NVIDIA's copyright and proprietary notices stay with its files.
    met_by: notice
  - clause: 1.1(d)(ii)
    text: Only your application may access NVIDIA's files.
  - clause: 1.1(d)(v)
    text: The terms on which you distribute your application must be consistent with NVIDIA's.
  - clause: "2.7"
    text: >-
      NVIDIA's files may not be used in a way that would put them under an open-source licence, such
      as one that demands their source, the right to change them, or free redistribution.
    in_notice: true
  - clause: "14"
    text: >-
      You must defend NVIDIA against, and bear the cost of, claims that come from using its files
      outside their licence or in breach of it.
  - clause: "14"
    text: >-
      You must defend NVIDIA against, and bear the cost of, claims that come from any product or
      service that uses these files.
  - clause: "1.1"
    text: NVIDIA's files are licensed only for applications that run on systems with NVIDIA's GPUs.
    in_notice: true
  - clause: "15.4"
    text: United States export rules restrict destinations, users and uses.
