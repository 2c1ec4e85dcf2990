"""Writes a one-layer llama model in GGUF whose answer is known: it continues the alphabet.

Each letter's embedding is a direction of its own, and the output matrix maps that direction to
the next letter. The layer between has small random weights, so that its kernels run without
changing the answer.
"""

import random
import string
import struct

WIDTH, HEADS = 128, 2
LETTERS = string.ascii_lowercase
TOKENS = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
TOKEN_TYPES = [2, 3, 3, *[6] * 256]  # unknown, control, byte
UINT32, INT32, FLOAT32, STRING, ARRAY = 4, 5, 6, 8, 9


def encode(kind, value):
    if kind == STRING:
        return struct.pack("<Q", len(value)) + value.encode()
    return struct.pack({UINT32: "<I", INT32: "<i", FLOAT32: "<f"}[kind], value)


def entry(key, kind, value):
    if not isinstance(value, list):
        return encode(STRING, key) + struct.pack("<I", kind) + encode(kind, value)
    items = b"".join(encode(kind, item) for item in value)
    return encode(STRING, key) + struct.pack("<IIQ", ARRAY, kind, len(value)) + items


def letter_matrix(direction_of):
    values = [0.0] * (len(TOKENS) * WIDTH)
    for token in range(len(TOKENS)):
        letter = LETTERS.find(chr(token - 3)) if token >= 3 else -1
        values[token * WIDTH + (direction_of(letter) if letter >= 0 else WIDTH - 1)] = 1.0
    return (WIDTH, len(TOKENS)), values


def write(path):
    noise = random.Random(0)
    tensors = {
        "token_embd": letter_matrix(lambda letter: letter),
        "output": letter_matrix(lambda letter: (letter - 1) % len(LETTERS)),
    }
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        tensors[name] = (WIDTH,), [1.0] * WIDTH
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        weights = [noise.uniform(-0.01, 0.01) for _ in range(WIDTH * WIDTH)]
        tensors[f"blk.0.{name}"] = (WIDTH, WIDTH), weights
    metadata = [
        entry("general.architecture", STRING, "llama"),
        entry("llama.context_length", UINT32, 256),
        entry("llama.embedding_length", UINT32, WIDTH),
        entry("llama.feed_forward_length", UINT32, WIDTH),
        entry("llama.block_count", UINT32, 1),
        entry("llama.attention.head_count", UINT32, HEADS),
        entry("llama.attention.layer_norm_rms_epsilon", FLOAT32, 1e-5),
        entry("tokenizer.ggml.model", STRING, "llama"),
        entry("tokenizer.ggml.tokens", STRING, TOKENS),
        entry("tokenizer.ggml.scores", FLOAT32, [0.0] * len(TOKENS)),
        entry("tokenizer.ggml.token_type", INT32, TOKEN_TYPES),
    ]
    header = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(metadata)) + b"".join(metadata)
    data = b""
    for name, (shape, values) in tensors.items():
        header += encode(STRING, f"{name}.weight")
        header += struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, 0, len(data))
        data += struct.pack(f"<{len(values)}f", *values)
    path.write_bytes(header + bytes(-len(header) % 32) + data)
