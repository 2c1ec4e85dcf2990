# Written by `cubake render gb10-sd`. Do not edit; change the recipes or templates.
#
# `cubake build` runs each stage with no network and a context of locked files, and turns its
# export into a layer. The image is these layers, bottom first:
#   debian: the stage of that name
#   cuda-runtime: unpacked from its sources, with no stage
#   cuda-probe: the stage of that name
#   stable-diffusion-cpp: the stage of that name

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

FROM cuda-toolchain-system AS cuda-probe-build
ADD cuda-probe/toolchain.tar /usr/local/
ENV \
    CC="aarch64-linux-gnu-gcc" \
    CXX="aarch64-linux-gnu-g++" \
    AR="aarch64-linux-gnu-ar" \
    OBJCOPY="aarch64-linux-gnu-objcopy" \
    CUBAKE_GPU="121" \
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
ADD cuda-probe/source.tar /stage/src/
WORKDIR /stage/src
RUN --mount=type=cache,id=cubake-ccache,target=/cache --mount=type=secret,id=jobs \
    --mount=type=tmpfs,target=/tmp \
    ["python3", "/cubake/in_stage.py", "compile", "500000000", "bash", "-euo", "pipefail", "-c", \
     "eval \"$(printf \"%s\\n\" \"$@\")\"", "script", \
     "nvcc -O2 -gencode \"arch=compute_$CUBAKE_GPU,code=sm_$CUBAKE_GPU\" -cudart static \\", \
     "  -o ../build/cuda-probe probe.cu", \
     "cp /usr/share/common-licenses/Apache-2.0 ../build/LICENSE"]
RUN ["python3", "/cubake/in_stage.py", "keep", \
     "{\"type\":\"generic\",\"name\":\"cuda-probe\",\"version\":\"1.0.0\",\"architecture\":\"arm64\",\"license\":\"Apache-2.0\"}", \
     "build/cuda-probe", "bin", "build/LICENSE", "share/licenses/cuda-probe", \
     "toolchain/licenses/cudart", "share/licenses/cuda-probe"]

FROM scratch AS cuda-probe
COPY --from=cuda-probe-build /stage/out /

FROM cuda-toolchain-system AS stable-diffusion-cpp-build
ADD stable-diffusion-cpp/toolchain.tar /usr/local/
ENV \
    CC="aarch64-linux-gnu-gcc" \
    CXX="aarch64-linux-gnu-g++" \
    AR="aarch64-linux-gnu-ar" \
    OBJCOPY="aarch64-linux-gnu-objcopy" \
    CUBAKE_GPU="121a" \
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
ADD stable-diffusion-cpp/source.tar /stage/src/
WORKDIR /stage/src
RUN --mount=type=cache,id=cubake-ccache,target=/cache --mount=type=secret,id=jobs \
    --mount=type=tmpfs,target=/tmp \
    ["python3", "/cubake/in_stage.py", "compile", "3000000000", "cmake", "-S", ".", "-B", \
     "../build", "-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_SYSTEM_NAME=Linux", \
     "-DCMAKE_SYSTEM_PROCESSOR=aarch64", "-DCMAKE_INSTALL_PREFIX=/stage/install", \
     "-DCMAKE_BUILD_WITH_INSTALL_RPATH=ON", "-DCMAKE_INSTALL_RPATH=$ORIGIN;$ORIGIN/../lib", \
     "-DCMAKE_C_COMPILER_LAUNCHER=ccache", "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache", \
     "-DCMAKE_CUDA_COMPILER_LAUNCHER=ccache", "-DCMAKE_CUDA_ARCHITECTURES=121a-real", \
     "-DSD_BUILD_SHARED_LIBS=ON", "-DSD_SERVER_BUILD_FRONTEND=OFF", "-DGGML_NATIVE=OFF", \
     "-DGGML_CPU_ARM_ARCH=armv8.2-a+fp16+dotprod+i8mm+bf16", "-DSD_CUDA=ON", \
     "-DGGML_CUDA_NO_VMM=ON"]
RUN --mount=type=cache,id=cubake-ccache,target=/cache --mount=type=secret,id=jobs \
    --mount=type=tmpfs,target=/tmp \
    ["python3", "/cubake/in_stage.py", "compile", "3000000000", "cmake", "--build", "../build", \
     "--target", "sd-cli", "sd-server"]
RUN --mount=type=cache,id=cubake-ccache,target=/cache --mount=type=secret,id=jobs \
    --mount=type=tmpfs,target=/tmp \
    ["python3", "/cubake/in_stage.py", "compile", "3000000000", "bash", "-euo", "pipefail", "-c", \
     "eval \"$(printf \"%s\\n\" \"$@\")\"", "script", \
     "mkdir ../build/texts", \
     "extract() { if [ -f \"$2\" ]; then sed -n \"$3\" \"$2\" >> \"../build/texts/$1.txt\"; fi; }", \
     "extract stb thirdparty/stb_image.h '/^This software is available under 2/,$p'", \
     "extract miniz thirdparty/miniz.h '/Copyright 2013-2014 RAD/,/\\* THE SOFTWARE\\./s|^ \\* \\?||p'", \
     "extract miniz thirdparty/miniz.h '/This is free and unenc/,/unlicense.org/p'", \
     "extract cpp-httplib thirdparty/httplib.h '1,9s|^// *Copyright|Copyright|p'", \
     "extract nlohmann-json thirdparty/json.hpp '1,9s|^// SPDX-FileCopyrightText:|Copyright (c)|p'", \
     "extract zip thirdparty/README.md 's|^- ZIP Library|ZIP Library|p'", \
     "for name in cpp-httplib nlohmann-json zip; do", \
     "  if [ -s \"../build/texts/$name.txt\" ]; then extract $name LICENSE '0,/^Copyright/d; p'; fi", \
     "done", \
     "find ../build/texts -type f -empty -delete"]
RUN ["python3", "/cubake/in_stage.py", "keep", \
     "{\"type\":\"generic\",\"name\":\"stable-diffusion-cpp\",\"version\":\"0+sdist.0.4.7\",\"architecture\":\"arm64\",\"license\":\"MIT\"}", \
     "build/bin/sd-cli", "bin", "build/bin/sd-server", "bin", "build/bin/libstable-diffusion.so", \
     "lib", "src/LICENSE", "share/licenses/stable-diffusion-cpp", "src/ggml/LICENSE", \
     "share/licenses/stable-diffusion-cpp/ggml", "optional:build/texts/*", \
     "share/licenses/stable-diffusion-cpp", "optional:src/thirdparty/LICENSE.*", \
     "share/licenses/stable-diffusion-cpp", "optional:src/thirdparty/libwebp/COPYING", \
     "share/licenses/stable-diffusion-cpp/libwebp", "optional:src/thirdparty/libwebp/PATENTS", \
     "share/licenses/stable-diffusion-cpp/libwebp", "optional:src/thirdparty/libwebm/LICENSE.TXT", \
     "share/licenses/stable-diffusion-cpp/libwebm", "optional:src/thirdparty/libwebm/PATENTS.TXT", \
     "share/licenses/stable-diffusion-cpp/libwebm"]

FROM scratch AS stable-diffusion-cpp
COPY --from=stable-diffusion-cpp-build /stage/out /
