"""Full-size EnCodec and Vocos checkpoints, with random weights that keep signals near 1."""

import math
from pathlib import Path
from typing import Any

import torch
from transformers import EncodecConfig, EncodecModel

CODEBOOK_DECAY = 0.93  # Each codebook is a little smaller than the last, like what it codes.


def redraw(module: Any, seed: int) -> None:
    """Norms and biases too, since their usual first values hide errors."""
    torch.manual_seed(seed)
    for name, values in module.named_parameters():
        if "bias" in name or ".shift." in name:
            values.data.uniform_(-0.1, 0.1)
        elif values.dim() == 1 or ".scale." in name or name.endswith("original0"):
            values.data.uniform_(0.6, 1.2)
        else:
            values.data.normal_(0, 1 / math.sqrt(values[0].numel()))


def random_encodec(folder: Path, seed: int = 1) -> Any:
    """Writes config.json and model.safetensors, and returns transformers' model."""
    model = EncodecModel(EncodecConfig()).eval()
    redraw(model, seed)
    with torch.no_grad():
        spread = model.encoder(0.3 * torch.randn(1, 1, 24000)).std()
    for level, layer in enumerate(model.quantizer.layers):
        layer.codebook.embed.normal_(0, float(0.3 * spread * CODEBOOK_DECAY**level))
    model.save_pretrained(folder)
    return model


def random_vocos(folder: Path, seed: int = 1, phase_spread: float = 3.0) -> Any:
    """Writes pytorch_model.bin, and returns the package's model.

    Its own feature extractor downloads EnCodec, so this one has only the table of codebooks:
    call vocos_features() in place of codes_to_features(). `phase_spread` is in radians.
    """
    from vocos.heads import ISTFTHead  # gpu_speed.py runs without these.
    from vocos.models import VocosBackbone
    from vocos.pretrained import Vocos

    codebooks = torch.nn.ParameterDict({"codebook_weights": torch.empty(16 * 1024, 128)})
    backbone = VocosBackbone(128, 384, 1152, 8, adanorm_num_embeddings=4)
    model = Vocos(codebooks, backbone, ISTFTHead(384, 1280, 320, "same")).eval()
    redraw(model, seed)
    codebooks["codebook_weights"].data.normal_(0, 0.35)
    model.head.out.weight.data[641:] *= phase_spread
    folder.mkdir(parents=True, exist_ok=True)
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    return model


def vocos_features(model: Any, codes: torch.Tensor) -> torch.Tensor:
    """[codebooks][T] to [1][128][T]."""
    table = model.feature_extractor["codebook_weights"].detach().view(16, 1024, -1)
    latents: torch.Tensor = table[torch.arange(len(codes))[:, None], codes].sum(0)
    return latents.T[None]
