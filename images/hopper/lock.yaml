# Written by `cubake lock`. Do not edit.
format: 1
spec: 842911883b666168594a320b48fa1ffe9c5dc6b1acdcce3cd979f800b89ba1ac
inputs:
  cuda-runtime:
    board:
    - {kind: wheel, name: cuda-toolkit, version: 13.2.2, file: cuda_toolkit-13.2.2-py2.py3-none-any.whl, size: 2607, sha256: d12edc1aad1356236a2ee10c0d794b1aff5d3e79bfeca54867c3bb8e5afd87b0}
    - {kind: wheel, name: nvidia-cublas, version: 13.4.1.3, file: nvidia_cublas-13.4.1.3-py3-none-manylinux_2_27_x86_64.whl, size: 404870805, sha256: a5917cb642cfb07f4a0231ee16aec7e2e0357d8cb8b1b78a0c9c68dba3e6afc7}
    - {kind: wheel, name: nvidia-cuda-runtime, version: 13.2.86, file: nvidia_cuda_runtime-13.2.86-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl, size: 2323576, sha256: 3498247680dfddce31bad102af7e3e26fc795342a3cac64722bb0fa95e7f60f0}
  cuda-compat:
    board:
    - {kind: conda, name: cuda-compat-impl, version: 595.45.04, file: linux-64/cuda-compat-impl-595.45.04-h676940d_0.conda, size: 41281310, sha256: 501d1ba0dff19f595f5f5de5d7683b0741aa2e33097310bb53043d7ba0f0b549}
  llama-cpp:
    board:
    - {kind: sdist, name: llama-cpp-python, version: 0.3.38, file: llama_cpp_python-0.3.38.tar.gz, size: 79441646, sha256: 0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f}
  cuda-toolchain:
    board:
    - {kind: wheel, name: cuda-toolkit, version: 13.2.2, file: cuda_toolkit-13.2.2-py2.py3-none-any.whl, size: 2607, sha256: d12edc1aad1356236a2ee10c0d794b1aff5d3e79bfeca54867c3bb8e5afd87b0}
    - {kind: wheel, name: nvidia-cuda-cccl, version: 13.2.86, file: nvidia_cuda_cccl-13.2.86-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl, size: 3600135, sha256: 35da671cf0cecd3539da214a11bb8e7634366c9e950da9c5feecf6c490a65b20}
    - {kind: wheel, name: nvidia-cuda-crt, version: 13.2.86, file: nvidia_cuda_crt-13.2.86-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl, size: 133300, sha256: e3ab08801bf9b1e6dc979275d25e816bb5000521b648e19c324d5eef0c79f1da}
    - {kind: wheel, name: nvidia-cuda-culibos, version: 13.2.86, file: nvidia_cuda_culibos-13.2.86-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl, size: 24507, sha256: 3c9504f7f592fbdc655608a44264bdf1cb8f7a110de9fad40f36018303ae65dc}
    - {kind: wheel, name: nvidia-cuda-runtime, version: 13.2.86, file: nvidia_cuda_runtime-13.2.86-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl, size: 2323576, sha256: 3498247680dfddce31bad102af7e3e26fc795342a3cac64722bb0fa95e7f60f0}
    - {kind: wheel, name: nvidia-nvml-dev, version: 13.2.86, file: nvidia_nvml_dev-13.2.86-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl, size: 131084, sha256: 7521790e56a3eae3e3fbdaa555a66ff4159e7bc45b5d5a84f14f2e5951367603}
    aarch64:
    - {kind: wheel, name: cuda-toolkit, version: 13.2.2, file: cuda_toolkit-13.2.2-py2.py3-none-any.whl, size: 2607, sha256: d12edc1aad1356236a2ee10c0d794b1aff5d3e79bfeca54867c3bb8e5afd87b0}
    - {kind: wheel, name: nvidia-cuda-crt, version: 13.2.86, file: nvidia_cuda_crt-13.2.86-py3-none-manylinux2014_aarch64.manylinux_2_17_aarch64.whl, size: 133298, sha256: 3294669c379ef3382804bc077fec22a48753a743c75c83c1ee3c224bb049423f}
    - {kind: wheel, name: nvidia-cuda-nvcc, version: 13.2.86, file: nvidia_cuda_nvcc-13.2.86-py3-none-manylinux2014_aarch64.manylinux_2_17_aarch64.whl, size: 38716270, sha256: 909140a1f942b943982b2eff120e618c94e29d75d9e33f5cd074f0e64eb411e8}
    - {kind: wheel, name: nvidia-cuda-runtime, version: 13.2.86, file: nvidia_cuda_runtime-13.2.86-py3-none-manylinux2014_aarch64.manylinux_2_17_aarch64.whl, size: 2341433, sha256: 37844957894bfdecf90243568d21a2cb251b66106915b71459a23c8e6ef2da69}
    - {kind: wheel, name: nvidia-nvvm, version: 13.2.86, file: nvidia_nvvm-13.2.86-py3-none-manylinux2014_aarch64.manylinux_2_17_aarch64.whl, size: 61886756, sha256: a502dcc2859f17a925adba495c222d44a221b9eb10e7d111a7046dc2cc883b69}
    - {kind: wheel, name: cmake, version: 4.5.1, file: cmake-4.5.1-py3-none-manylinux2014_aarch64.manylinux_2_17_aarch64.whl, size: 31248584, sha256: 6254189b778313382cc47450733602c4d9865e618a643a675277ac94f62fc300}
    x86_64:
    - {kind: wheel, name: cuda-toolkit, version: 13.2.2, file: cuda_toolkit-13.2.2-py2.py3-none-any.whl, size: 2607, sha256: d12edc1aad1356236a2ee10c0d794b1aff5d3e79bfeca54867c3bb8e5afd87b0}
    - {kind: wheel, name: nvidia-cuda-crt, version: 13.2.86, file: nvidia_cuda_crt-13.2.86-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl, size: 133300, sha256: e3ab08801bf9b1e6dc979275d25e816bb5000521b648e19c324d5eef0c79f1da}
    - {kind: wheel, name: nvidia-cuda-nvcc, version: 13.2.86, file: nvidia_cuda_nvcc-13.2.86-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl, size: 44042846, sha256: 7d3f56c8d705bad35bbba69eb0470d90856fd5d4dc48c6a6173aaf1e9f887cf5}
    - {kind: wheel, name: nvidia-cuda-runtime, version: 13.2.86, file: nvidia_cuda_runtime-13.2.86-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl, size: 2323576, sha256: 3498247680dfddce31bad102af7e3e26fc795342a3cac64722bb0fa95e7f60f0}
    - {kind: wheel, name: nvidia-nvvm, version: 13.2.86, file: nvidia_nvvm-13.2.86-py3-none-manylinux2010_x86_64.manylinux_2_12_x86_64.whl, size: 64280112, sha256: a9244f3209922d655612c11ebb4117ea1f80983cb2b215c9cccded127282cebc}
    - {kind: wheel, name: cmake, version: 4.5.1, file: cmake-4.5.1-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl, size: 31224463, sha256: 05f9049726eea26e73392069898c454035e0e27b81a0b17bbaab92250e38fe08}
