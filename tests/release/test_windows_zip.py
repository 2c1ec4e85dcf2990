"""A zip by the same recipe, SBOM and release path as the rest."""

import json
import zipfile

import pytest

RECIPE = """
    os: windows
    sources: [{path: engine}]
    claims:
      plug_ins: [{program: a.exe, library: gpu.dll, made_by: make.ps1}]
    checks: [{name: starts, run: [a.exe]}]
    """
IMAGE = "board: windows\nbase: windows\nlayers: [engine]\noutputs: [zip]\n"


@pytest.fixture
def build(cubake, project, pe):
    project.recipe("engine", RECIPE)
    project.write("images/mine/image.yaml", IMAGE)
    folder = project.write("recipes/engine/LICENSE", "A licence.").parent
    (folder / "COPYING").symlink_to("LICENSE")

    def with_files(**files):
        for name, content in ({"a.exe": pe("a.exe", names=["gpu.dll"])} | files).items():
            (folder / name).write_bytes(content)
        return cubake("build", "mine")

    return with_files


@pytest.mark.docker
def test_it_is_built_checked_released_and_reviewed(cubake, project, build):
    result = build()
    assert (result.code, "Run make.ps1 on Windows" in result.out) == (0, True), result.err
    built = project.root / "dist/mine/mine-0.1.0.zip"
    with zipfile.ZipFile(built) as archive:
        assert archive.namelist() == ["COPYING", "LICENSE", "a.exe", "share/cubake/engine.json"]
        assert archive.read("COPYING") == b"A licence."

    assert "0 passed, 0 failed, 1 not run" in cubake("check", "mine").out
    assert cubake("release", "mine", "-o", "out").code == 0
    assert (project.root / "out" / built.name).read_bytes() == built.read_bytes()
    assert not (project.root / "out/board.pyz").exists()
    assert cubake("verify", "out").code == 0
    assert json.loads(cubake("audit", "out", "--json").out)["verdict"] == "warn"
    [engine] = json.loads((project.root / "out/sbom.zip.cdx.json").read_text())["components"]
    assert "a.exe" in json.dumps(engine)
    result = cubake("publish", "mine", "--to", "hf:me/mine", "--dry-run", "--release", "out")
    assert (result.code, built.name in result.out) == (0, True), result.err


@pytest.mark.docker
def test_the_claim_holds_the_program_and_the_dll_to_account(build, pe):
    assert build(**{"gpu.dll": pe("gpu.dll", gpu="sm_120")}).out.startswith("PASS")
    for files, words in (
        ({"a.exe": pe("a.exe", names=["gpu.dll is not supported"])}, "has no loader"),
        ({"gpu.dll": pe("gpu.dll")}, "holds no GPU code"),
        ({"gpu.dll": pe("gpu.dll", gpu="sm_89")}, "None of that loads"),
    ):
        result = build(**files)
        assert (result.code, words in " ".join(result.out.split())) == (1, True)


@pytest.mark.parametrize(
    ("image", "words"),
    [
        (IMAGE.replace("[zip]", "[image]"), "image.yaml:4"),
        (IMAGE.replace("base: windows\n", ""), "'debian' is for Linux"),
        (IMAGE.replace("engine", "llama-cpp"), "'llama-cpp' is for Linux"),
        ("board: thor\nlayers: [colibri-windows]", "'colibri-windows' is for Windows"),
        ("board: thor\nlayers: []\noutputs: [zip]", "A zip is for Windows"),
    ],
)
def test_what_does_not_fit_the_os_is_refused(cubake, project, image, words):
    project.write("images/mine/image.yaml", image)
    result = cubake("show", "mine")
    assert (result.code, words in result.err) == (2, True), result.err
