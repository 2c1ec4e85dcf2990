"""Other people's projects, as they are published, lock by `new` and `lock` alone."""

import tomllib

import pytest
from packaging.version import Version
from support.compilers import tools_folder
from support.sdists import unpacked_sdist

from cubake.lock.lockfile import ImageLock, read_lock

pytestmark = [pytest.mark.slow, pytest.mark.docker, pytest.mark.timeout(1800)]
PROJECTS = [
    ("lerobot", "0.6.1", ["dataset"], "torch"),
    ("docling-serve", "1.38.2", [], "torch"),
    ("kokoro-onnx", "0.6.1", [], "onnxruntime-gpu"),
    ("marker-pdf", "2.0.0", [], "torch"),
    ("rembg", "2.0.86", ["gpu", "cli"], "onnxruntime-gpu"),
    ("chatterbox-tts", "0.1.7", [], "torch"),
    ("live-vlm-webui", "0.4.0", [], None),
    ("llamafactory", "0.9.5", [], "torch"),
    ("ultralytics", "8.4.190", ["solutions"], "torch"),
]
CUDA_STACK = ("nvidia-", "cuda-")


# What image.yaml and the lock's builds must have, as each project's own code and documents show.
FURTHER = {
    "openai-whisper 20250625": ["extends: thor-torch", "command: [whisper]", "apt: [ffmpeg]"],
    "audio-separator 0.47.1 --extra gpu": [
        *("extends: thor-torch", "- onnxruntime", "- diffq"),
        *("ffmpeg", "command: [audio-separator]"),
    ],
    "pocket-tts 4.0.1": ["torch", "default_groups: false", "command: [pocket-tts]"],
    "openwakeword 0.6.0": ["extends: thor-onnx", 'version: "3.11"', "numpy<2"],
    "insightface 2.1": ["extends: thor-onnx", "onnxruntime-gpu", "libsm6", "ffmpeg"],
    "llm-gguf 0.2": ["as_package: true", "GGML_CUDA': 'ON'", "- cuda-runtime", "import llm_gguf"],
    "donkeycar 5.4.0": ["command: [donkey]", "license: MIT"],
}
REFUSED = {
    "wyoming-faster-whisper 3.8.1": ["no CUDA build of ctranslate2", "--cpu-only"],
    "iopaint 1.6.0": ["'requirements.txt'", "a file that the source lacks"],
    "easyocr 1.0": ["pillow 6.2.2 has no wheel", "scikit-image would be"],
}


@pytest.mark.parametrize("asked", FURTHER | REFUSED)
def test_a_further_project_gets_what_it_needs_or_is_told_why_not(
    cubake, project, monkeypatch, asked
):
    monkeypatch.setenv("CUBAKE_CACHE", str(tools_folder() / "projects"))
    name, version, *flags = asked.split()
    unpacked_sdist(name, version, project.root / "app")
    result = cubake("new", "image", "app", "--source", "app", "--board", "thor", *flags)
    text = result.out + result.err
    assert bool(result.code) == (asked in REFUSED), text
    if asked in FURTHER:
        locked = cubake("lock", "app")
        assert locked.code == 0, locked.err
        text = (project.root / "images/app/image.yaml").read_text()
        text += str(read_lock(ImageLock, project.root / "images/app/lock.yaml").builds)
    print(result.err, text)
    assert [words for words in (FURTHER | REFUSED)[asked] if words not in text] == []


@pytest.mark.parametrize("board", ["thor", "gb10"])
@pytest.mark.parametrize(
    ("name", "version", "extras", "engine"), PROJECTS, ids=[one[0] for one in PROJECTS]
)
def test_a_project_locks_with_no_edit(
    cubake, project, monkeypatch, board, name, version, extras, engine
):
    monkeypatch.setenv("CUBAKE_CACHE", str(tools_folder() / "projects"))
    folder = unpacked_sdist(name, version, project.root / "app")
    flags = [word for extra in extras for word in ("--extra", extra)]
    for words in (
        ["new", "image", "app", "--source", "app", "--board", board, *flags],
        ["lock", "app"],
    ):
        result = cubake(*words)
        assert result.code == 0, result.err

    image = project.catalog.image("app")
    inputs = read_lock(ImageLock, project.root / "images/app/lock.yaml").inputs
    files = [
        file
        for layer in inputs.values()
        for key in ("board", "sdists")
        for file in layer.get(key, ())
    ]
    versions = {file.name: file.version for file in files if file.kind in ("wheel", "sdist")}
    assert "onnxruntime" not in versions and not image.python.cpu_only
    assert engine in versions if engine else not image.layers
    if "torch" in versions:
        assert Version(versions["torch"]) >= Version("2.11") and "cpu" not in versions["torch"]
        assert "torch" in inputs and "nvidia-cudnn-cu13" in versions
    assert [check.name for check in image.checks] == ["imports"]
    if (folder / "uv.lock").exists():
        packages = tomllib.loads((folder / "uv.lock").read_text())["package"]
        authors = {(package["name"], package.get("version")) for package in packages}
        shared = [one for one in versions.keys() & dict(authors) if not one.startswith(CUDA_STACK)]
        kept = [one for one in shared if (one, versions[one]) in authors]
        print(f"{name} keeps {len(kept)} of {len(shared)}")
        assert len(kept) >= 0.9 * len(shared)
