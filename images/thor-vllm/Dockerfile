# Written by `cubake render thor-vllm`. Do not edit; change the recipes or templates.
#
# `cubake build` runs each stage with no network and a context of locked files, and turns its
# export into a layer. The image is these layers, bottom first:
#   debian: the stage of that name
#   cuda-runtime: unpacked from its sources, with no stage
#   cuda-math: unpacked from its sources, with no stage
#   cudnn: unpacked from its sources, with no stage
#   torch-apt: the stage of that name
#   torch: unpacked from its sources, with no stage
#   cuda-jit-apt: the stage of that name
#   cuda-jit: the stage of that name
#   vllm-memory: unpacked from its sources, with no stage
#   vllm: unpacked from its sources, with no stage

FROM scratch AS debian-native-tools
ADD debian/native.tar /

FROM --platform=linux/arm64 scratch AS debian
ADD debian/bootstrap.tar /
ENV SOURCE_DATE_EPOCH=946684800 PYTHONDONTWRITEBYTECODE=1 PYTHONHASHSEED=0
# QEMU's default CPU signs every return address, which makes Debian 13 four times as slow.
ENV QEMU_CPU=cortex-a72
RUN --mount=type=bind,source=debian/debs,target=/debs \
    --mount=type=bind,from=debian-native-tools,target=/cubake/native \
    --mount=type=bind,source=install-debian.sh,target=/cubake/install-debian.sh \
    ["/bin/sh", "/cubake/install-debian.sh"]
RUN ["env", "PREFIX=/opt/cubake", "bash", "-euo", "pipefail", "-c", \
     "eval \"$(printf \"%s\\n\" \"$@\")\"", "script", \
     "sed '/^#/d; s/^Components: .*/Components: main/' /usr/share/doc/apt/examples/debian.sources \\", \
     "  > /etc/apt/sources.list.d/debian.sources", \
     "echo \"$PREFIX/lib\" > /etc/ld.so.conf.d/cubake.conf", \
     "site=$(python3 -c 'import site; print(site.getsitepackages()[0])')", \
     "mkdir -p \"$site\"", \
     "# After the system's own folder, so that what the user installs with pip wins.", \
     "echo \"import site; site.addsitedir('$PREFIX/python')\" > \"$site/cubake.pth\"", \
     "printf '[global]\\nbreak-system-packages = true\\nroot-user-action = ignore\\n' > /etc/pip.conf"]

FROM --platform=$BUILDPLATFORM scratch AS cuda-toolchain-system
ADD cuda-toolchain-system/bootstrap.tar /
ENV SOURCE_DATE_EPOCH=946684800 PYTHONDONTWRITEBYTECODE=1 PYTHONHASHSEED=0
RUN --mount=type=bind,source=cuda-toolchain-system/debs,target=/debs \
    --mount=type=bind,source=install-debian.sh,target=/cubake/install-debian.sh \
    ["/bin/sh", "/cubake/install-debian.sh"]

FROM scratch AS torch-apt-native-tools
ADD torch-apt/native.tar /

FROM --platform=linux/arm64 scratch AS torch-apt
ADD torch-apt/below.tar /
ENV SOURCE_DATE_EPOCH=946684800 PYTHONDONTWRITEBYTECODE=1 PYTHONHASHSEED=0
ENV QEMU_CPU=cortex-a72
RUN --mount=type=bind,source=torch-apt/debs,target=/debs \
    --mount=type=bind,from=torch-apt-native-tools,target=/cubake/native \
    --mount=type=bind,source=add-debian.sh,target=/cubake/add-debian.sh \
    ["/bin/sh", "/cubake/add-debian.sh"]

FROM scratch AS cuda-jit-apt-native-tools
ADD cuda-jit-apt/native.tar /

FROM --platform=linux/arm64 scratch AS cuda-jit-apt
ADD cuda-jit-apt/below.tar /
ENV SOURCE_DATE_EPOCH=946684800 PYTHONDONTWRITEBYTECODE=1 PYTHONHASHSEED=0
ENV QEMU_CPU=cortex-a72
RUN --mount=type=bind,source=cuda-jit-apt/debs,target=/debs \
    --mount=type=bind,from=cuda-jit-apt-native-tools,target=/cubake/native \
    --mount=type=bind,source=add-debian.sh,target=/cubake/add-debian.sh \
    ["/bin/sh", "/cubake/add-debian.sh"]

FROM cuda-toolchain-system AS cuda-jit-build
ADD cuda-jit/toolchain.tar /usr/local/
ENV \
    CC="aarch64-linux-gnu-gcc" \
    CXX="aarch64-linux-gnu-g++" \
    AR="aarch64-linux-gnu-ar" \
    OBJCOPY="aarch64-linux-gnu-objcopy" \
    CUBAKE_GPU="" \
    CUBAKE_MARCH="armv8.2-a+fp16+dotprod+i8mm+bf16" \
    CCACHE_DIR="/cache" \
    CCACHE_COMPILERCHECK="cat /usr/local/toolchain-id" \
    CCACHE_DEPEND="1" \
    CCACHE_SLOPPINESS="include_file_ctime,include_file_mtime" \
    SOURCE_DATE_EPOCH="946684800" \
    CUDA_HOME="/usr/local/cuda" \
    CUDAToolkit_ROOT="/usr/local/cuda" \
    CUDACXX="/usr/local/cuda/bin/nvcc" \
    CUDAHOSTCXX="/usr/bin/aarch64-linux-gnu-g++" \
    NVCC_CCBIN="/usr/bin/aarch64-linux-gnu-g++" \
    PATH="/usr/local/cuda/bin:/usr/local/bin:/usr/bin:/usr/sbin"
RUN ["bash", "-euo", "pipefail", "-c", "eval \"$(printf \"%s\\n\" \"$@\")\"", "script", \
     "cd \"$CUDA_HOME\"", \
     "mv bin/nvcc bin/nvcc.real", \
     "mv ../bin/reproducible-nvcc bin/nvcc", \
     "chmod +x bin/* nvvm/bin/* ../bin/cmake", \
     "if [ -n \"$CUBAKE_GPU\" ] && ! nvcc --dryrun -arch=\"sm_$CUBAKE_GPU\" -x cu -c /dev/null 2>/dev/null", \
     "then", \
     "  release=$(nvcc --version | grep -o 'V[0-9.]*$')", \
     "  echo \"cubake-stop: nvcc ${release#V} does not know the GPU sm_$CUBAKE_GPU.\"", \
     "  echo \"cubake-fix: It knows $(nvcc --list-gpu-code | xargs). Correct the board's\" \\", \
     "    \"compute_capability, or set the option version of cuda-toolchain.\"", \
     "  exit 1", \
     "fi", \
     "ln -s lib lib64", \
     "for library in lib/*.so.*; do", \
     "  ln -sf \"${library#lib/}\" \"${library%%.so.*}.so\"", \
     "done", \
     "# The wheels have no libcuda to link against. This one is never shipped.", \
     "mkdir -p lib/stubs", \
     "$CC -E -Iinclude include/cuda.h | grep -oP 'CUresult\\s+\\Kcu\\w+(?=\\s*\\()' | sort -u |", \
     "  sed 's/.*/void &(void) {}/' |", \
     "  $CC -x c -shared -fPIC -Wl,-soname,libcuda.so.1 -o lib/stubs/libcuda.so -", \
     "ln -s libcuda.so lib/stubs/libcuda.so.1"]
RUN mkdir -p /stage/src /stage/build /stage/install && ln -s /usr/local /stage/toolchain
COPY in_stage.py /cubake/
ADD cuda-jit/source.tar /stage/src/
WORKDIR /stage/src
RUN --mount=type=cache,id=cubake-ccache,target=/cache --mount=type=secret,id=jobs \
    --mount=type=tmpfs,target=/tmp \
    ["python3", "/cubake/in_stage.py", "compile", "100000000", "bash", "-euo", "pipefail", "-c", \
     "eval \"$(printf \"%s\\n\" \"$@\")\"", "script", \
     "mkdir -p ../build/lib64/stubs", \
     "cd ../build/lib64", \
     "cp \"$CUDA_HOME/lib/stubs/libcuda.so\" stubs", \
     "for name in cudart cublas cublasLt nvrtc; do ln -s \"../lib/lib$name.so.13\" \"lib$name.so\"; done"]
RUN ["python3", "/cubake/in_stage.py", "keep", \
     "{\"type\":\"generic\",\"name\":\"cuda-jit\",\"version\":\"13\",\"architecture\":\"arm64\",\"license\":\"LicenseRef-NVIDIA-CUDA-EULA\"}", \
     "build/lib64", "python/nvidia/cu13"]

FROM scratch AS cuda-jit
COPY --from=cuda-jit-build /stage/out /
