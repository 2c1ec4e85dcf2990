import itertools
from datetime import date

import pytest
from support import packing
from support.packing import Link
from support.windows import pe  # noqa: F401

from cubake.audit.run import audit
from cubake.inventory.read import read_path
from cubake.spec.catalog import Catalog, shipped_root


@pytest.fixture(scope="session")
def knowledge():
    """The entries that ship with cubake."""
    return Catalog(shipped_root()).knowledge()


@pytest.fixture
def board(tmp_path):
    """A shipped board by name, with some of its facts changed: `cpu={"page_size": 65536}`."""

    def named(name, **changes):
        shipped = Catalog(tmp_path).board(name)
        parts = {key: getattr(shipped, key).model_copy(update=new) for key, new in changes.items()}
        return shipped.model_copy(update=parts)

    return named


@pytest.fixture
def findings(tmp_path, store, board, knowledge):
    """What one rule finds in a file, in bytes, or in a folder made of `files`."""
    numbers = itertools.count()

    def of(rule, target, on="thor", **options):
        path = tmp_path / f"target{next(numbers)}"
        if isinstance(target, dict):
            packing.folder(path, target)
        else:
            path.write_bytes(packing.content_of(target))
        inventory = read_path(path, store, hashes=False)
        on = board(on) if isinstance(on, str) else on
        options.setdefault("knowledge", knowledge)
        report = audit(inventory, on, today=date(2030, 1, 1), **options)
        return [finding for finding in report.findings if rule in (finding.rule, "*")]

    return of


@pytest.fixture
def grades(findings):
    return lambda *arguments, **options: [f.severity for f in findings(*arguments, **options)]


@pytest.fixture
def base(make):
    """The compiler's own C library, laid out as in Debian."""

    def files(arch="aarch64"):
        loader = {"aarch64": "ld-linux-aarch64.so.1", "x86_64": "ld-linux-x86-64.so.2"}[arch]
        folder = f"usr/lib/{arch}-linux-gnu"
        libraries = {
            f"{folder}/{so}": make.system_library(so, arch)
            for so in ("libc.so.6", "libgcc_s.so.1", loader)
        }
        return {
            **libraries,
            f"usr/lib/{loader}": Link(f"/{folder}/{loader}"),
            "lib": Link("usr/lib"),
            "lib64": Link("usr/lib"),
            "etc/ld.so.conf": "include ld.so.conf.d/*.conf\n",
            "etc/ld.so.conf.d/multiarch.conf": f"# Multiarch\n/{folder}\n",
        }

    return files


@pytest.fixture
def image(base):
    """A `docker save` archive of layers on that base."""

    def archive(*layers, path="", arch="aarch64", **config):
        env = [f"LD_LIBRARY_PATH={path}"] if path else []
        architecture = {"aarch64": "arm64", "x86_64": "amd64"}[arch]
        return packing.tar(
            packing.saved_image(base(arch), *layers, env=env, architecture=architecture, **config)
        )

    return archive


@pytest.fixture
def compat(make):
    """A stand-in for a compat driver, with the note that NVIDIA's has."""

    def files(cuda, folder="compat", arch="aarch64"):
        note = f'{{\\"format\\":1,\\"CUDA version\\":\\"{cuda}\\"}}'
        place = '__attribute__((section(".note.cuda.fwd_compatibility"), used))'
        source = f'{place} static const char note[] = "{note}";'
        return {
            f"{folder}/libcuda.so.1.1": make.library("libcuda.so.1", source=source, arch=arch),
            f"{folder}/libcuda.so.1": Link("libcuda.so.1.1"),
        }

    return files


@pytest.fixture
def module(make):
    """A Python extension module, with GPU code for `targets` if there are any."""

    def built(targets="", *flags, source=""):
        objects = [make.cuda_object(targets)] if targets else []
        return make.library("", *objects, *flags, source=f"void PyInit_m(void) {{}} {source}")

    return built


@pytest.fixture
def package():
    """An installed Python package, in a site folder that makes its target a bundle."""

    def files(name, content, requires=(), version="1", python="3.12"):
        site = f"lib/python{python}/site-packages"
        installed = packing.distribution(name, version, content, site)
        lines = "".join(f"Requires-Dist: {required}\n" for required in requires)
        metadata = f"Name: {name}\nVersion: {version}\n{lines}"
        return {
            path: metadata if path.endswith(f"{version}.dist-info/METADATA") else data
            for path, data in installed.items()
        }

    return files


@pytest.fixture
def problems(findings):
    """The severity, rule and file name of each error and warning about anything but absent code."""
    return lambda *arguments, **options: [
        (finding.severity, finding.rule, finding.path.rpartition("/")[2])
        for finding in findings("*", *arguments, **options)
        if finding.severity != "note" and finding.rule != "no-gpu-code"
    ]
