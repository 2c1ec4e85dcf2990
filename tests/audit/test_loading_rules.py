import itertools
import platform
import subprocess

import pytest
from support import packing
from support.packing import Link

RULE = "missing-library"
TAGS = ["", "RPATH", "RUNPATH"]
SITE = "usr/lib/python3/dist-packages"


def search_path(tag, folder):
    switch = {"RPATH": "disable", "RUNPATH": "enable"}
    return (f"-Wl,--{switch[tag]}-new-dtags,-rpath,{folder}",) if tag else ()


@pytest.fixture
def app(make):
    """A program that needs libdep.so.1."""
    dependency = make.library("libdep.so.1")
    return lambda *flags: (make.program(dependency, *flags), dependency)


@pytest.mark.parametrize(
    ("of_program", "of_middle", "through_link", "environment"),
    list(itertools.product(TAGS, TAGS, [False, True], [False, True])),
)
def test_the_real_loader_agrees(
    make, grades, board, tmp_path, of_program, of_middle, through_link, environment
):
    """bin/app needs lib/libmiddle.so, which needs deep/libleaf.so; its own path may be a link."""
    arch = platform.machine()
    leaf = make.library("libleaf.so", arch=arch)
    middle = make.library("libmiddle.so", leaf, *search_path(of_middle, "$ORIGIN/x"), arch=arch)
    both = search_path(of_program, "$ORIGIN/../lib:${ORIGIN}/../deep")
    files = {"bin/app": make.program(middle, *both, arch=arch), "deep/libleaf.so": leaf}
    if through_link:
        files |= {
            "real/m": middle,
            "real/x": Link("../deep"),
            "lib/libmiddle.so": Link("../real/m"),
        }
    else:
        files |= {"lib/libmiddle.so": middle, "lib/x": Link("../deep")}
    root = packing.folder(tmp_path / "bundle", files)
    env = {"LD_LIBRARY_PATH": str(root / "lib")} if environment else {}
    started = subprocess.run([root / "bin/app"], env=env, capture_output=True, timeout=30)
    host = board("thor", cpu={"arch": arch})
    found = grades(RULE, files, host, library_path=["lib"] * environment)
    assert ("error" not in found) == (started.returncode == 0), started.stderr


def test_an_image_has_its_config_and_ld_so_conf(findings, grades, image, app):
    program, dependency = app()
    files = {"app/run": program, "x/libdep.so.1": dependency}
    [finding] = findings(RULE, image(files))
    assert (finding.severity, finding.path) == ("error", "app/run")
    assert "x/libdep.so.1" in finding.message
    assert grades(RULE, image(files, path="/nowhere:/x")) == []
    looping = "include /etc/ld.so.conf\n/x # ours\n"
    assert grades(RULE, image({**files, "etc/ld.so.conf.d/x.conf": looping})) == []
    assert grades(RULE, image(files, {"x/.wh.libdep.so.1": ""}, path="/x")) == ["error"]


def test_the_order_is_rpath_environment_runpath(grades, image, app):
    for tag, expected in (("RPATH", []), ("RUNPATH", ["error"])):
        program, dependency = app(*search_path(tag, "/opt/good"))
        files = {"run": program, "opt/good/libdep.so.1": dependency, "bad/libdep.so.1": ""}
        assert grades(RULE, image(files, path="/bad")) == expected


def test_a_bundle_has_no_system_folders_and_no_parent(grades, app):
    program, dependency = app("-Wl,-rpath,$ORIGIN/../lib")
    assert grades(RULE, {"bin/run": program, "lib/libdep.so.1": dependency}) == []
    assert grades(RULE, {"run": program, "lib/libdep.so.1": dependency}) == ["error"]


def test_what_the_board_provides(make, grades, image):
    def user_of(soname):
        return {"run": make.program(make.library(soname))}

    assert grades(RULE, image(user_of("libcuda.so.1"))) == []
    assert grades(RULE, user_of("libz.so.1")) == []
    assert grades(RULE, image(user_of("libz.so.1"))) == ["error"]
    assert grades(RULE, user_of("libgomp.so.1")) == ["warning"]
    assert grades(RULE, user_of("libnvos.so"), "thor") == []
    assert grades(RULE, user_of("libnvos.so"), "gb10") == ["error"]


def test_a_wheel_or_binary_only_notes_what_it_expects(findings, app):
    program, _ = app()
    wheel = packing.distribution("demo", "1", {"demo/a": program, "demo/b": program})
    for target in (program, packing.zip_of(wheel), wheel):
        [finding] = findings(RULE, target)
        assert finding.severity == "note" and "libdep.so.1" in finding.message


def test_a_package_may_load_its_libraries_itself_but_ours_may_not(make, grades, image):
    dependency = make.library("libdep.so.1")
    files = {"demo/_core.so": make.library("", dependency), "other/libdep.so.1": dependency}
    assert grades(RULE, image(packing.distribution("demo", "1", files, SITE))) == ["warning"]
    ours = packing.recipe_layer(packing.distribution("demo", "1", files, "python"))
    assert grades(RULE, image(ours)) == ["error"]


def test_dangling_links(make, grades, image):
    library = {"x/libk.so.1.0": make.library("libk.so.1")}
    assert grades(RULE, {**library, "x/libk.so.1": Link("libk.so.1.0")}) == []
    assert grades(RULE, {**library, "x/libk.so.1": Link("/build/libk.so.1.0")}) == ["error"]
    assert grades(RULE, {"liba.so": Link("libb.so"), "libb.so": Link("liba.so")}) == ["error"]
    harmless = {"etc/mtab": Link("/proc/mounts"), "usr/lib/libcuda.so": Link("libcuda.so.1")}
    assert grades(RULE, image(harmless)) == []


def test_an_rpath_into_the_build_tree(findings, grades, image, app):
    program, dependency = app("-Wl,-rpath,/src/build/bin")
    files = {"lib/run": program, "lib/libdep.so.1": dependency}
    found = findings(RULE, files)
    assert {finding.severity for finding in found} == {"error"}
    assert "/src/build/bin" in found[-1].message
    assert grades(RULE, files, library_path=["lib"]) == ["warning"]
    assert grades(RULE, packing.recipe_layer(files, compiled=True)) == ["error"]
    assert grades(RULE, image({"run": program, "src/build/bin/libdep.so.1": dependency})) == []


def test_libraries_opened_at_run_time(make, findings, grades, image):
    user = packing.recipe_layer({"lib/libk.so": make.library("")}, opens=("libcudnn.so.9",))
    cudnn = {"opt/cubake/lib/libcudnn.so.9": make.library("libcudnn.so.9")}
    assert grades(RULE, image(user, cudnn, path="/opt/cubake/lib")) == []
    assert grades(RULE, {**user, **cudnn}) == []
    assert "off the search path" in findings(RULE, image(user, cudnn))[0].message
    [absent] = findings(RULE, image(user, path="/opt/cubake/lib"))
    assert absent.severity == "error" and "libcudnn.so.9" in absent.message


def test_a_missing_interpreter(make, grades, image):
    musl = {"run": make.program("-Wl,--dynamic-linker=/lib/ld-musl-aarch64.so.1")}
    assert grades(RULE, musl) == grades(RULE, image(musl)) == ["error"]
    assert grades(RULE, image({"run": make.program()})) == []


def test_cpu_arch(make, findings, grades, image):
    arm = make.library("libk.so")
    # On an Arm host there may be no x86 compiler, and the header is all that the rule reads.
    x86 = arm.read_bytes()[:18] + b"\x3e\0" + arm.read_bytes()[20:]
    if platform.machine() == "x86_64":
        x86 = make.library("libk.so", arch="x86_64")
    [finding] = findings("cpu-arch", image({"a": arm, "b": x86, "c": x86}))
    assert (finding.severity, finding.path, finding.other_paths) == ("error", "b", ("c",))
    assert grades("cpu-arch", image({"a": arm})) == []
    assert grades("cpu-arch", x86, "hopper") == []
    for tag, expected in (("win_arm64", ["error"]), ("manylinux_2_28_aarch64", []), ("any", [])):
        wheel = packing.zip_of(packing.distribution("demo", "1", {}, tag=f"py3-none-{tag}"))
        assert grades("cpu-arch", wheel) == expected


def test_page_size(make, grades, board):
    large_pages = board("gb10", cpu={"page_size": 65536})
    small, large = (make.library("", f"-Wl,-z,max-page-size={size}") for size in (4096, 65536))
    assert grades("page-size", small, large_pages) == ["error"]
    assert grades("page-size", large, large_pages) == []
    assert grades("page-size", small, "gb10") == []


@pytest.mark.parametrize(
    ("soname", "within", "beyond"),
    [
        ("libm.so.6", "GLIBC_2.39", "GLIBC_2.40"),
        ("libstdc++.so.6", "GLIBCXX_3.4.9", "GLIBCXX_3.4.34"),
    ],
)
def test_symbol_version(make, findings, grades, image, tmp_path, soname, within, beyond):
    def provider(version):
        script = tmp_path / version
        script.write_text(f"{version} {{ global: feature; }};")
        return make.library(soname, f"-Wl,--version-script={script}", source="void feature() {}")

    def user(version):
        source = "void feature(); int main() { feature(); }"
        return {"run": make.program(provider(version), source=source)}

    [finding] = findings("symbol-version", user(beyond))
    assert finding.severity == "error" and beyond in finding.message
    assert grades("symbol-version", user(within)) == []
    for version, expected in ((within, ["error"]), (beyond, [])):
        system = {f"usr/lib/{soname}": provider(version)}
        assert grades("symbol-version", image(system, user(beyond))) == expected
