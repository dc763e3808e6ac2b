"""GGUF files in Pythia's shapes, with random weights, in llama.cpp's usual mixes of types."""

import json
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

VOCABULARY = 50304
# The file's type, that of the output matrix, and that of all other matrices
FILE_TYPES = {
    "Q8_0": (gguf.LlamaFileType.MOSTLY_Q8_0, Type.Q8_0, Type.Q8_0),
    "Q4_0": (gguf.LlamaFileType.MOSTLY_Q4_0, Type.Q6_K, Type.Q4_0),
}
DRAWN_ROWS = 4096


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


def random_blocks(kind: Type, width: int) -> NDArray[np.uint8]:
    """[blocks, bytes] for DRAWN_ROWS rows, whose values have a variance of 1 / width."""
    random, (weights, size) = np.random.default_rng(1), gguf.GGML_QUANT_SIZES[kind]
    if kind != Type.Q6_K:
        values = random.standard_normal((DRAWN_ROWS, width), np.float32) / np.float32(width**0.5)
        return np.asarray(gguf.quantize(values, kind)).reshape(-1, size)
    # The gguf package cannot quantise to Q6_K: 192 bytes of codes, 16 scales, and an f16 factor.
    blocks = random.integers(256, size=(DRAWN_ROWS * width // weights, size), dtype=np.uint8)
    scale, spread_of_codes = 64, 64 / 12**0.5
    blocks[:, 192:208] = scale
    blocks[:, 208:] = np.array([width**-0.5 / scale / spread_of_codes], np.float16).view(np.uint8)
    return blocks


def write_file(path: Path, shape: Shape, file_type: str) -> None:
    width, (mix, output_type, matrix_type) = shape.width, FILE_TYPES[file_type]
    writer = gguf.GGUFWriter(path, "gptneox")
    writer.add_file_type(mix)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_context_length(2048)
    writer.add_embedding_length(width)
    writer.add_block_count(shape.layers)
    writer.add_feed_forward_length(4 * width)
    writer.add_rope_dimension_count(width // shape.heads // 4)
    writer.add_head_count(shape.heads)
    writer.add_parallel_residual(True)
    writer.add_layer_norm_eps(1e-5)
    add_tokenizer(writer)

    # Speed does not depend on the values, so every matrix is a choice from one draw of blocks.
    random = np.random.default_rng(1)
    drawn = {kind: random_blocks(kind, width) for kind in (output_type, matrix_type)}

    def add(name: str, outputs: int, inputs: int = 0) -> None:
        if inputs:
            kind = output_type if name == "output" else matrix_type
            blocks = random.choice(drawn[kind], outputs * inputs // gguf.GGML_QUANT_SIZES[kind][0])
            writer.add_tensor(f"{name}.weight", blocks.reshape(outputs, -1), raw_dtype=kind)
        else:
            writer.add_tensor(f"{name}.weight", np.ones(outputs, np.float32))
        if outputs != VOCABULARY:
            bias = random.standard_normal(outputs, np.float32) / np.float32(width**0.5)
            writer.add_tensor(f"{name}.bias", bias)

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
    path, partial = folder / f"{size}-{file_type}.gguf", folder / "partial.gguf"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        write_file(partial, SHAPES[size], file_type)
        partial.rename(path)
    return path


def bytes_per_token(path: Path) -> int:
    """All but the embeddings, of which a token reads one row."""
    tensors = gguf.GGUFReader(path).tensors
    return sum(int(t.n_bytes) for t in tensors if t.name != "token_embd.weight")
