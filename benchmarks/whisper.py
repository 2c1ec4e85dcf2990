"""Has a built image transcribe a spoken sentence with OpenAI's whisper-tiny, on its CPU.

    python benchmarks/whisper.py [IMAGE]

It builds IMAGE, by default thor-whisper, if need be. The weights come from Hugging Face. The
recording, from John F. Kennedy's inaugural address, is a sample in whisper.cpp's source.
"""

import json
import re
import struct
import sys
import tarfile
import tempfile
from pathlib import Path

from huggingface_hub import hf_hub_download
from measuring import cubake, goal, measure

from cubake.layers.record import BuiltImage
from cubake.store import Store

SPOKEN = (
    "and so my fellow americans ask not what your country can do for you "
    "ask what you can do for your country"
)
# Transformers' names for the weights, and whisper.cpp's. The order matters.
RENAMED = {
    r"^model\.": "",
    r"\.layers\.": ".blocks.",
    "self_attn": "attn",
    "encoder_attn": "cross_attn",
    "attn_layer_norm": "attn_ln",
    "final_layer_norm": "mlp_ln",
    r"encoder\.layer_norm": "encoder.ln_post",
    "layer_norm": "ln",
    "q_proj": "query",
    "k_proj": "key",
    "v_proj": "value",
    "out_proj": "out",
    "fc1": "mlp.0",
    "fc2": "mlp.2",
    r"embed_positions\.weight": "positional_embedding",
    "embed_tokens": "token_embedding",
}


def write_model(empty_model: bytes, weights: Path, result: Path) -> None:
    """whisper.cpp's empty model for tests has the sizes, mel filters and tokens of the real one."""
    with weights.open("rb") as source, result.open("wb") as model:
        model.write(empty_model)
        header = json.loads(source.read(struct.unpack("<Q", source.read(8))[0]))
        header.pop("__metadata__", None)
        start = source.tell()
        for name, tensor in header.items():
            for pattern, replacement in RENAMED.items():
                name = re.sub(pattern, replacement, name)
            shape, (first, end) = tensor["shape"][::-1], tensor["data_offsets"]
            source.seek(start + first)
            data = source.read(end - first)
            if is_half := len(shape) > 1 and "positional" not in name:
                data = struct.pack(f"<{len(data) // 4}e", *memoryview(data).cast("f"))
            shape = [1, *shape] if re.search(r"conv.\.bias", name) else shape
            model.write(struct.pack(f"<{3 + len(shape)}i", len(shape), len(name), is_half, *shape))
            model.write(name.encode() + data)


def main(image: str = "thor-whisper") -> bool:
    measure(cubake("build", image))
    store = Store.default()
    built = BuiltImage.load(store, image)
    (layer,) = (layer for layer in built.layers if layer.recipe == "whisper-cpp")
    weights = Path(hf_hub_download("openai/whisper-tiny", "model.safetensors"))
    with (
        tarfile.open(store.blob(layer.made_from["source.tar"])) as source,
        tempfile.TemporaryDirectory() as folder,
    ):
        Path(folder, "jfk.wav").write_bytes(source.extractfile("samples/jfk.wav").read())
        empty_model = source.extractfile("models/for-tests-ggml-tiny.bin").read()
        write_model(empty_model, weights, Path(folder, "tiny.bin"))
        command = ["docker", "run", "--rm", "--init", "--network=none", f"--volume={folder}:/in:ro"]
        command += ["--env=QEMU_CPU=max,pauth-impdef=on", built.tag]
        command += ["whisper-cli", "--model", "/in/tiny.bin", "--file", "/in/jfk.wav", "--no-gpu"]
        # The recording lasts 11 seconds, so the encoder need not look at 30. QEMU is slow.
        command += ["--audio-ctx", "640", "--beam-size", "1", "--best-of", "1", "--threads", "1"]
        cost = measure(command)
    heard = " ".join(re.findall(r"^\[[\d:.]+ --> [\d:.]+\] +(.*)", cost.output, re.MULTILINE))
    print(f"{image} wrote, in {cost.seconds:.0f} s: {heard}")
    return goal("every word is right", re.findall(r"\w+", heard.lower()) == SPOKEN.split())


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
