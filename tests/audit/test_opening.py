"""Libraries whose links are all met, and that still fail when they are opened or first used."""

import pytest
from elftools.elf.elffile import ELFFile
from support import packing

from cubake.text import as_version

STACK, PART, SYMBOL = "executable-stack", "missing-part", "undefined-symbol"
BESIDE = "-Wl,-rpath,$ORIGIN"


@pytest.fixture
def glibc(make, tmp_path_factory):
    """A layer that replaces the C library by one of that release."""

    def layer(release):
        script = tmp_path_factory.getbasetemp() / f"glibc-{release}.map"
        script.write_text(f"GLIBC_{release} {{ global: *; }};")
        libc = make.library("libc.so.6", "-nostdlib", f"-Wl,--version-script={script}")
        return {"usr/lib/aarch64-linux-gnu/libc.so.6": libc}

    return layer


def test_an_executable_stack(make, module, package, grades, image, glibc, base):
    def speech(stack):
        library = make.library("libspeech.so.4", f"-Wl,-z,{stack}")
        return {"speech/_c.so": module("", library, BESIDE), "speech/libspeech.so.4": library}

    refused, new = package("speech", speech("execstack")), glibc("2.41")
    assert grades(STACK, image(new, refused)) == ["error"]
    assert grades(STACK, image(new, package("speech", speech("noexecstack")))) == []
    assert grades(STACK, image(glibc("2.39"), refused)) == grades(STACK, refused) == []
    tuned = packing.saved_image(base(), new, refused, env=["GLIBC_TUNABLES=glibc.rtld.execstack=2"])
    assert grades(STACK, packing.tar(tuned)) == []
    python = {"usr/bin/python3.12": make.program("-Wl,-z,execstack")}
    assert grades(STACK, image(new, refused, python)) == []
    alone = packing.zip_of(packing.distribution("speech", "1", speech("execstack")))
    assert grades(STACK, alone) == ["warning"]


def test_a_program_may_have_an_executable_stack(make, grades, image, glibc):
    library = make.library("libspeech.so.4", "-Wl,-z,execstack")
    files, new = {"app/libspeech.so.4": library}, glibc("2.41")
    assert grades(STACK, image(new, files)) == ["warning"]
    files["app/run"] = make.program(library, BESIDE, "-Wl,-z,execstack")
    assert grades(STACK, image(new, files)) == []


@pytest.mark.parametrize(
    ("host", "named", "part"),
    [
        ("libcudnn_graph.so.9", "libcudnn_heuristic.so", "libcudnn_heuristic.so.9"),
        ("libnvrtc.so.13", "libnvrtc-builtins.so.13.2", "libnvrtc-builtins.so.13.2"),
    ],
)
def test_a_part_that_is_opened_by_name(make, findings, grades, host, named, part):
    source = f'const char *needed = "{named}", *extra = "libcudnn_engines_tensor_ir.so";'
    library = make.library(host, source=source)
    [finding] = findings(PART, {f"lib/{host}": library})
    assert finding.severity == "error" and f"opens {part} at" in finding.message
    assert grades(PART, {f"lib/{host}": library, f"lib/{part}": make.library(part)}) == []
    assert grades(PART, library) == []


def test_a_call_of_a_newer_glibc_without_a_version(make, findings, grades, image):
    def caller(function, *links):
        source = f"void {function}(void); void call(void) {{ {function}(); }}"
        return make.library("", *links, source=source)

    [finding] = findings(SYMBOL, caller("__isoc23_strtol"), "orin")
    assert finding.severity == "error" and "__isoc23_strtol of glibc 2.38" in finding.message
    assert grades(SYMBOL, caller("__isoc23_strtol"), "thor") == []
    assert grades(SYMBOL, image({"libcall.so": caller("sinpif64x")})) == ["error"]
    unseen = make.library("libbsd.so.0")
    assert grades(SYMBOL, caller("__isoc23_strtol", unseen), "orin") == ["error"]
    assert grades(SYMBOL, caller("strlcpy", unseen), "orin") == []
    assert grades(SYMBOL, caller("strlcpy"), "orin") == ["error"]


def test_the_list_of_glibcs_symbols_agrees_with_the_compilers_glibc(make, knowledge):
    tables, releases = [], set()
    for name in ("libc.so.6", "libm.so.6"):
        with make.system_library(name).open("rb") as file:
            strings = ELFFile(file).get_section_by_name(".dynstr").data().decode()
        tables.append(strings)
        releases |= {as_version(word) for word in strings.split("\0") if "GLIBC_2." in word}
    for release, names in knowledge.glibc[0].added.items():
        found = {any(f"{name}\0" in strings for strings in tables) for name in names}
        assert found == {as_version(release) <= max(releases)}, release
