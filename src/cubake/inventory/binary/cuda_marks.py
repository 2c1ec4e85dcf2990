"""Reads what an ELF file's strings, notes and symbols say about CUDA."""

import re
from typing import Literal

from cubake.inventory.binary.elf import Elf
from cubake.inventory.binary.fatbin import GpuCode, toolkit_release
from cubake.inventory.records import CudaMarks
from cubake.text import VersionTuple

# The runtime's name for its shared memory. Its error texts would also match language bindings.
_RUNTIME = b"/cudart.shm."
_PTXAS = b"Ptx optimizing assembler"
_MENTION = re.compile(rb"lib(?:cudnn|cublasLt|cublas|nvrtc)\.so(?:\.\d{1,3})?(?=\0)")
# auditwheel puts a hash in the soname of a library that it copies.
_NVRTC = re.compile(r"libnvrtc(-[0-9a-f]{8})?(\.alt)?\.so")
# Matched, not parsed: NVIDIA has shipped this note with a malformed header.
_DRIVER_CUDA = re.compile(rb'"CUDA version"\s*:\s*"(\d{1,3})\.(\d{1,3})', re.IGNORECASE)
_CUDNN_VERSION = re.compile(r"cudnn_\w+_version")


def read_marks(elf: Elf, soname: str, needed: tuple[str, ...], code: GpuCode) -> CudaMarks:
    is_cudnn = soname.startswith("libcudnn")
    uses_cuda = is_cudnn or code.groups or any(name.startswith("libcu") for name in needed)
    compiler: Literal["", "ptxas", "nvrtc"] = "nvrtc" if _NVRTC.match(soname) else ""
    may_be_ptxas = not soname
    runtime = False
    mentions: set[str] = set()
    release: VersionTuple = ()
    strings = elf.section(".rodata")
    for chunk in strings.overlapping_chunks() if strings else ():
        runtime = runtime or _RUNTIME in chunk
        if uses_cuda:
            mentions.update(name.decode() for name in _MENTION.findall(chunk))
        elif may_be_ptxas and _PTXAS in chunk:
            compiler = "ptxas"
        if compiler or (may_be_ptxas and not uses_cuda):
            release = release or toolkit_release(chunk)
    return CudaMarks(
        static_runtime=runtime and not soname.startswith("libcudart"),
        built_with=code.built_with,
        mentions=tuple(sorted(mentions - {soname})),
        compiler=compiler,
        compiler_release=release if compiler else (),
        driver_cuda=_driver_cuda(elf),
        cudnn=_cudnn_version(elf) if is_cudnn else (),
    )


def _driver_cuda(elf: Elf) -> VersionTuple:
    note = elf.section(".note.cuda.fwd_compatibility")
    found = _DRIVER_CUDA.search(note.read(0, 4096)) if note else None
    return (int(found[1]), int(found[2])) if found else ()


def _cudnn_version(elf: Elf) -> VersionTuple:
    for name, value in elf.exported_words():
        if value and _CUDNN_VERSION.fullmatch(name):
            return (value >> 16, value >> 8 & 0xFF, value & 0xFF)
    return ()
