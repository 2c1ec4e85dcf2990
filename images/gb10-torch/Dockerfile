# Written by `cubake render gb10-torch`. Do not edit; change the recipes or templates.
#
# `cubake build` runs each stage with no network and a context of locked files, and turns its
# export into a layer. The image is these layers, bottom first:
#   debian: the stage of that name
#   cuda-runtime: unpacked from its sources, with no stage
#   cuda-math: unpacked from its sources, with no stage
#   cudnn: unpacked from its sources, with no stage
#   torch-apt: the stage of that name
#   torch: unpacked from its sources, with no stage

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
