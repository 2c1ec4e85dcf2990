# Written by `cubake render thor-colibri`. Do not edit; change the recipes or templates.
#
# `cubake build` runs each stage with no network and a context of locked files, and turns its
# export into a layer. The image is these layers, bottom first:
#   debian: the stage of that name
#   cuda-runtime: unpacked from its sources, with no stage
#   cuda-probe: the stage of that name
#   colibri: the stage of that name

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

FROM --platform=$BUILDPLATFORM scratch AS colibri-system
ADD colibri-system/bootstrap.tar /
ENV SOURCE_DATE_EPOCH=946684800 PYTHONDONTWRITEBYTECODE=1 PYTHONHASHSEED=0
RUN --mount=type=bind,source=colibri-system/debs,target=/debs \
    --mount=type=bind,source=install-debian.sh,target=/cubake/install-debian.sh \
    ["/bin/sh", "/cubake/install-debian.sh"]

FROM cuda-toolchain-system AS cuda-probe-build
ADD cuda-probe/toolchain.tar /usr/local/
ENV \
    CC="aarch64-linux-gnu-gcc" \
    CXX="aarch64-linux-gnu-g++" \
    AR="aarch64-linux-gnu-ar" \
    OBJCOPY="aarch64-linux-gnu-objcopy" \
    CUBAKE_GPU="110" \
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

FROM colibri-system AS colibri-build
ADD colibri/toolchain.tar /usr/local/
ENV \
    CC="aarch64-linux-gnu-gcc" \
    CXX="aarch64-linux-gnu-g++" \
    AR="aarch64-linux-gnu-ar" \
    OBJCOPY="aarch64-linux-gnu-objcopy" \
    CUBAKE_GPU="110" \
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
ADD colibri/source.tar /stage/src/
WORKDIR /stage/src
RUN --mount=type=cache,id=cubake-ccache,target=/cache --mount=type=secret,id=jobs \
    --mount=type=tmpfs,target=/tmp \
    ["python3", "/cubake/in_stage.py", "compile", "2000000000", "env", \
     "ENGINES=colibri deepseek_v41 gliner_decide glm53 inkling kimi_k3 laya mimo olmoe qwen36 qwen38", \
     "CHECK_ENGINE=kimi_k3", "bash", "-euo", "pipefail", "-c", \
     "eval \"$(printf \"%s\\n\" \"$@\")\"", "script", \
     "home=../install/libexec/colibri", \
     "if [ -n \"${CHECK_ENGINE-}\" ] && [ -f c/tools/make_kimi_k3_tiny.py ]; then", \
     "  python3 c/tools/make_kimi_k3_tiny.py --output ../install/share/colibri/tiny-model", \
     "  ENGINES+=\" $CHECK_ENGINE\"", \
     "fi", \
     "make -C c $ENGINES CUDA=1 \"CUDA_ARCH=sm_$CUBAKE_GPU\" \"CUDA_HOME=$CUDA_HOME\" \\", \
     "  \"ARCH=$CUBAKE_MARCH\" \"CC=ccache $CC\"", \
     "for engine in ${ENGINES//-/_}; do", \
     "  install -D \"c/$engine\" \"$home/$engine\"", \
     "  patchelf --set-rpath '$ORIGIN/../../lib' \"$home/$engine\"", \
     "done", \
     "if [ -f c/tui.c ]; then", \
     "  make -C c colibri-tui \"ARCH=$CUBAKE_MARCH\" \"CC=ccache $CC\"", \
     "  install c/colibri-tui $home", \
     "fi", \
     "install -D c/coli ../install/bin/coli", \
     "install -m 644 -t $home c/*.py", \
     "install -D -m 644 -t $home/tools c/tools/*.py c/tools/iq3xxs_grid.json", \
     "install -D -m 644 -t $home/ui ui/*.py ui/index.html"]
RUN ["python3", "/cubake/in_stage.py", "keep", \
     "{\"type\":\"generic\",\"name\":\"colibri\",\"version\":\"2.2.0\",\"architecture\":\"arm64\",\"license\":\"Apache-2.0\"}", \
     "install/*", ".", "src/LICENSE", "share/licenses/colibri", "src/*NOTICE*", \
     "share/licenses/colibri"]

FROM scratch AS colibri
COPY --from=colibri-build /stage/out /
