import pytest
from support import packing

from cubake.audit.rules.container_runtime import is_met

FOR_312, FOR_313 = (f"m/_c.cpython-{tag}-aarch64-linux-gnu.so" for tag in (312, 313))


@pytest.mark.parametrize(
    ("requirement", "met"),
    [
        ("cuda>=12.6", True),
        ("cuda>=12.10", False),
        ("cuda=12.6.0", True),
        ("cuda>=12.9 driver>=540,driver<541", True),
        ("cuda>=12.0,arch>=9.0", False),
        ("cuda>=12.9 brand=tesla,driver>=535,driver<536", False),
        ("cuda>=12.9 brand=tesla,driver>=540,driver<541", None),
    ],
)
def test_a_requirement_on_orin(board, requirement, met):
    assert is_met(requirement, board("orin")) is met


def test_an_image_that_the_runtime_refuses(grades, base):
    def image(*env):
        return packing.tar(packing.saved_image(base(), env=env, architecture="arm64"))

    asks = "NVIDIA_REQUIRE_CUDA=cuda>=12.9"
    assert grades("container-runtime", image(asks), "orin") == ["error"]
    assert grades("container-runtime", image(asks), "thor") == []
    assert grades("container-runtime", image(asks, "NVIDIA_DISABLE_REQUIRE=1"), "orin") == []
    assert grades("container-runtime", image(asks, "NVIDIA_DISABLE_REQUIRE=0"), "orin") == ["error"]


def test_a_glibc_that_is_too_old_for_the_driver(grades, image, board):
    assert grades("container-runtime", image(), "orin") == []
    assert grades("container-runtime", image(), board("orin", driver={"glibc": "2.99"})) == [
        "error"
    ]


def test_a_module_for_another_python(make, module, package, grades, image):
    def installed(*paths, python="3.13"):
        return package("m", dict.fromkeys(paths, module()), python=python)

    rule, python = "python-version", {"usr/bin/python3.13": make.program()}
    assert grades(rule, image(python, installed(FOR_312))) == ["error"]
    assert grades(rule, image(python, installed(FOR_312, python="3.12"))) == ["error"]
    assert grades(rule, image(python, installed(FOR_312, FOR_313))) == []
    assert grades(rule, image(python, installed(FOR_312, "m/_c.abi3.so"))) == []
    # A bundle with no interpreter gets the board's, unless its user installs another.
    assert grades(rule, installed(FOR_313)) == ["warning"]
    assert grades(rule, installed(FOR_312, python="3.12")) == []
    assert grades(rule, python | installed(FOR_313)) == []


def test_our_packages_must_fit_the_python_that_the_image_brings(make, module, grades, image):
    pythons = dict.fromkeys(
        ["usr/bin/python3.13", "opt/cubake/cpython/bin/python3.12"], make.program()
    )
    for path, expected in {FOR_312: [], FOR_313: ["error"]}.items():
        ours = {f"opt/cubake/python/{path}": module()}
        assert grades("python-version", image(pythons, ours)) == expected


def test_a_cpu_only_build_beside_cuda(make, module, package, grades):
    rule = "cpu-only-build"
    cublas = {"lib/libcublas.so.13": make.cuda_library("sm_110", soname="libcublas.so.13")}
    cpu, gpu = {"t/_C.so": module()}, {"t/_C.so": module("sm_110")}
    assert grades(rule, cublas | package("torch", cpu)) == ["error"]
    assert grades(rule, cublas | package("torch", gpu)) == grades(rule, package("torch", cpu)) == []
    assert grades(rule, cublas | package("unheard", cpu, version="1+cpu")) == ["error"]
    beside_another = {"lib/libk.so": make.cuda_library("sm_110")} | package("torch", cpu)
    assert grades(rule, beside_another) == ["warning"]


def test_an_unknown_package_that_leaves_cuda_unused(make, module, package, grades):
    rule, unheard = "cpu-only-build", package("unheard", {"u/_C.so": module()})
    cublas = {"lib/libcublas.so.13": make.cuda_library("sm_110", soname="libcublas.so.13")}
    user = {"lib/libk.so": make.cuda_library("sm_110")}
    opener = package("opener", {"o/__init__.py": 'load("libcublas.so.13")'})
    assert grades(rule, cublas | unheard) == ["warning"]
    assert grades(rule, cublas) == grades(rule, cublas | unheard | opener) == []
    assert grades(rule, cublas | unheard | user) == []


def test_a_package_that_compiles_c(make, package, findings, image):
    def lacks(*layers):
        target = image(package("triton", {"triton/__init__.py": ""}), *layers)
        return " ".join(finding.message for finding in findings("missing-compiler", target))

    compiler, headers = {"usr/bin/gcc": make.program()}, {"usr/include/python3.12/Python.h": ""}
    assert lacks(compiler, headers) == ""
    assert "lacks a C compiler." in lacks(headers)
    assert "lacks Python.h." in lacks(compiler, {"usr/include/python3.11/Python.h": ""})


def test_sve_on_a_cpu_without_it(make, grades):
    loop = "void twice(float *p, int n) { for (int i = 0; i < n; i++) p[i] *= 2; }"
    source = f"{loop} int main(void) {{ return 0; }}"
    asking = f"{loop} long getauxval(long); int main(void) {{ return getauxval(16); }}"
    unguarded = make.program("-O3", "-march=armv8.2-a+sve", source=source)
    assert grades("cpu-feature", unguarded, "orin") == ["warning"]
    assert grades("cpu-feature", unguarded, "thor") == []
    ours = packing.recipe_layer({"bin/run": unguarded}, compiled=True)
    assert grades("cpu-feature", ours, "orin") == ["error"]
    guarded = make.program("-O3", "-march=armv8.2-a+sve", source=asking)
    assert grades("cpu-feature", guarded, "orin") == []
    assert grades("cpu-feature", make.program("-O3", source=source), "orin") == []


def test_cuda_13_that_is_not_linked(make, package, grades):
    def naming(*majors):
        source = "".join(f'const char *n{major} = "libcudart.so.{major}";' for major in majors)
        return make.library("", source=source)

    rule, cubins = "driver-library", make.cuda_library("sm_80")
    assert grades(rule, cubins, "orin") == ["error"]
    assert grades(rule, cubins, "orin-jp7.2") == []
    assert grades(rule, naming(13), "orin") == ["warning"]
    assert grades(rule, naming(12, 13), "orin") == []
    script = package("p", {"p/__init__.py": 'import ctypes\nctypes.CDLL("libcudart.so.13")'})
    assert grades(rule, script, "orin") == ["warning"]
    assert grades(rule, script, "thor") == []
