"""ACE-Step 1.5 turbo at full size with random weights: the maker's files, and acestep.cpp's.

Each matrix repeats one pool of values, which is quick to write and no quicker to multiply by.
"""

import json
import math
import struct
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import diffusers
import gguf
import numpy as np
import torch
from safetensors.torch import load_file
from snake_files import save_vae
from tokenizers import Regex, Tokenizer, models, pre_tokenizers, processors, trainers
from transformers import PreTrainedTokenizerFast, Qwen3Config, Qwen3Model

DIT, TEXT = "acestep-v15-turbo", "Qwen3-Embedding-0.6B"
POOL, BLOCK, SILENCE_FRAMES = 32 * 131071, 32, 15000
Q8_0 = gguf.GGMLQuantizationType.Q8_0
END = "<|endoftext|>"
PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
PROMPT_WORDS = """# Instruction\nFill the audio semantic mask based on the given conditions:\n
# Caption\n# Metas\n- bpm timesignature keyscale duration seconds\n# Languages\n# Lyric\n"""

SIZES = {"num_attention_heads": 16, "num_key_value_heads": 8, "head_dim": 128}
TEXT_CONFIG = SIZES | {"hidden_size": 1024, "intermediate_size": 3072, "num_hidden_layers": 28}
TEXT_CONFIG |= {"vocab_size": 151669}
DIT_CONFIG = SIZES | {"hidden_size": 2048, "intermediate_size": 6144, "num_hidden_layers": 24}
DIT_CONFIG |= {"in_channels": 192, "audio_acoustic_hidden_dim": 64, "patch_size": 2}
DIT_CONFIG |= {"sliding_window": 128, "is_turbo": True}
COMMON = {"rope_theta": 1e6, "rms_norm_eps": 1e-6}

RENAMES = {"to_q": "q_proj", "to_k": "k_proj", "to_v": "v_proj", "to_out.0": "o_proj"}
RENAMES |= {"norm_q": "q_norm", "norm_k": "k_norm", "encoder.null": "null"}
RENAMES |= {"in_conv": "in.1", "out_conv": "out.1"}

Shapes = dict[str, tuple[int, ...]]

# ---- The values ----------------------------------------------------------------------------------


@cache
def pool(inputs: int) -> torch.Tensor:
    draw = torch.randn(POOL, generator=torch.Generator().manual_seed(inputs))
    return (draw / math.sqrt(inputs)).bfloat16()


def repeated(values: Any, count: int) -> Iterator[Any]:
    for start in range(0, count, len(values)):
        yield values[: count - start]


def pieces(name: str, shape: tuple[int, ...]) -> Iterator[torch.Tensor]:
    """In bf16, with a spread that keeps activations near 1."""
    if "norm" in name:
        return iter([torch.ones(shape, dtype=torch.bfloat16)])
    inputs = shape[0] if "proj_out.1" in name else math.prod(shape[1:])
    return repeated(pool(max(inputs, 64)), math.prod(shape))


def silence() -> torch.Tensor:
    return torch.randn(1, 64, SILENCE_FRAMES, generator=torch.Generator().manual_seed(1))


def empty_networks() -> dict[str, Any]:
    """By the roots of their tensors' names."""
    with torch.device("meta"):
        return {
            "": Qwen3Model(Qwen3Config(**TEXT_CONFIG, rope_parameters={"rope_theta": 1e6})),
            "decoder.": diffusers.AceStepTransformer1DModel(**DIT_CONFIG),
            "encoder.": diffusers.AceStepConditionEncoder(),
            "tokenizer.": diffusers.AceStepAudioTokenizer(),
            "detokenizer.": diffusers.AceStepAudioTokenDetokenizer(),
        }


def maker_name(name: str) -> str:
    for theirs, makers in RENAMES.items():
        name = name.replace(theirs, makers)
    return name


def file_shapes() -> dict[str, Shapes]:
    files: dict[str, Shapes] = {DIT: {}, TEXT: {}}
    for root, network in empty_networks().items():
        for name, tensor in network.named_parameters():
            files[DIT if root else TEXT][maker_name(root + name)] = tuple(tensor.shape)
    return files


# ---- The maker's files ---------------------------------------------------------------------------


def save_safetensors(path: Path, shapes: Shapes) -> None:
    header, end = {}, 0
    for name, shape in shapes.items():
        start, end = end, end + 2 * math.prod(shape)
        header[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for name, shape in shapes.items():
            file.writelines(piece.view(torch.int16).numpy().data for piece in pieces(name, shape))


def make_tokenizer(texts: list[str]) -> Any:
    """Qwen2's kind, in which each word of the texts is one token."""
    tokenizer = Tokenizer(models.BPE())
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    split = pre_tokenizers.Split(Regex(PATTERN), "isolated")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, to_bytes])
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator([PROMPT_WORDS, *texts], trainer)
    tokenizer.add_special_tokens([END])
    end = [(END, tokenizer.token_to_id(END))]
    tokenizer.post_processor = processors.TemplateProcessing(f"$A {END}", special_tokens=end)
    return tokenizer


def save_model(folder: Path, texts: list[str]) -> None:
    """Unless it is there. The tokenizer comes last, and marks a whole model."""
    if (folder / TEXT / "tokenizer.json").exists():
        return
    configs: dict[str, Any] = {DIT: DIT_CONFIG | {"model_type": "acestep"}, TEXT: TEXT_CONFIG}
    for part, shapes in file_shapes().items():
        (folder / part).mkdir(parents=True, exist_ok=True)
        (folder / part / "config.json").write_text(json.dumps(configs[part] | COMMON))
        save_safetensors(folder / part / "model.safetensors", shapes)
    torch.save(silence(), folder / DIT / "silence_latent.pt")
    save_vae(folder / "vae")
    make_tokenizer(texts).save(str(folder / TEXT / "tokenizer.json"))


def load_pipeline(folder: Path, dtype: torch.dtype) -> Any:
    """With the values of the files, and without the networks that only a cover needs."""
    networks = empty_networks()
    for root in ("", "decoder.", "encoder."):
        values = {
            name: torch.cat([*pieces(maker_name(root + name), empty.shape)]).view(empty.shape)
            for name, empty in networks[root].named_parameters()
        }
        networks[root].load_state_dict(values, strict=False, assign=True)
    networks["encoder."].silence_latent = silence().mT
    networks[""].rotary_emb = type(networks[""].rotary_emb)(networks[""].config)
    tokenizer = Tokenizer.from_file(str(folder / TEXT / "tokenizer.json"))
    pipeline = diffusers.AceStepPipeline(
        vae=diffusers.AutoencoderOobleck.from_pretrained(folder / "vae").to(dtype),
        text_encoder=networks[""].to(dtype).eval(),
        tokenizer=PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token=END),
        transformer=networks["decoder."].to(dtype).eval(),
        condition_encoder=networks["encoder."].to(dtype).eval(),
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(num_train_timesteps=1),
    )
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


# ---- acestep.cpp's files -------------------------------------------------------------------------


@cache
def q8_pool(inputs: int) -> Any:
    return gguf.quantize(pool(max(inputs, 64)).float().numpy().reshape(-1, BLOCK), Q8_0)


def add_tensor(writer: Any, name: str, shape: tuple[int, ...], kind: str) -> None:
    """As acestep.cpp's quantiser does, with one axis in f32 and the embeddings left in bf16."""
    if len(shape) == 1:
        writer.add_tensor(name, torch.cat([*pieces(name, shape)]).float().numpy())
    elif kind == "Q8_0" and len(shape) == 2 and shape[1] % BLOCK == 0 and shape[0] < 1e5:
        stored = np.concatenate([*repeated(q8_pool(shape[1]), math.prod(shape) // BLOCK)])
        writer.add_tensor(name, stored.reshape(shape[0], -1), raw_dtype=Q8_0)
    else:
        add_bf16(writer, name, torch.cat([*pieces(name, shape)]).view(shape))


def add_bf16(writer: Any, name: str, values: torch.Tensor) -> None:
    bits = values.view(torch.int16).numpy().view(np.uint16)
    writer.add_tensor(name, bits, raw_dtype=gguf.GGMLQuantizationType.BF16)


def save_gguf(folder: Path, kind: str) -> Path:
    """Writes the three files into a folder of their own, unless they are there, and returns it."""
    to = folder / f"gguf-{kind}"
    if (to / "vae-BF16.gguf").exists():
        return to
    to.mkdir(exist_ok=True)
    shapes = file_shapes()
    for part, architecture in ((DIT, "dit"), (TEXT, "text-enc"), ("vae", "vae")):
        path = to / f"{part}-{'BF16' if part == 'vae' else kind}.gguf"
        writer = gguf.GGUFWriter(path, f"acestep-{architecture}")
        config = (folder / part / "config.json").read_text()
        writer.add_string("acestep.config_json", config)
        for name, shape in shapes.get(part, {}).items():
            add_tensor(writer, name, shape, kind)
        if part == DIT:
            add_dit_keys(writer)
        elif part == TEXT:
            model = json.loads((folder / TEXT / "tokenizer.json").read_text())["model"]
            writer.add_tokenizer_model("gpt2")
            writer.add_token_list(sorted(model["vocab"], key=model["vocab"].get))
            writer.add_token_merges([" ".join(pair) for pair in model["merges"]])
        else:
            for name, values in load_file(next((folder / part).glob("*.safetensors"))).items():
                add_bf16(writer, name, values)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
    return to


def add_dit_keys(writer: Any) -> None:
    writer.add_block_count(DIT_CONFIG["num_hidden_layers"])
    writer.add_embedding_length(DIT_CONFIG["hidden_size"])
    writer.add_feed_forward_length(DIT_CONFIG["intermediate_size"])
    writer.add_head_count(SIZES["num_attention_heads"])
    writer.add_head_count_kv(SIZES["num_key_value_heads"])
    writer.add_key_length(SIZES["head_dim"])
    writer.add_layer_norm_rms_eps(COMMON["rms_norm_eps"])
    writer.add_rope_freq_base(COMMON["rope_theta"])
    for key in ("in_channels", "audio_acoustic_hidden_dim", "patch_size", "sliding_window"):
        writer.add_uint32(f"acestep.{key}", DIT_CONFIG[key])
    writer.add_bool("acestep.is_turbo", True)
    writer.add_tensor("silence_latent", silence()[0].T.contiguous().numpy())
