import itertools
import platform
import subprocess

import pytest
from support import packing

RULE = "undefined-symbol"
BESIDE = "-Wl,-rpath,$ORIGIN"
OLD, NEW = "_ZN4core5checkEi", "_ZN4core5checkEj"


@pytest.fixture
def provider(make):
    """A library that defines these functions, under `version` if there is one."""

    def library(*functions, version="", soname="libdep.so.1", arch="aarch64"):
        script = make.c("", "-c", arch=arch).with_name(f"{version}.map")
        script.write_text(f"{version} {{ global: *; }};")
        source = "".join(f"void {name}(void) {{}}" for name in functions)
        return make.library(soname, f"-Wl,--version-script={script}", source=source, arch=arch)

    return library


def calls(*functions):
    body = "".join(f"void {name}(void); {name}();" for name in functions)
    return f"int main(void) {{ {body} return 0; }}"


@pytest.mark.parametrize(
    ("linked", "found", "function"),
    list(itertools.product(["", "V1"], ["", "V1", "V2"], ["dep_new", "dep_old"])),
)
def test_the_real_loader_agrees(make, provider, problems, board, tmp_path, linked, found, function):
    arch = platform.machine()
    at_link_time = provider("dep_new", version=linked, arch=arch)
    program = make.program(at_link_time, BESIDE, source=calls("dep_new"), arch=arch)
    # `puts` gives the library a table of versions, as every real one has.
    real = provider(
        function, 'hello(void) { int puts(); puts(""); } void x', version=found, arch=arch
    )
    files = {"run": program, "libdep.so.1": real}
    root = packing.folder(tmp_path / "bundle", files)
    started = subprocess.run([root / "run"], capture_output=True, timeout=30)
    found = problems(files, board("thor", cpu={"arch": arch}))
    assert (not found) == (started.returncode == 0), started.stderr


def test_the_first_library_on_the_path_decides(make, provider, findings, image):
    new, old = provider("dep_a", "dep_b", version="V1"), provider("dep_a", version="V1")
    files = {"new/libdep.so.1": new, "old/libdep.so.1": old}
    files["app/libuser.so"] = make.library("", new, source=calls("dep_b"))
    assert findings(RULE, image(files, path="/new:/old")) == []
    [finding] = findings(RULE, image(files, path="/old:/new"))
    assert "dep_b@V1" in finding.message and "old/libdep.so.1" in finding.message


@pytest.mark.parametrize("layout", ["image", "bundle", "site folder"])
def test_an_extension_built_against_another_release(
    module, provider, package, grades, image, layout
):
    def target(defined):
        core = provider(defined, soname="libcore.so")
        weak = "void maybe(void) __attribute__((weak)); void *use = maybe;"
        extension = module("", core, source=weak + calls(OLD, "PyModule_Create2"))
        files = package("frame", {"frame/__init__.py": "", "frame/libcore.so": core})
        files |= package("ext", {"ext/__init__.py": "import frame", "ext/_C.so": extension})
        if layout == "site folder":
            return {path.partition("site-packages/")[2]: data for path, data in files.items()}
        return image(files) if layout == "image" else files

    assert grades(RULE, target(OLD)) == []
    assert grades(RULE, target(NEW)) == ["error"]


def test_a_module_takes_symbols_from_the_interpreter(make, module, package, grades, image):
    python = make.program("-rdynamic", source="void PyOld(void) {} int main(void) { return 0; }")
    for function, expected in (("PyOld", []), ("PyNew", ["error"])):
        files = package("m", {"m/_c.abi3.so": module(source=calls(function))})
        assert grades(RULE, image(files, {"usr/bin/python3.12": python})) == expected


def test_a_symbol_that_may_come_from_outside_is_not_judged(make, provider, grades, image):
    plug_in = make.library("", source=calls("host_register", "cuInit"))
    assert grades(RULE, image({"plug-in.so": plug_in})) == []
    needs_more = make.program(provider(OLD), source=calls(OLD))
    assert grades(RULE, needs_more) == grades(RULE, {"run": needs_more}) == []


def test_a_newer_cxxabi_than_the_boards(make, provider, grades):
    runtime = provider("terminate", version="CXXABI_1.3.15", soname="libstdc++.so.6")
    files = {"run": make.program(runtime, source=calls("terminate"))}
    assert grades("symbol-version", files, "orin") == ["error"]
    assert grades("symbol-version", files, "orin-jp7.2") == []
