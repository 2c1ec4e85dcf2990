import platform
import re
from collections import Counter

import pytest
from support import packing
from support.compilers import gcc_for, gencode, install_toolkit, run

from cubake.inventory.binary import fatbin

MANY = "sm_90 sm_110a sm_120f compute_80"


@pytest.fixture
def facts(read):
    return lambda target: read(target).binaries[0][1]


def test_elf_facts_agree_with_readelf(make, facts):
    path = make.system_library("libstdc++.so")
    binary = facts(path)
    listing = run(gcc_for("aarch64", "readelf"), "-dnVW", path)
    definitions, _, needs = listing.partition("Version definition")[2].partition("Version needs")
    assert (binary.kind, binary.machine, binary.soname) == ("library", "aarch64", "libstdc++.so.6")
    assert list(binary.needed) == re.findall(r"Shared library: \[(.*)\]", listing)
    assert list(binary.defines_versions) == re.findall(r"Name: (\S+)", definitions)
    assert [name for _, name in binary.needs_versions] == re.findall(r"Name: (\S+)", needs)
    assert binary.build_id == re.search(r"Build ID: (\w+)", listing)[1]


def test_kinds_are_told_by_content(make, facts):
    assert facts(make.program()).kind == "program"
    assert facts(make.program()).interpreter == "/lib/ld-linux-aarch64.so.1"
    assert facts(make.program("-static")).kind == "program"
    assert facts(make.system_library("libc.so.6")).kind == "library"
    assert facts(make.c("int x;", "-c")).kind == "object"


def test_split_debug_information_is_no_library(make, facts, tmp_path):
    library = make.library("liba.so", "-g", source="int f(void) { return 1; }")
    run(gcc_for("aarch64", "objcopy"), "--only-keep-debug", library, tmp_path / "debug")
    binary = facts(tmp_path / "debug")
    assert (binary.kind, binary.damage) == ("other", "")


def test_package_note(make, facts):
    note = '{"type":"cubake","name":"demo"}'
    assert facts(make.library("", "-Xlinker", f"--package-metadata={note}")).package_note == note


def test_marks_and_isa_come_from_the_headers(make, facts):
    binary = facts(make.cuda_library(MANY))
    assert binary.gpu_targets == ("sm_90", "sm_110a", "sm_120f", "compute_80")
    assert [entry.isa for entry in binary.gpu_code[0].entries if entry.isa] == [(9, 2)]
    assert binary.cuda.built_with == (13, 2, 86)
    assert not binary.cuda.static_runtime


def test_entries_agree_with_cuobjdump(make, facts):
    path = make.linked_by_nvcc(MANY)
    listing = run(install_toolkit("13.2") / "bin/cuobjdump", "-lelf", "-lptx", "-all", path)
    theirs = Counter(re.findall(r"\.sm_(\d+a?)f?\.(cubin|ptx)$", listing, re.MULTILINE))
    ours = Counter(
        (f"{entry.sm}{entry.mark.strip('f')}", entry.kind)
        for group in facts(path).fat_binaries
        for entry in group.entries * group.count
    )
    assert ours == theirs and ours.total() > len(MANY.split())


def test_the_link_stub_has_no_kernels_and_the_static_runtime_is_seen(make, facts):
    binary = facts(make.linked_by_nvcc(MANY))
    assert sorted(group.has_kernels for group in binary.fat_binaries) == [False, True]
    assert binary.cuda.static_runtime
    shared_runtime = facts(install_toolkit("13.2") / "lib/libcudart.so.13")
    assert not shared_runtime.cuda.static_runtime


@pytest.mark.parametrize("mode", ["none", "speed", "size"])
def test_kernels_are_seen_under_each_compression(make, facts, mode):
    flags = ("-fatbin", gencode("sm_110"), f"--compress-mode={mode}")
    flags += () if mode == "none" else ("-Xfatbin=-compress-all",)
    with_kernel = facts(make.cuda(*flags))
    assert (with_kernel.kind, with_kernel.gpu_targets) == ("fatbin", ("sm_110",))
    assert with_kernel.cuda.built_with == (13, 2, 86)
    assert facts(make.cuda(*flags, source="")).gpu_code == ()


@pytest.mark.parametrize(
    ("flag", "arch", "target"),
    [
        ("-cubin", "sm_110", "sm_110"),
        ("-cubin", "sm_110a", "sm_110a"),
        ("-ptx", "sm_110f", "compute_110f"),
    ],
)
def test_loose_gpu_code(make, facts, flag, arch, target):
    binary = facts(make.cuda(flag, f"-arch={arch}"))
    assert (binary.kind, binary.gpu_targets) == (flag[1:], (target,))


@pytest.mark.parametrize("target", ["sm_90", "sm_90a", "sm_101", "sm_101a"])
def test_cubins_of_cuda_12(facts, tmp_path, target):
    ptx = f".version 8.7\n.target {target}\n.address_size 64\n.visible .entry k() {{ ret; }}\n"
    (tmp_path / "k.ptx").write_text(ptx)
    ptxas = install_toolkit("12.8") / "bin/ptxas"
    run(ptxas, f"-arch={target}", tmp_path / "k.ptx", "-o", tmp_path / "k.cubin")
    assert facts(tmp_path / "k.cubin").gpu_targets == (target,)


def test_static_archives_hold_whole_and_relocatable_code(make, facts, tmp_path):
    members = [make.c("int x;", "-c"), make.cuda_object("sm_121")]
    members.append(make.cuda_object("sm_90", "-rdc=true"))
    run(gcc_for("aarch64", "ar"), "rc", tmp_path / "archive", *members)
    binary = facts(tmp_path / "archive")
    assert (binary.kind, binary.machine) == ("archive", "aarch64")
    assert binary.gpu_targets == ("sm_90", "sm_121")


def test_fat_binaries_among_other_data(make, facts):
    path = make.cuda("-fatbin", gencode("sm_110"), "--compress-mode=none")
    chance = ", ".join(map(str, path.read_bytes()[:20]))
    assert path.read_bytes().startswith(fatbin.MAGIC)
    lines = [".section .cask_resource", f".byte {chance}", f'.incbin \\"{path}\\"', ".text"]
    binary = facts(make.library("", source="".join(f'__asm__("{line}");' for line in lines)))
    assert [(group.section, group.count) for group in binary.gpu_code] == [(".cask_resource", 1)]


def test_ptxas_is_known_under_any_name(facts):
    binary = facts(packing.content_of(install_toolkit("12.8") / "bin/ptxas"))
    assert (binary.cuda.compiler, binary.cuda.compiler_release) == ("ptxas", (12, 8, 93))
    assert binary.machine == platform.machine()
