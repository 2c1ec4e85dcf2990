"""Has SGLang generate with a tiny model of random weights: generate.py [--imports-only]"""

import json
import math
import os
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

# A check has no network but the loopback.
os.environ |= {"SGLANG_HOST_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo", "HF_HUB_OFFLINE": "1"}

CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "hidden_size": 256,
    "intermediate_size": 512,
    "num_attention_heads": 4,
    "num_hidden_layers": 2,
    "vocab_size": 512,
    "max_position_embeddings": 128,
    "torch_dtype": "bfloat16",
}


def main():
    import flashinfer
    import sglang

    if sys.argv[1:]:
        return print(f"SGLang {version('sglang')} imports, and FlashInfer {flashinfer.__version__}")

    with tempfile.TemporaryDirectory() as model:
        Path(model, "config.json").write_text(json.dumps(CONFIG))
        engine = sglang.Engine(
            model_path=model,
            load_format="dummy",
            skip_tokenizer_init=True,
            max_total_tokens=1024,
        )
        settings = {"max_new_tokens": 8, "ignore_eos": True}
        answer = engine.generate(input_ids=[1, 2, 3], sampling_params=settings, return_logprob=True)
        engine.shutdown()
    scores = [score for score, *_ in answer["meta_info"]["output_token_logprobs"]]
    assert len(scores) == 8 and all(map(math.isfinite, scores)), answer
    print(f"SGLang {version('sglang')} generates")


# SGLang starts its scheduler in a new process, which imports this file again.
if __name__ == "__main__":
    main()
