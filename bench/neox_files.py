"""GGUF files in Pythia's shapes, with random weights, quantised by llama.cpp in its usual mixes."""

import ctypes
import json
from dataclasses import dataclass
from pathlib import Path

import gguf
import llama_cpp
import numpy as np
from huggingface_hub import hf_hub_download

VOCABULARY = 50304
FILE_TYPES = {"Q8_0": gguf.LlamaFileType.MOSTLY_Q8_0, "Q4_0": gguf.LlamaFileType.MOSTLY_Q4_0}


@dataclass
class Shape:
    layers: int
    width: int
    heads: int


SHAPES = {"160m": Shape(12, 768, 12), "410m": Shape(24, 1024, 16), "1.4b": Shape(24, 2048, 16)}


def add_tokenizer(writer: gguf.GGUFWriter) -> None:
    path = Path(hf_hub_download("EleutherAI/pythia-70m", "tokenizer.json"))
    model = json.loads(path.read_text(encoding="utf-8"))["model"]
    tokens = sorted(model["vocab"], key=model["vocab"].get)
    kinds = [gguf.TokenType.CONTROL] * 2 + [gguf.TokenType.NORMAL] * (len(tokens) - 2)
    padding = range(len(tokens), VOCABULARY)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("olmo")
    writer.add_token_list(tokens + [f"[PAD{i}]" for i in padding])
    writer.add_token_types(kinds + [gguf.TokenType.UNUSED] * len(padding))
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in model["merges"]])
    writer.add_eos_token_id(0)


def write_f16(path: Path, shape: Shape) -> None:
    width = shape.width
    writer = gguf.GGUFWriter(path, "gptneox")
    writer.add_context_length(2048)
    writer.add_embedding_length(width)
    writer.add_block_count(shape.layers)
    writer.add_feed_forward_length(4 * width)
    writer.add_rope_dimension_count(width // shape.heads // 4)
    writer.add_head_count(shape.heads)
    writer.add_parallel_residual(True)
    writer.add_layer_norm_eps(1e-5)
    add_tokenizer(writer)

    # Speed does not depend on the values, so every matrix is a window on one draw.
    random = np.random.default_rng(1)
    values = random.standard_normal(VOCABULARY * width, np.float32) / np.float32(width**0.5)
    halves = values.astype(np.float16)

    def add(name: str, outputs: int, inputs: int = 0) -> None:
        start = int(random.integers(len(values) - outputs * max(1, inputs) + 1))
        matrix = halves[start : start + outputs * inputs].reshape(outputs, inputs)
        writer.add_tensor(f"{name}.weight", matrix if inputs else np.ones(outputs, np.float32))
        if outputs != VOCABULARY:
            writer.add_tensor(f"{name}.bias", values[start : start + outputs])

    add("token_embd", VOCABULARY, width)
    for layer in range(shape.layers):
        add(f"blk.{layer}.attn_norm", width)
        add(f"blk.{layer}.attn_qkv", 3 * width, width)
        add(f"blk.{layer}.attn_output", width, width)
        add(f"blk.{layer}.ffn_norm", width)
        add(f"blk.{layer}.ffn_up", 4 * width, width)
        add(f"blk.{layer}.ffn_down", width, 4 * width)
    add("output_norm", width)
    add("output", VOCABULARY, width)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def random_file(folder: Path, size: str, file_type: str) -> Path:
    """Files that are already in the folder are reused."""
    full, path = folder / f"{size}-F16.gguf", folder / f"{size}-{file_type}.gguf"
    partial = folder / "partial.gguf"
    folder.mkdir(parents=True, exist_ok=True)
    if not path.exists() and not full.exists():
        write_f16(partial, SHAPES[size])
        partial.rename(full)
    if not path.exists():
        options = llama_cpp.llama_model_quantize_default_params()
        options.ftype = FILE_TYPES[file_type]
        if llama_cpp.llama_model_quantize(bytes(full), bytes(partial), ctypes.byref(options)):
            raise RuntimeError(f"llama.cpp could not quantise {full}")
        partial.rename(path)
    return path


def bytes_per_token(path: Path) -> int:
    """All but the embeddings, of which a token reads one row."""
    tensors = gguf.GGUFReader(path).tensors
    return sum(int(t.n_bytes) for t in tensors if t.name != "token_embd.weight")
