"""Makes the tiny ACE-Step models of tests/data/acestep with diffusers' classes.

The tokenizer's tensors get the names that they have in the maker's file, and its quantiser is the
maker's: ResidualFSQ. tests/support/tiny_checkpoint.h describes the models and their stages.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from diffusers import AceStepAudioTokenDetokenizer, AceStepAudioTokenizer, AutoencoderOobleck
from fixtures import Array, write_stages
from snake_weights import drawn, redraw, rows_of, save
from vector_quantize_pytorch import ResidualFSQ

DATA = Path(__file__).resolve().parent.parent / "data" / "acestep"
WEIGHT_SEED, AUDIO_SEED, LATENT_SEED, SILENCE_SEED = 1, 21, 22, 23
LATENT_WIDTH = 8
LOUD = 1.25  # Some samples need the clamp.

VAES: dict[str, dict[str, Any]] = {
    "vae": {
        "downsampling_ratios": [2, 4, 6, 10],
        "channel_multiples": [1, 1, 2, 3],
        "decoder_channels": 12,
        "sampling_rate": 48000,
    },
    "small-vae": {
        "downsampling_ratios": [4],
        "channel_multiples": [1],
        "decoder_channels": 4,
        "sampling_rate": 8000,
    },
}

TOKENIZERS: dict[str, dict[str, Any]] = {
    "tiny": {
        "hidden_size": 32,
        "intermediate_size": 96,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 16,
    },
    "small": {
        "hidden_size": 12,
        "intermediate_size": 10,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "head_dim": 4,
        "num_attention_pooler_hidden_layers": 3,
        "pool_window_size": 3,
        "sliding_window": 1,
        "attention_bias": True,
        "rms_norm_eps": 0.01,
        "rope_theta": 50.0,
    },
}
LEVELS = {"tiny": [8, 8, 8, 5, 5, 5], "small": [7, 4, 3, 2]}

MAKER_NAMES = {
    "to_q": "q_proj",
    "to_k": "k_proj",
    "to_v": "v_proj",
    "to_out.0": "o_proj",
    "norm_q": "q_norm",
    "norm_k": "k_norm",
}

# Reading either of these would fail.
OTHER_TENSORS = [
    ["values", "decoder.norm_out.weight", "nan"],
    ["values", "encoder.lyric_encoder.norm.weight", "nan"],
]


def run_vae(model: Any) -> dict[str, Array]:
    hop = model.hop_length
    stages = {}
    for case, length in enumerate([1, hop - 1, hop, hop + 1, 20 * hop - 7]):
        audio = drawn(AUDIO_SEED, length, 2, LOUD).clamp(-1, 1)
        stages[f"latents{case}"] = (
            rows_of(model.encode(audio).latent_dist.mean)
            if length >= hop  # PyTorch refuses to make no frames.
            else np.zeros((0, LATENT_WIDTH), np.float32)
        )
    for case, frames in enumerate([1, 7]):
        latents = drawn(LATENT_SEED, frames, LATENT_WIDTH, 1)
        stages[f"audio{case}"] = rows_of(model.decode(latents).sample)
    return stages


def maker_tensors(tokenizer: Any, detokenizer: Any) -> dict[str, Any]:
    tensors = {}
    for root, model in (("tokenizer", tokenizer), ("detokenizer", detokenizer)):
        for name, tensor in model.state_dict().items():
            for theirs, makers in MAKER_NAMES.items():
                name = name.replace(theirs, makers)
            tensors[f"{root}.{name}"] = tensor
    return tensors


def run_tokenizer(tokenizer: Any, detokenizer: Any, latents: Any, silence: Any) -> dict[str, Array]:
    """The latents and the silence are [1, width, frames]."""
    ported = tokenizer.quantizer
    quantiser = ResidualFSQ(
        dim=ported.project_in.in_features, levels=ported.levels, num_quantizers=1
    ).eval()
    quantiser.load_state_dict(ported.state_dict())

    pooled = []
    with ported.register_forward_pre_hook(lambda _, inputs: pooled.append(inputs[0])):
        tokenizer.tokenize(latents.mT, silence.mT)
    codes = quantiser(pooled[0])[1]
    hints = detokenizer(quantiser.get_output_from_indices(codes))

    # How far the nearest digit is from changing, in steps.
    steps = torch.tensor(ported.levels) - 1
    bound = 1 + 1 / steps
    clamped = (bound * torch.tanh(ported.project_in(pooled[0]) / bound)).clamp(-1, 1)
    place = steps * (clamped + 1) / 2
    margins = (0.5 - (place - place.round()).abs()).amin(-1, keepdim=True)
    stages = {"codes": codes, "margins": margins, "hints": hints}
    return {name: rows_of(values.mT) for name, values in stages.items()}


def maker_config(name: str) -> dict[str, Any]:
    """In XL's form, where the plain sizes are the DiT's."""
    config: dict[str, Any] = {"model_type": "acestep", "fsq_input_levels": LEVELS[name]}
    config = TOKENIZERS[name] | config
    for key in ("hidden_size", "intermediate_size", "num_attention_heads", "num_key_value_heads"):
        config |= {f"encoder_{key}": config[key], key: 2 * config[key]}
    return config


def make_tokenizer(name: str) -> None:
    sizes = TOKENIZERS[name] | {"audio_acoustic_hidden_dim": LATENT_WIDTH}
    tokenizer = AceStepAudioTokenizer(
        **sizes, fsq_dim=sizes["hidden_size"], fsq_input_levels=LEVELS[name]
    ).eval()
    detokenizer = AceStepAudioTokenDetokenizer(**sizes).eval()
    lines = redraw(maker_tensors(tokenizer, detokenizer), WEIGHT_SEED)
    save(DATA / name, lines + OTHER_TENSORS, maker_config(name))

    group = tokenizer.pool_window_size
    silence = drawn(SILENCE_SEED, 20, LATENT_WIDTH, 1)
    stages: dict[str, Array] = {}
    for case, frames in enumerate([1, group - 1, group, group + 1, 70 * group + 2]):
        latents = drawn(LATENT_SEED, frames, LATENT_WIDTH, 2)
        results = run_tokenizer(tokenizer, detokenizer, latents, silence)
        stages |= {f"{stage}{case}": values for stage, values in results.items()}
    write_stages(DATA / f"{name}.stages", stages)


def make_vae(name: str) -> None:
    model = AutoencoderOobleck(
        encoder_hidden_size=2 * LATENT_WIDTH, decoder_input_channels=LATENT_WIDTH, **VAES[name]
    ).eval()
    save(DATA / name, redraw(model.state_dict(), WEIGHT_SEED), json.loads(model.to_json_string()))
    write_stages(DATA / f"{name}.stages", run_vae(model))


def main() -> None:
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    for name in VAES:
        make_vae(name)
    for name in TOKENIZERS:
        make_tokenizer(name)


if __name__ == "__main__":
    main()
