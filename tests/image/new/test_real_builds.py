"""Other people's projects are built by `new` and `build` alone, and run under QEMU."""

import json
import os
import subprocess
import sys

import pytest
from support.compilers import tools_folder
from support.sdists import unpacked_sdist

from cubake.onboard.checks.checking import arm_cpuinfo

pytestmark = [pytest.mark.slow, pytest.mark.docker, pytest.mark.timeout(3600)]
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
# Random numbers stand in for a voice. Most seeds drive the model far past full scale.
SPEAK = """
import json, numpy
from kokoro_onnx import Kokoro
numpy.savez("/tmp/voices.npz")
style = numpy.random.default_rng(2).normal(0, 0.15, (1, 1, 256))
audio, rate = Kokoro("/model.onnx", "/tmp/voices.npz").create("Hello.", style, 1.5, trim=False)
loudest = audio[abs(audio).argmax() - 480 :][:960]
echo = numpy.correlate(loudest, loudest, "full")[959:]
period = 60 + echo[60:400].argmax()
print(json.dumps({
    "seconds": len(audio) / rate, "level": audio.std(), "peak": abs(audio).max(),
    "pitch": rate / period, "voicing": echo[period] / echo[0],
}, default=float))
"""


@pytest.fixture
def built(cubake, project, monkeypatch, tmp_path):
    """Builds a project, and gives what runs a command in its image."""
    monkeypatch.setenv("CUBAKE_CACHE", str(tools_folder() / "projects"))

    (tmp_path / "cpuinfo").write_text(arm_cpuinfo(os.cpu_count()))

    def run(command, *flags):
        flags += ("--init", "-v", f"{tmp_path}/cpuinfo:/proc/cpuinfo:ro")
        flags += ("-e", "QEMU_CPU=max,pauth-impdef=on,sme=off")  # As `cubake check` has it.
        docker = ["docker", "run", "--rm", "--network=none", "--platform=linux/arm64", *flags]
        words = [*docker, "cubake/real-app", *command]
        result = subprocess.run(words, capture_output=True, text=True, timeout=1200, check=False)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def build(name, version, *flags):
        unpacked_sdist(name, version, project.root / "app")
        new = ["new", "image", "real-app", "--source", "app", *flags]
        for words in new, ["build", "real-app"]:
            result = cubake(*words)
            assert result.code == 0, result.out + result.err
        print(result.out, result.err, (project.root / "images/real-app/image.yaml").read_text())
        assert not project.catalog.image("real-app").waivers
        return run

    yield build
    subprocess.run(["docker", "rmi", "cubake/real-app"], capture_output=True, check=False)


@pytest.mark.parametrize(
    ("name", "version", "flags"),
    [
        ("ultralytics", "8.4.190", "--board gb10 --extra solutions"),
        ("llamafactory", "0.9.5", "--board gb10"),
        ("live-vlm-webui", "0.4.0", "--board gb10"),
        ("rembg", "2.0.86", "--board thor --extra gpu --extra cli"),
        ("openai-whisper", "20250625", "--board gb10"),
    ],
)
def test_a_project_builds_and_imports(built, project, name, version, flags):
    run = built(name, version, *flags.split())
    [check] = project.catalog.image("real-app").checks
    run(check.run)


def test_kokoro_speaks_on_an_older_python(built, tmp_path):
    # Imported here, the SDK would keep the real hub's address for the tests of the stand-ins.
    file = "onnx/model_quantized.onnx"
    arguments = KOKORO, file
    download = f"import huggingface_hub as hub; hub.hf_hub_download(*{arguments}, local_dir='.')"
    subprocess.run([sys.executable, "-c", download], cwd=tmp_path, timeout=600, check=True)
    model = tmp_path / file
    run = built("kokoro-onnx", "0.6.1", "--board", "thor", "--python", "3.12")
    assert run(["python3", "--version"]).startswith("Python 3.12.")
    answer = run(["python3", "-I", "-c", SPEAK], "-v", f"{model}:/model.onnx:ro")
    print(answer)
    sound = json.loads(answer.splitlines()[-1])
    assert 0.4 < sound["seconds"] < 2 and 0.02 < sound["level"] < 0.3 and sound["peak"] < 4
    assert 80 < sound["pitch"] < 300 and sound["voicing"] > 0.4  # That of noise is about 0.1.
