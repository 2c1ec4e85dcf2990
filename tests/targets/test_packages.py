"""`audit -r` and `--newest`, with uv against a package index on loopback."""

import json

import pytest
from support.project import tar_of, wheel_of

from cubake.lock.python.pure_wheels import PureWheels

ARM = "py3-none-manylinux_2_28_aarch64"


@pytest.fixture
def publish(project, server):
    project.write("mirrors.yaml", f"pypi: {server.url}/simple")

    def add(name, version, requires=(), tag=ARM, **files):
        files = {f"{name}/{file}.so": path.read_bytes() for file, path in files.items()}
        server.publish(*wheel_of(name, version, requires, tag, files))

    return add


@pytest.fixture
def kernels(make):
    return {"thor": make.cuda_library("sm_110"), "gb10": make.cuda_library("sm_121")}


def errors(outcome):
    findings = json.loads(outcome.out)["findings"]
    return [(found["rule"], found["path"]) for found in findings if found["severity"] == "error"]


def test_a_set_is_resolved_for_the_board_as_people_save_it(cubake, project, publish, kernels):
    publish("app", "1.0", ["kernels; platform_machine == 'aarch64'", "absent; os_name == 'nt'"])
    publish("kernels", "1.0", core=kernels["gb10"])
    publish("kernels", "2.0", core=kernels["thor"])
    publish("extra", "1.0", tag="py3-none-any")
    project.write("sub/more.txt", "extra  # why\n-c limits.txt\n")
    project.write("sub/limits.txt", "kernels<2")
    (project.root / "r.txt").write_bytes(b"\xef\xbb\xbf# Ours\r\napp\r\n-r sub/more.txt\r\n")
    on_thor = cubake("audit", "-r", "r.txt", "--board", "thor", "--json")
    assert (on_thor.code, errors(on_thor)) == (1, [("gpu-code", "kernels/core.so")])
    assert json.loads(on_thor.out)["target"] == "r.txt (3 wheels, Python 3.12)"
    assert cubake("audit", "-r", "r.txt", "--board", "gb10").code == 0


def test_a_local_wheel_is_audited_and_a_fall_back_is_told(cubake, project, publish, kernels):
    publish("app", "1.0")
    publish("app", "2.0", ["lib>=2"])
    publish("lib", "1.0")
    name, wheel = wheel_of("mine", "1", tag=ARM, files={"mine/k.so": kernels["gb10"].read_bytes()})
    (project.root / name).write_bytes(wheel)
    project.write("r.txt", f"app\n./{name}\n")
    result = cubake("audit", "-r", "r.txt", "--board", "thor", "--json")
    assert errors(result) == [("gpu-code", "mine/k.so")]
    assert "app resolves to 1.0, not to 2.0" in result.err


def test_a_pure_sdist_and_a_folder_need_no_engine(
    cubake, project, publish, server, kernels, monkeypatch
):
    monkeypatch.setattr(PureWheels, "from_stage", None)
    info = b"Metadata-Version: 1.1\nName: clips\nVersion: 1.0\n"
    files = {"PKG-INFO": info, "c.egg-info/PKG-INFO": info, "c.egg-info/requires.txt": b"kernels"}
    server.publish("clips-1.0.tar.gz", tar_of({f"c/{name}": files[name] for name in files}, "gz"))
    publish("kernels", "1.0", tag="cp310-cp310-linux_aarch64", core=kernels["gb10"])
    project.write("a/pyproject.toml", "[project]\nname='a'\nversion='1'\ndependencies=['clips']")
    project.write("r.txt", "-e a")
    result = cubake("audit", "-r", "r.txt", "--board", "orin", "--json")
    assert json.loads(result.out)["target"] == "r.txt (3 wheels, Python 3.10)"
    assert ("gpu-code", "kernels/core.so") in errors(result)


def test_a_cpu_only_build_fails_unless_it_is_meant(cubake, project, publish, server, make):
    files = {"xgboost/core.so": make.library("core.so").read_bytes()}
    files["xgboost-1.0.dist-info/RECORD"] = "xgboost/core.so,,"
    server.publish(*wheel_of("xgboost", "1.0", tag=ARM, files=files))
    project.write("r.txt", "xgboost")
    refused = cubake("audit", "-r", "r.txt", "--board", "thor")
    assert (refused.code, "--cpu-only xgboost" in " ".join(refused.out.split())) == (1, True)
    assert cubake("audit", "-r", "r.txt", "--board", "thor", "--cpu-only", "XGBoost").code == 0


def test_python_chooses_the_wheels(cubake, project, publish, kernels):
    publish("app", "1.0", tag="cp312-cp312-manylinux_2_28_aarch64", core=kernels["gb10"])
    publish("app", "1.0", tag="cp313-cp313-manylinux_2_28_aarch64", core=kernels["thor"])
    project.write("r.txt", "app")
    for target in (["-r", "r.txt"], ["pypi:app"]):
        assert cubake("audit", *target, "--board", "thor").code == 1
        assert cubake("audit", *target, "--board", "thor", "--python", "3.13").code == 0


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("# nothing", "requires no wheel"),
        ("unknown", "unknown"),
        ("onlysource", "no wheel"),
        ("app ==== 1", "r.txt"),
        ("-r gone.txt", "gone.txt"),
    ],
)
def test_a_file_that_cannot_be_audited_is_never_a_pass(
    cubake, project, publish, server, text, words
):
    server.publish("onlysource-1.0.tar.gz", tar_of({"onlysource-1.0/setup.py": b""}, "gz"))
    project.write("r.txt", text)
    result = cubake("audit", "-r", "r.txt", "--board", "thor")
    assert (result.code, words in result.err) == (2, True), result.err


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "TARGET, or -r"),
        ("x -r r.txt", "TARGET, or -r"),
        ("-r gone.txt --board thor", "no such file"),
        ("-r r.txt", "--board"),
        ("pypi:app --newest", "--board"),
        ("pypi:app --cpu-only app", "of -r FILE"),
        ("r.txt --newest", "pypi:NAME"),
        ("pypi:app --board thor --python 3", "3.12"),
        ("pypi:unknown --board thor --newest", "no aarch64 Linux wheel"),
    ],
)
def test_options_that_do_not_fit_are_named(cubake, project, publish, line, words):
    project.write("r.txt", "app")
    result = cubake("audit", *line.split())
    assert (result.code, words in result.err) == (2, True), result.err


def test_newest_says_why_each_newer_release_does_not_run(cubake, publish, server, kernels):
    publish("app", "0.9", core=kernels["thor"])
    publish("app", "1.0", core=kernels["thor"])
    publish("app", "1.5")
    publish("app", "2.0", core=kernels["gb10"])
    publish("app", "3.0", tag="py3-none-manylinux_2_28_x86_64", core=kernels["thor"])
    server.publish("app-4.0.tar.gz", tar_of({"app-4.0/setup.py": b"raise SystemExit(1)"}, "gz"))
    result = cubake("audit", "pypi:app", "--board", "thor", "--newest")
    lines = result.out.splitlines()
    assert (result.code, lines[0]) == (0, "The newest release of app that runs on thor is 1.0.")
    reasons = dict(line.strip().split(": ", 1) for line in lines[1:5])
    assert "no aarch64 Linux wheel" in reasons["4.0"] and reasons["3.0"] == reasons["4.0"]
    assert "[gpu-code] app/core.so" in reasons["2.0"] and "no GPU code" in reasons["1.5"]
    assert not [path for path in server.requests if "0.9" in str(path) or "4.0" in str(path)]

    none = cubake("audit", "pypi:app<2", "--board", "gb10", "--newest", "--json")
    assert json.loads(none.out)["newest"]["version"] == "1.5"
    none = cubake("audit", "pypi:app<1.5", "--board", "gb10", "--newest")
    assert (none.code, none.out.splitlines()[0]) == (1, "No release of app runs on gb10.")
