# yaml-language-server: $schema=../../schemas/software.json
# Compression, file formats and mathematics.
software:
  - name: zlib
    also: [libz]
    libraries: [libz, zlib1]
    strings: ['^(?:de|in)flate (?P<version>\d[\d.]*\d) Copyright']
    license: Zlib
    cpe: zlib:zlib
    source: https://github.com/madler/zlib
  - name: bzip2
    also: [bzip2-libs]
    libraries: [libbz2]
    strings: ['^(?P<version>1\.0\.\d+), \d+-[A-Z][a-z]+-\d{4}$']
    license: bzip2-1.0.6
    cpe: bzip:bzip2
    source: https://sourceware.org/pub/bzip2/
  - name: liblzma
    also: [xz, xz-libs, xz-utils]
    libraries: [liblzma]
    version_in_name: true
    license: 0BSD
    earlier: {below: "5.6", license: public-domain}
    cpe: tukaani:xz
    source: https://github.com/tukaani-project/xz
  - name: zstd
    also: [libzstd]
    libraries: [libzstd]
    version_in_name: true
    license: BSD-3-Clause OR GPL-2.0-only
    cpe: facebook:zstandard
    source: https://github.com/facebook/zstd
  - name: Brotli
    also: [libbrotli]
    libraries: ["libbrotli*"]
    version_in_name: true
    license: MIT
    cpe: google:brotli
    source: https://github.com/google/brotli
  - name: libaec
    libraries: [libaec, libsz]
    license: BSD-2-Clause
    source: https://github.com/MathisRosenhauer/libaec
  - name: Expat
    also: [libexpat]
    libraries: [libexpat]
    strings: ['^expat_(?P<version>\d+\.\d+\.\d+)$']
    license: MIT
    cpe: libexpat_project:libexpat
    source: https://github.com/libexpat/libexpat
  - name: libxml2
    libraries: [libxml2]
    symbols: [xmlCheckVersion]
    license: MIT
    cpe: xmlsoft:libxml2
    source: https://gitlab.gnome.org/GNOME/libxml2
  - name: PCRE2
    libraries: [libpcre2]
    license: BSD-3-Clause
    cpe: pcre:pcre2
    source: https://github.com/PCRE2Project/pcre2
  - name: SQLite
    also: [sqlite3, sqlite-libs, libsqlite]
    libraries: [libsqlite3]
    symbols: [sqlite3_libversion]
    license: blessing
    cpe: sqlite:sqlite
    source: https://sqlite.org/src
  - name: HDF5
    libraries: ["libhdf5*"]
    strings: ['^HDF5 library version: (?P<version>\d[\d.]*\d)']
    license: BSD-3-Clause
    cpe: hdfgroup:hdf5
    source: https://github.com/HDFGroup/hdf5
  - name: OpenBLAS
    also: ["openblas-*", libopenblas]
    libraries: ["libopenblas*", "libscipy_openblas*"]
    strings: ['^OpenBLAS (?P<version>\d+\.\d+\.\d+)']
    license: BSD-3-Clause
    cpe: openblas_project:openblas
    source: https://github.com/OpenMathLib/OpenBLAS
  - name: Arm Compute Library
    libraries: ["libarm_compute*"]
    license: MIT
    source: https://github.com/ARM-software/ComputeLibrary
  - name: Eigen
    source: https://gitlab.com/libeigen/eigen
  - name: GMP
    libraries: [libgmp, libgmpxx]
    strings: ['^GNU MP: Cannot allocate|^GNU MP assertion failed']
    license: LGPL-3.0-or-later OR GPL-2.0-or-later
    cpe: gmplib:gmp
    source: https://gmplib.org/download/gmp/
  - name: FFTW
    also: ["fftw*"]
    libraries: ["libfftw3*"]
    strings: ['^fftw-(?P<version>3\.\d+\.\d+)']
    license: GPL-2.0-or-later
    source: https://github.com/FFTW/fftw3
  - name: GEOS
    also: [geometry engine open source (geos)]
    libraries: [libgeos, libgeos_c]
    versions: ['^(?P<version>\d+\.\d+\.\d+)-CAPI-']
    license: LGPL-2.1-only
    cpe: libgeos:geos
    source: https://github.com/libgeos/geos
