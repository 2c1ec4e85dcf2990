# yaml-language-server: $schema=../schemas/knowledge.json
libraries:
  - trait: in-every-os
    names:
      ["libc.so.[0-9]", "libm.so.[0-9]", "libmvec.so.[0-9]", "libdl.so.[0-9]", "librt.so.[0-9]",
       "libpthread.so.[0-9]", "libutil.so.[0-9]", "libresolv.so.[0-9]", "libanl.so.[0-9]",
       "libnsl.so.[0-9]", "libcrypt.so.[0-9]", "libstdc++.so.[0-9]", "libgcc_s.so.[0-9]",
       "libz.so.[0-9]", "ld-linux*.so.[0-9]"]
    reason: A board's OS cannot be installed without them.
    source: The libraries that apt and dpkg themselves depend on.
  - trait: in-os-packages
    names:
      [libgomp.so*, libatomic.so*, libgfortran.so*, libssl.so*, libcrypto.so*, libcurl.so*,
       libnuma.so*, libzstd.so*, liblzma.so*, libbz2.so*, libffi.so*, libexpat.so*, libuuid.so*,
       libsqlite3.so*, libtinfo.so*, libpython3*.so*, libibverbs.so*, librdmacm.so*, libGL.so*,
       libEGL.so*, libX11.so*, libXext.so*, libglib-2.0.so*, libgobject-2.0.so*, libgthread-2.0.so*,
       libreadline.so*]
    reason: A board's OS has packages for them, which may or may not be installed.
    source: Common packages of Ubuntu; not confirmed on each board.
  - trait: in-windows
    names:
      [api-ms-*.dll, ext-ms-*.dll, advapi32.dll, avrt.dll, bcrypt*.dll, cabinet.dll, cfgmgr32.dll,
       combase.dll, comctl32.dll, comdlg32.dll, "crypt?*.dll", d2d1.dll, "d3d?*.dll", dbgcore.dll,
       dbghelp.dll, dnsapi.dll, dwmapi.dll, dwrite.dll, dxcore.dll, dxgi.dll, dxva2.dll, gdi32.dll,
       gdiplus.dll, glu32.dll, hid.dll, imm32.dll, imagehlp.dll, iphlpapi.dll, kernel32.dll,
       kernelbase.dll, mf.dll, mfplat.dll, mfreadwrite.dll, mpr.dll, mscoree.dll, msi.dll,
       msimg32.dll, msvcrt.dll, mswsock.dll, ncrypt.dll, netapi32.dll, normaliz.dll, ntdll.dll,
       ole32.dll, oleacc.dll, oleaut32.dll, opengl32.dll, pdh.dll, powrprof.dll, propsys.dll,
       psapi.dll, rpcrt4.dll, sechost.dll, secur32.dll, setupapi.dll, shcore.dll, shell32.dll,
       shlwapi.dll, ucrtbase.dll, urlmon.dll, user32.dll, userenv.dll, uxtheme.dll, version.dll,
       wevtapi.dll, winhttp.dll, wininet.dll, winmm.dll, wintrust.dll, winusb.dll, wldap32.dll,
       ws2_32.dll, wsock32.dll, wtsapi32.dll, winspool.drv]
    reason: They are part of Windows.
    source: The usual content of System32; not confirmed on each edition.
  - trait: visual-cpp
    names: [vcruntime140*.dll, msvcp140*.dll, vcomp140*.dll, concrt140*.dll]
    reason: A fresh Windows lacks them until the Visual C++ Redistributable is installed.
    source: The files of the Visual C++ Redistributable.
