"""Only what ordinary use loads can be an error. Each test also breaks the part that is needed."""

import pytest
from support import packing
from support.packing import Link

BESIDE = "-Wl,-rpath,$ORIGIN"
MISSING = "missing-library"


@pytest.fixture
def absent(make):
    return make.library("libabsent.so.1")


def names(*libraries):
    return "".join(f'const char *name{n} = "{name}";' for n, name in enumerate(libraries))


def test_a_plug_in_counts_if_it_is_the_only_one_that_its_host_names(
    make, module, package, problems, absent
):
    def target(*opened):
        files = {
            "net/__init__.py": "from . import _core",
            "net/_core.so": module(source=names(*opened)),
            "net/tcp.so": make.library("tcp.so"),
            "net/mpi.so": make.library("mpi.so", absent),
        }
        return package("net", files)

    assert problems(target()) == problems(target("tcp.so")) == []
    assert problems(target("tcp.so", "mpi.so")) == []
    assert problems(target("mpi.so")) == [("error", MISSING, "mpi.so")]


@pytest.mark.parametrize(
    ("code", "fails"),
    [
        ("from . import _extra", True),
        ("from demo.api import run", True),
        ("from . import (\n    _core,  # the main one\n    _extra as extra,\n)", True),
        ("import demo._extra", True),
        ("try:\n    from . import _extra\nexcept ImportError:\n    pass", False),
        ("def later():\n    from .api import run", False),
        ("# import demo._extra", False),
    ],
)
def test_a_module_counts_if_it_is_always_imported(module, package, problems, absent, code, fails):
    files = {
        "demo/__init__.py": code,
        "demo/api.py": "from ._extra import run",
        "demo/_core.so": module(),
        "demo/_extra.so": module("", absent),
    }
    assert problems(package("demo", files)) == [("error", MISSING, "_extra.so")] * fails


def test_a_package_needs_one_module_or_its_main_library(make, module, package, problems, absent):
    assert problems(package("a", {"a/_c.so": module("", absent)})) == [("error", MISSING, "_c.so")]
    kernels = {"a/_c.so": module(), "a/libk.so": make.cuda_library("sm_110", flags=[absent])}
    assert problems(package("a", kernels)) == [("error", MISSING, "libk.so")]


def test_a_library_that_the_import_opens(make, module, package, problems, absent):
    code = 'from ctypes import CDLL\nCDLL(HERE + "/liba.so")\n{}CDLL(HERE + "/libb.so")'
    files = {"d/_c.so": module(), "d/liba.so": make.library(""), "d/libb.so": module("", absent)}
    for guard, fails in (("", True), ("if WANTED:\n    ", False)):
        target = package("d", {**files, "d/__init__.py": code.format(guard)})
        assert problems(target) == [("error", MISSING, "libb.so")] * fails


def test_one_plug_in_for_each_version_of_a_library(make, package, problems):
    codecs = {n: make.library(f"libcodec.so.{n}") for n in (4, 5)}
    plug_ins = {f"av/libcore{n}.so": make.library("", codec, BESIDE) for n, codec in codecs.items()}
    for present in codecs:
        files = {**plug_ins, f"av/libcodec.so.{present}": codecs[present]}
        assert problems(package("av", files)) == []
    alone = package("av", plug_ins)
    assert {severity for severity, *_ in problems(alone)} == {"error"}
    required = {**alone, **package("server", {}, requires=["av>=1"])}
    assert [severity for severity, *_ in problems(required)] == ["warning"]


@pytest.mark.parametrize("path", ["lib/cuda_v{}/libk.so", "lib/libk_cu{}0.so"])
def test_one_build_for_each_cuda(make, problems, path):
    fits, other = make.cuda_library("sm_110"), make.cuda_library("sm_121")
    assert problems({path.format(12): other, path.format(13): fits}) == []
    assert problems({path.format(12): other, path.format(13): other})[0][:2] == (
        "error",
        "gpu-code",
    )


def test_a_number_in_a_name_makes_no_alternative(make, problems):
    files = {"libk1.so": make.cuda_library("sm_110"), "libk2.so": make.cuda_library("sm_121")}
    assert problems(files) == [("error", "gpu-code", "libk2.so")]


def test_a_module_for_one_gpu_beside_the_main_one(make, module, package, problems):
    def target(main, code="from . import _C", extra="sm_90a", **more):
        files = {"s/__init__.py": code, "s/_C.so": module(main), "s/_x.so": module(extra)}
        return package("s", files | more)

    assert problems(target("sm_110")) == []
    assert problems(target("sm_110", "from . import _C, _x")) == [("error", "gpu-code", "_x.so")]
    side = {"s/libside.so": make.cuda_library("sm_110")}
    assert problems(target("sm_121", **side)) == [("error", "gpu-code", "_C.so")]
    # PTX is meant for every later GPU, so this module is no extra for another one.
    assert problems(target("sm_110", extra="compute_80")) == [("error", "ptx-version", "_x.so")]


def test_kernels_for_one_gpu_among_a_packages_general_ones(make, package, grades):
    for extra, expected in (("sm_90a", "note"), ("sm_80 sm_90", "warning")):
        library = make.cuda_library("sm_110 sm_121", extra)
        assert grades("gpu-code", package("k", {"k/libk.so": library})) == [expected]


def test_a_library_for_several_gpus_must_load_but_need_not_fit(make, problems, absent):
    def target(soname, *flags):
        library = make.cuda_library("sm_121", soname=soname, flags=flags)
        return {"libk.so": make.cuda_library("sm_110", flags=[library, BESIDE]), soname: library}

    assert problems(target("libnccl.so.2")) == []
    assert problems(target("libnccl.so.2", absent)) == [("error", MISSING, "libnccl.so.2")]
    assert problems(target("libcublas.so.13")) == [("error", "gpu-code", "libcublas.so.13")]


def test_sources_for_a_jit_and_test_data(make, package, problems):
    cubin, error = make.cuda("-cubin", "-arch=sm_121"), [("error", "gpu-code", "k.cubin")]
    assert problems(package("j", {"j/k.cubin": cubin})) == error
    assert problems(package("j", {"j/k.cubin": cubin, "j/k.cu": ""})) == []
    assert problems(package("j", {"j/k.cubin": cubin, "j/tests/k.cu": ""})) == error
    assert problems(package("j", {"j/tests/k.cubin": cubin})) == []


def test_an_extension_finds_the_libraries_of_a_package_that_it_imports(
    make, module, package, problems
):
    core = make.library("libcore.so")
    framework = package("frame", {"frame/__init__.py": "", "frame/lib/libcore.so": core})
    for code, expected in (("import frame", []), ("", [("warning", MISSING, "_C.so")])):
        extension = package("ext", {"ext/__init__.py": code, "ext/_C.so": module("", core)})
        assert problems(framework | extension) == expected


def test_a_wheels_copy_of_the_loader_never_serves_the_c_library(make, package, problems, image):
    loader = make.library("ld-linux-aarch64.so.1", "-Wl,--default-symver", source="int n;")
    name = make.library("ld-copy.so.1")
    files = {"v/libv.so": make.library("", name, BESIDE), "v/ld-copy.so.1": loader}
    assert problems(image(package("v", files))) == []


def test_a_debian_packages_private_tools(make, problems, image, absent):
    def target(path, links=(), **config):
        files = {"usr/bin/tool": make.program(), path: make.program(absent)}
        database = {
            "var/lib/dpkg/status": "Package: tools\nVersion: 1\n",
            "var/lib/dpkg/info/tools.list": "".join(f"/{name}\n" for name in files),
        }
        return image(files | database | dict(links), **config)

    error = [("error", MISSING, "viewer")]
    assert problems(target("opt/tools/viewer")) == []
    assert problems(target("usr/bin/viewer")) == error
    assert problems(target("opt/tools/viewer", {"usr/bin/v": Link("/opt/tools/viewer")})) == error


def test_a_vendored_record_and_a_stray_script_are_no_conflict(package, problems):
    inner = packing.distribution("tiny", "2", {"tiny/__init__.py": "x = 1"}, "big/_vendor")
    assert problems(package("big", inner)) == []
    strays = package("a", {"backend.py": "a"}) | package("b", {"backend.py": "b"})
    assert problems(strays) == []
    user = package("c", {"c/__init__.py": "import backend"})
    assert problems(strays | user) == [("error", "package-conflict", "backend.py")]


def test_two_copies_of_a_compiler(make, package, grades):
    old, new = (make.library(f"libnvrtc.so.{major}") for major in (12, 13))
    assert grades("bundled-compiler", package("t", {"t/a/old": old, "t/b/new": new})) == []
    apart = package("t", {"t/old": old}) | package("u", {"u/new": new})
    assert grades("bundled-compiler", apart) == ["warning"]


def test_the_sbsa_tag(grades):
    wheel = packing.zip_of(packing.distribution("d", "1", {}, tag="py3-none-manylinux2014_sbsa"))
    assert grades("cpu-arch", wheel, "thor") == []
    assert grades("cpu-arch", wheel, "hopper") == ["error"]


def test_what_a_jetson_mounts(make, grades, image):
    def target(soname, placeholder=False):
        empty = {f"usr/lib/aarch64-linux-gnu/{soname}": ""} if placeholder else {}
        return image({"run": make.program(make.library(soname)), **empty})

    assert grades(MISSING, target("libnvbufsurface.so.1.0.0"), "orin") == []
    assert grades(MISSING, target("libnvbufsurface.so.1.0.0"), "gb10") == ["error"]
    assert grades(MISSING, target("libnvdla_compiler.so", True), "orin") == ["warning"]
    assert grades(MISSING, target("libdep.so.1", True), "orin") == ["error"]
