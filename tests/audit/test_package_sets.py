"""Packages that are sound alone, and fail or use the CPU beside each other."""

import itertools

import pytest
from support import packing

from cubake.audit.run import audit
from cubake.inventory.read import installed_together, read_path

CPU_ONLY, CONFLICT, VERSION = "cpu-only-build", "package-conflict", "package-version"
NUMPY_1, NUMPY_2 = "numpy.core._multiarray_umath", "numpy._core._multiarray_umath"


def wheel(name, files, version="1", requires=(), tag="py3-none-linux_aarch64"):
    metadata = "".join(f"Requires-Dist: {required}\n" for required in requires)
    return packing.distribution(name, version, files, tag=tag, metadata=metadata)


@pytest.fixture
def of_set(tmp_path, store, board, knowledge):
    """The severity, rule and package of each error and warning, as `audit -r` gives them."""
    numbers = itertools.count()

    def read(files):
        path = tmp_path / f"{next(numbers)}.whl"
        path.write_bytes(packing.zip_of(files))
        return read_path(path, store)

    def problems(*wheels):
        inventory = installed_together("set", map(read, wheels))
        return [
            (finding.severity, finding.rule, finding.package.partition(" ")[0])
            for finding in audit(inventory, board("thor"), knowledge=knowledge).findings
            if finding.severity != "note" and finding.rule != "no-gpu-code"
        ]

    return problems


@pytest.fixture
def runtime(make):
    return make.library("libcudart.so.13")


@pytest.fixture
def torch(make, module, runtime):
    def built(cuda):
        files = {"torch/_C.so": module(), "torch/version.py": f"cuda: Optional[str] = {cuda!r}"}
        if cuda:
            files["torch/lib/libtorch_cuda.so"] = make.library("libtorch_cuda.so", runtime)
        return wheel("torch", files)

    return built


def test_requirements_refuse_a_cpu_build_and_an_installation_may_choose_it(
    of_set, torch, module, runtime, grades
):
    assert of_set(torch(None)) == [("error", CPU_ONLY, "torch")]
    assert of_set(torch("13.0")) == []
    assert grades(CPU_ONLY, torch(None)) == []
    asks = wheel("xgboost", {"xgboost/_c.so": module()}, requires=["nvidia-cuda-runtime"])
    cuda = wheel("nvidia-cuda-runtime", {"nvidia/libcudart.so.13": runtime})
    assert ("error", CPU_ONLY, "xgboost") not in of_set(asks, cuda, torch("13.0"))


def test_nvidias_own_programs_do_not_use_cuda(of_set, make, module, runtime):
    flow = wheel("flow", {"flow/_c.so": module()}, requires=['nvidia-cuda-runtime; extra == "gpu"'])
    cuda = wheel("nvidia-cuda-runtime", {"nvidia/libcudart.so.13": runtime})
    program = {"nvidia/bin/tool": make.program(runtime)}
    assert of_set(flow, cuda, wheel("nvidia-cuda-nvcc", program)) == [("warning", CPU_ONLY, "flow")]
    assert of_set(flow, cuda, wheel("nvidia-dali", program)) == []


def test_a_library_that_only_an_installed_package_could_bring(of_set, make, module, torch, runtime):
    extension = module("", make.library("libtorch_cuda.so"), runtime)
    sound = wheel("sound", {"sound/__init__.py": "import torch", "sound/_c.so": extension})
    assert ("error", "missing-library", "sound") in of_set(sound, torch(None))
    assert of_set(sound, torch("13.0")) == of_set(sound) == []


@pytest.mark.parametrize(
    ("version", "cuda", "fails"),
    [
        ("2.11.0", "13.0", False),
        ("2.11.0", "13.2", True),
        ("2.11.0+cu130", "13.2", True),
        ("2.11.1", "13.2", False),
        ("2.11.1", "12.8", True),
    ],
)
def test_a_package_that_compares_its_cuda_with_its_hosts(of_set, torch, version, cuda, fails):
    stated = {"torchaudio/version.py": "__version__ = '2.11.0+cu130'"}
    found = of_set(wheel("torchaudio", stated, version), torch(cuda))
    assert found == [("error", VERSION, "torchaudio")] * fails


@pytest.mark.parametrize(
    ("named", "numpy", "fails"),
    [
        ([NUMPY_1], "2.2.6", True),
        ([NUMPY_1], "1.26.4", False),
        ([NUMPY_1], None, False),
        ([NUMPY_1, f"failed to import {NUMPY_2}"], "2.2.6", False),
    ],
)
def test_a_module_for_numpy_1(of_set, module, named, numpy, fails):
    calls = "".join(f'PyImport_ImportModule("{name}");' for name in named)
    source = f"void PyImport_ImportModule(const char *); void start(void) {{ {calls} }}"
    wheels = [wheel("infer", {"infer/_c.so": module(source=source)})]
    wheels += [wheel("numpy", {}, numpy)] if numpy else []
    assert of_set(*wheels) == [("error", VERSION, "infer")] * fails


def test_two_flavours_of_one_release(of_set, module, runtime):
    def flavour(name, *links, version="5", requires=()):
        files = {"cv/_c.so": module("", *links), "cv/flavour.py": name}
        return wheel(name, files, version, requires)

    def grade(other):
        [(severity, rule, _)] = of_set(other, flavour("vision"))
        assert rule == CONFLICT
        return severity

    assert grade(flavour("vision-headless")) == "warning"
    assert grade(flavour("vision-headless", version="4")) == "error"
    assert grade(flavour("stranger")) == "error"
    # Each of these has lost its module to the CPU build.
    assert grade(flavour("vision-fast", runtime)) == "error"
    assert grade(flavour("vision-gpu")) == "error"
    assert grade(flavour("vision-fast", requires=["nvidia-cublas"])) == "error"


@pytest.mark.parametrize(
    ("code", "name", "platform", "expected"),
    [
        ("", "inject.so", "any", ["warning"]),
        ("", "inject_amd64.so", "linux_aarch64", ["warning"]),
        ("", "attach_linux_amd64.so", "any", []),
        ("", "inject.so", "linux_aarch64", ["error"]),
        ("", "inject_aarch64.so", "any", ["error"]),
        ('ctypes.CDLL(here + "/inject.so")', "inject.so", "any", ["error"]),
        ('if posix:\n    name = "inject.so"\nffi.dlopen(name)', "inject.so", "any", ["error"]),
    ],
)
def test_a_helper_for_another_cpu(of_set, make, code, name, platform, expected):
    files = {"step/__init__.py": code, f"step/{name}": make.library("", arch="x86_64")}
    found = of_set(wheel("step", files, tag=f"py3-none-{platform}"))
    assert found == [(severity, "cpu-arch", "step") for severity in expected]
