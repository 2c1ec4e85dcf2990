# Written by `cubake render gb10-wheel`. Do not edit; change the recipes or templates.
#
# `cubake build` runs each stage with no network and a context of locked files, and turns its
# export into a layer. The image is these layers, bottom first:
#   debian: the stage of that name
#   cuda-runtime: unpacked from its sources, with no stage
#   cuda-math: unpacked from its sources, with no stage
#   cudnn: unpacked from its sources, with no stage
#   onnxruntime-cross: the stage of that name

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

FROM cuda-toolchain-system AS onnxruntime-cross-build
ADD onnxruntime-cross/toolchain.tar /usr/local/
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
ADD onnxruntime-cross/python.tar /usr/local/cross/
ADD onnxruntime-cross/packages.tar /usr/local/cross/
ADD onnxruntime-cross/tools.tar /usr/local/cross/
ENV \
    PATH="/usr/local/cross/wrappers:/usr/local/cross/bin:/usr/local/cuda/bin:/usr/local/bin:/usr/bin:/usr/sbin" \
    CUBAKE_TARGET_PACKAGES="/usr/local/cross/target/python" \
    CUBAKE_TRIPLET="aarch64-linux-gnu" \
    CMAKE_TOOLCHAIN_FILE="/usr/local/cross/toolchain.cmake" \
    CMAKE_GENERATOR="Ninja" \
    TORCH_CUDA_ARCH_LIST="12.1" \
    TORCH_NO_COMPILER_WRAPPER="1" \
    FORCE_CUDA="1" \
    SKBUILD_BUILD_DIR="/stage/build/cmake" \
    PIP_NO_INDEX="1" \
    PYTHONHASHSEED="0" \
    PYTHONUNBUFFERED="1"
RUN ["bash", "-euo", "pipefail", "-c", "eval \"$(printf \"%s\\n\" \"$@\")\"", "script", \
     "/usr/local/cross/bin/python3 /usr/local/cross/tools/set_up.py"]
RUN mkdir -p /stage/src /stage/build /stage/install && ln -s /usr/local /stage/toolchain
COPY in_stage.py /cubake/
ADD onnxruntime-cross/source.tar /stage/src/
WORKDIR /stage/src
RUN --mount=type=cache,id=cubake-ccache,target=/cache --mount=type=secret,id=jobs \
    --mount=type=tmpfs,target=/tmp \
    ["python3", "/cubake/in_stage.py", "compile", "13000000000", "bash", "-euo", "pipefail", "-c", \
     "eval \"$(printf \"%s\\n\" \"$@\")\"", "script", \
     "if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then", \
     "  echo \"cubake-stop: onnxruntime needs Python 3.11 or newer, and the board's own is older.\"", \
     "  echo \"cubake-fix: Set the option python of onnxruntime-cross.\"", \
     "  exit 1", \
     "fi", \
     "include=$(python3 -c 'import sysconfig; print(sysconfig.get_path(\"include\"))')", \
     "bash .cubake/compile.sh --cudnn_home \"$CUDA_HOME\" --cmake_generator Ninja --ctest_path false \\", \
     "  --cmake_extra_defines \"Python_INCLUDE_DIR=$include\" \\", \
     "  \"Python_NumPy_INCLUDE_DIR=$CUBAKE_TARGET_PACKAGES/numpy/_core/include\""]
RUN --mount=type=cache,id=cubake-ccache,target=/cache --mount=type=secret,id=jobs \
    --mount=type=tmpfs,target=/tmp \
    ["finish-wheels", "build/Release/dist/*.whl"]
RUN ["python3", "/cubake/in_stage.py", "keep", \
     "{\"type\":\"generic\",\"name\":\"onnxruntime-cross\",\"version\":\"v1.32.0\",\"architecture\":\"arm64\",\"license\":\"MIT\"}", \
     "build/Release/dist/*.whl", "share/wheels"]

FROM scratch AS onnxruntime-cross
COPY --from=onnxruntime-cross-build /stage/out /
