"""Tiny EnCodec models through transformers, and the same tensors' names in the maker's package.

Usage: python tests/reference/encodec_tiny.py

tests/encodec/tiny.c lists the stages.
"""

import math
import warnings
from pathlib import Path
from typing import Any

import checkpoints
import encodec
import numpy as np
import torch
from checkpoints import Checkpoint, Line
from fixtures import Array, Generator, write_stages
from transformers import EncodecConfig, EncodecModel

DATA = Path(__file__).parents[1] / "data" / "encodec"
BANDWIDTHS = (1.5, 3.0, 6.0, 12.0, 24.0)
AUDIO_SEED, LATENT_SEED = 21, 22
LONG_FRAMES, DECODED_FRAMES = 24, 12

TINY: dict[str, Any] = {"num_filters": 4, "hidden_size": 16}
ODD: dict[str, Any] = {
    "num_filters": 8,
    "hidden_size": 6,
    "upsampling_ratios": [5, 4],
    "kernel_size": 5,
    "last_kernel_size": 4,
    "residual_kernel_size": 2,
    "num_lstm_layers": 1,
    "codebook_size": 8,
}


def spread(name: str, shape: list[int]) -> tuple[float, float]:
    """Signals stay near 1, and each codebook is a little smaller than the last."""
    if name.endswith("codebook.embed"):
        return 0.0, float(f"{0.5 * 0.92 ** int(name.split('.')[2]):.2g}")
    if "bias" in name:
        return 0.0, 0.2
    if name.endswith(("weight_g", "original0")):
        return 0.9, 0.3
    return 0.0, float(f"{math.sqrt(3 / shape[-1]):.2g}")


def manifest(checkpoint: Checkpoint, seed: int) -> list[Line]:
    first, *tensors = checkpoints.manifest(checkpoint, seed)
    return [first] + [[*line[:2], *spread(line[1], line[4:]), *line[4:]] for line in tensors]


def rows(x: torch.Tensor) -> Array:
    """[1][channels][T] to [T][channels]."""
    values: Array = x[0].T.float().numpy()
    return values


def margins(model: Any, latents: torch.Tensor, codes: torch.Tensor) -> Array:
    """By how much each code's squared distance beat the next best, in double precision."""
    rest, columns = latents[0].T.double(), []
    for layer, chosen in zip(model.quantizer.layers, codes[0], strict=False):
        table = layer.codebook.embed.double()
        nearest = (rest[:, None] - table).square().sum(-1).topk(2, largest=False).values
        columns.append(nearest[:, 1] - nearest[:, 0])
        rest = rest - table[chosen]
    values: Array = torch.stack(columns, 1).float().numpy()
    return values


def stages_of(model: Any) -> dict[str, Array]:
    hop, stages = model.config.hop_length, {}
    audio = torch.from_numpy(Generator(AUDIO_SEED).draw((1, 1, LONG_FRAMES * hop - 7), 0, 0.9))
    for length in (1, 2, 7, hop - 1, hop, hop + 1, 2 * hop + 3):
        stages[f"latents{length}"] = rows(model.encoder(audio[..., :length]))
    latents = model.encoder(audio)
    stages["latents"] = rows(latents)

    for bandwidth in BANDWIDTHS:
        codes = model.encode(audio, bandwidth=bandwidth).audio_codes[0]
        stages[f"codes{bandwidth:g}"] = rows(codes)
    stages["margins"] = margins(model, latents, codes)
    for count in (1, 3, len(codes[0])):
        stages[f"sum{count}"] = rows(model.quantizer.decode(codes[:, :count].transpose(0, 1)))
    stages["audio"] = rows(model.decode(codes[None, :, :3, :DECODED_FRAMES], [None])[0])

    drawn = torch.from_numpy(Generator(LATENT_SEED).draw((1, 8, model.config.hidden_size), 0, 1))
    for frames in range(1, 9):
        stages[f"audio{frames}"] = rows(model.decoder(drawn[:, :frames].transpose(1, 2)))
    return stages


def is_used(name: str) -> bool:
    """The others are a codebook's state in training."""
    return not name.endswith(("inited", "cluster_size", "embed_avg"))


def original_names(model: Any) -> str:
    """Pairs each tensor with the maker's, and checks that the two models then agree."""
    sizes = {"n_filters": TINY["num_filters"], "dimension": TINY["hidden_size"], "causal": True}
    original = encodec.EncodecModel(
        encodec.modules.SEANetEncoder(**sizes),
        encodec.modules.SEANetDecoder(**sizes),
        encodec.quantization.ResidualVectorQuantizer(TINY["hidden_size"], 32, kmeans_init=False),
        list(BANDWIDTHS),
        24000,
        1,
    ).eval()
    ours, theirs = model.state_dict(), original.state_dict()
    pairs: dict[str, str] = {}
    for part in ("encoder", "quantizer", "decoder"):
        names = ([n for n in state if n.startswith(part)] for state in (ours, theirs))
        pairs.update(zip(*names, strict=True))
    original.load_state_dict({pairs[name]: values for name, values in ours.items()})

    audio = torch.from_numpy(Generator(AUDIO_SEED).draw((1, 1, 3000), 0, 0.9))
    want, got = (m.decoder(m.encoder(audio)) for m in (model, original))
    np.testing.assert_allclose(got, want, atol=1e-4)
    return "".join(f"{name} {other}\n" for name, other in pairs.items() if is_used(name))


def main() -> None:
    warnings.simplefilter("ignore", FutureWarning)
    torch.set_grad_enabled(False)
    DATA.mkdir(exist_ok=True)
    for seed, (name, sizes) in enumerate({"tiny": TINY, "odd": ODD}.items(), 1):
        config = checkpoints.saved_config(EncodecConfig(**sizes))
        checkpoint = Checkpoint(name, EncodecModel, config, {})
        lines = manifest(checkpoint, seed)
        model = checkpoints.load(checkpoint, lines)
        checkpoints.save(checkpoint, lines, DATA)
        write_stages(DATA / f"{name}.stages", stages_of(model))
        if name == "tiny":
            (DATA / "tiny.names").write_text(original_names(model), "utf-8")


if __name__ == "__main__":
    main()
