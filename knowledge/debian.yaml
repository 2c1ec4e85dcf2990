# yaml-language-server: $schema=../schemas/knowledge.json
debian:
  - libraries:
      ibverbs-providers: [libmlx5.so.1]
      libasound2t64: [libasound.so.2]
      libatomic1: [libatomic.so.1]
      libavcodec61: [libavcodec.so.61]
      libavdevice61: [libavdevice.so.61]
      libavfilter10: [libavfilter.so.10]
      libavformat61: [libavformat.so.61]
      libavutil59: [libavutil.so.59]
      libcairo2: [libcairo.so.2]
      libcurl4t64: [libcurl.so.4]
      libdbus-1-3: [libdbus-1.so.3]
      libdrm2: [libdrm.so.2]
      libegl1: [libEGL.so.1]
      libfontconfig1: [libfontconfig.so.1]
      libfreetype6: [libfreetype.so.6]
      libgbm1: [libgbm.so.1]
      libgfortran5: [libgfortran.so.5]
      libgl1: [libGL.so.1]
      libgles2: [libGLESv2.so.2]
      libglib2.0-0t64:
        [libglib-2.0.so.0, libgthread-2.0.so.0, libgobject-2.0.so.0, libgio-2.0.so.0, libgmodule-2.0.so.0]
      libglu1-mesa: [libGLU.so.1]
      libglx0: [libGLX.so.0]
      libgomp1: [libgomp.so.1]
      libibverbs1: [libibverbs.so.1]
      libice6: [libICE.so.6]
      libjpeg62-turbo: [libjpeg.so.62]
      libnuma1: [libnuma.so.1]
      libopengl0: [libOpenGL.so.0]
      libosmesa6: [libOSMesa.so.8]
      libpng16-16t64: [libpng16.so.16]
      libportaudio2: [libportaudio.so.2]
      libpq5: [libpq.so.5]
      libpulse0: [libpulse.so.0]
      librdmacm1t64: [librdmacm.so.1]
      libsm6: [libSM.so.6]
      libsndfile1: [libsndfile.so.1]
      libswresample5: [libswresample.so.5]
      libswscale8: [libswscale.so.8]
      libtbb12: [libtbb.so.12]
      libusb-1.0-0: [libusb-1.0.so.0]
      libvulkan1: [libvulkan.so.1]
      libx11-6: [libX11.so.6]
      libx11-xcb1: [libX11-xcb.so.1]
      libxau6: [libXau.so.6]
      libxcb-shape0: [libxcb-shape.so.0]
      libxcb-shm0: [libxcb-shm.so.0]
      libxcb-xfixes0: [libxcb-xfixes.so.0]
      libxcb1: [libxcb.so.1]
      libxcursor1: [libXcursor.so.1]
      libxext6: [libXext.so.6]
      libxfixes3: [libXfixes.so.3]
      libxi6: [libXi.so.6]
      libxinerama1: [libXinerama.so.1]
      libxkbcommon0: [libxkbcommon.so.0]
      libxml2: [libxml2.so.2]
      libxrandr2: [libXrandr.so.2]
      libxrender1: [libXrender.so.1]
      libxt6t64: [libXt.so.6]
      libxxf86vm1: [libXxf86vm.so.1]
      ocl-icd-libopencl1: [libOpenCL.so.1]
    reason: Wheels link these libraries, and do not always bring them.
    source: Contents-arm64 of Debian 13.
  - programs:
      alsa-utils: [aplay, arecord]
      espeak-ng: [espeak-ng]
      ffmpeg: [ffmpeg, ffprobe]
      poppler-utils: [pdftoppm, pdftotext]
      sox: [sox]
      tesseract-ocr: [tesseract]
    reason: Projects start these, and no metadata says so.
    source: whisper/audio.py in openai-whisper 20250625, for one.
  - renamed:
      libaio1: libaio1t64
      libatlas-base-dev: libopenblas-dev
      libegl1-mesa: libegl1
      libgdk-pixbuf2.0-0: libgdk-pixbuf-2.0-0
      libgl1-mesa-glx: libgl1
      libgles2-mesa: libgles2
      libjpeg-turbo8: libjpeg62-turbo
      libjpeg8: libjpeg62-turbo
      libtbb2: libtbb12
      libtiff5: libtiff6
      libturbojpeg: libturbojpeg0
      netcat: netcat-openbsd
    reason: Lists that were written for Ubuntu or an older Debian have these names.
    source: The Packages index of Debian 13, in which apt finds nothing to install by them.
