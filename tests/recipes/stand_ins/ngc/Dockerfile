ARG SYSTEM
FROM ${SYSTEM}
COPY cuda /usr/local/cuda-13.2
COPY --chmod=755 entrypoint.sh /opt/nvidia/nvidia_entrypoint.sh
RUN set -e; rm -r /opt/cubake; cd /usr/local; ln -s cuda-13.2 cuda; ln -s lib cuda/lib64; \
    ln -s libcudart.so.13 cuda/lib/libcudart.so; \
    echo /usr/local/cuda/lib64 > /etc/ld.so.conf.d/cuda.conf; \
    library() { mkdir -p "$1"; gcc -shared -xc /dev/null "-Wl,-soname,$2" -o "$1/$2"; }; \
    library "/usr/lib/$(gcc -dumpmachine)" libcudnn.so.9; \
    library cuda/lib libcufft.so.12; library cuda/lib libnvrtc.so.13; \
    library cuda/lib/stubs libcuda.so.1; library cuda/compat/lib.real libcuda.so.1; ldconfig; \
    site=$(python3 -c 'import site; print(site.getsitepackages()[0])'); \
    mkdir -p "$site/torch" "$site/packaging" "$site/packaging-25.0.dist-info"; \
    printf 'Name: packaging\nVersion: 25.0\n' > "$site/packaging-25.0.dist-info/METADATA"; \
    echo 'import ctypes; ctypes.CDLL("libcudart.so.13")' > "$site/torch/__init__.py"; \
    echo '__version__ = "the base"' > "$site/packaging/__init__.py"
ENV PATH=/usr/local/cuda/bin:/usr/local/bin:/usr/bin:/usr/sbin CUDA_VERSION=13.2.1 \
    LD_LIBRARY_PATH=/usr/local/cuda/compat/lib:/usr/local/nvidia/lib64
WORKDIR /workspace
ENTRYPOINT ["/opt/nvidia/nvidia_entrypoint.sh"]
