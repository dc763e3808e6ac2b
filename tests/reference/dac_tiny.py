"""Makes the tiny DACs of tests/data/dac with transformers' own classes.

tests/support/tiny_checkpoint.h describes the models and their stages.
"""

from pathlib import Path
from typing import Any

import torch
from checkpoints import saved_config
from fixtures import Array, write_stages
from snake_weights import drawn, redraw, rows_of, save
from torch.nn.functional import normalize, pad
from transformers import DacConfig, DacModel

DATA = Path(__file__).resolve().parent.parent / "data" / "dac"
WEIGHT_SEED, AUDIO_SEED = 1, 21

CONFIGS = {
    "tiny": DacConfig(encoder_hidden_size=4, decoder_hidden_size=48, sampling_rate=44100),
    "small": DacConfig(
        encoder_hidden_size=3,
        decoder_hidden_size=12,
        downsampling_ratios=[2, 6],
        n_codebooks=2,
        codebook_size=32,
        codebook_dim=4,
        sampling_rate=8000,
    ),
}


def margins_of(model: Any, latents: Any) -> Any:
    """By how much each code's cosine beats the next best: [1, codebooks, frames]."""
    margins = []
    for level in model.quantizer.quantizers:
        cosines = normalize(level.in_proj(latents)[0].T) @ normalize(level.codebook.weight).T
        best = cosines.topk(2).values
        margins.append(best[:, 0] - best[:, 1])
        latents = latents - level(latents)[0]
    return torch.stack(margins)[None]


def run(model: Any, audio: Any) -> dict[str, Array]:
    audio = pad(audio, (0, -audio.shape[-1] % model.config.hop_length))
    latents = model.encoder(audio)
    codes = model.encode(audio).audio_codes
    stages = {
        "latents": latents,
        "codes": codes,
        "margins": margins_of(model, latents),
        "restored": model.quantizer.from_codes(codes)[0],
        "audio": model.decode(audio_codes=codes).audio_values[None],
    }
    return {name: rows_of(values) for name, values in stages.items()}


def main() -> None:
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    for name, config in CONFIGS.items():
        model = DacModel(config).eval()
        save(DATA / name, redraw(model.state_dict(), WEIGHT_SEED), saved_config(config))
        hop = config.hop_length
        stages: dict[str, Array] = {}
        for case, length in enumerate([1, hop - 1, hop, hop + 1, 12 * hop - 7]):
            results = run(model, drawn(AUDIO_SEED, length, 1, 1))
            stages |= {f"{stage}{case}": values for stage, values in results.items()}
        three = torch.from_numpy(stages["codes4"]).long().T[None, :3]
        stages["first_three"] = rows_of(model.quantizer.from_codes(three)[0])
        write_stages(DATA / f"{name}.stages", stages)


if __name__ == "__main__":
    main()
