"""Finds SVE instructions in Arm code, and signs that the code asks the CPU before it runs them."""

import re
import struct
from typing import Literal

from cubake.inventory.binary.elf import Elf
from cubake.inventory.records import DynamicSymbols

# Mask and value of `ptrue Pd, all` and of `whilelo Pd, zr, Rm`. Nearly every SVE loop has one.
_LOOP_STARTS = ((0xFF3FFFF0, 0x2518E3E0), (0xFF20EFF0, 0x25200FE0))
_TOP_BYTE = 0x25
_LOADS_AND_STORES = frozenset(b"\x84\x85\xa4\xa5\xe4\xe5")
_NEARBY = 24
# Not `__getauxval`: GCC puts a call of that into every file that uses atomics.
_QUESTION = re.compile(r"^getauxval|cpu_?(?:info|flags|features|caps|supports)|hwcap", re.I | re.M)
_QUESTION_TEXTS = (b"/proc/cpuinfo", b"/proc/self/auxv")
_READ_FEATURE_REGISTER = b"\x04\x38\xd5"
_INDIRECT_RELOCATION = struct.pack("<Q", 1032)


def read_sve(elf: Elf, symbols: DynamicSymbols | None) -> Literal["", "guarded", "unguarded"]:
    code = elf.section(".text")
    if not code or not any(map(_has_sve_loop, code.chunks())):
        return ""
    # A static program has the C library's own guarded SVE code in it, and no imports to show that.
    return "guarded" if not symbols or _asks_the_cpu(elf, symbols) else "unguarded"


def _has_sve_loop(code: bytes) -> bool:
    """Constants also lie among the code, so one matching word is not enough."""
    tops, at = code[3::4], -1
    while (at := tops.find(_TOP_BYTE, at + 1)) >= 0:
        word = int.from_bytes(code[4 * at : 4 * at + 4], "little")
        if any(word & mask == value for mask, value in _LOOP_STARTS):
            nearby = tops[max(at - _NEARBY, 0) : at + _NEARBY]
            if not _LOADS_AND_STORES.isdisjoint(nearby):
                return True
    return False


def _asks_the_cpu(elf: Elf, symbols: DynamicSymbols) -> bool:
    if symbols.has_indirect_functions or not symbols.imports:
        return True
    if _QUESTION.search(symbols.imports):
        return True
    signs = [(".rodata", text) for text in _QUESTION_TEXTS]
    signs += [(".rela.plt", _INDIRECT_RELOCATION), (".text", _READ_FEATURE_REGISTER)]
    return any((found := elf.section(name)) and found.find(sign) >= 0 for name, sign in signs)
