"""A tiny Vocos through the vocos package's own classes.

Usage: python tests/reference/vocos_tiny.py

tests/vocos/tiny.c lists the stages.
"""

import math
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import checkpoints
import torch
from checkpoints import Checkpoint, Line
from fixtures import Array, Generator, column, write_stages
from vocos.feature_extractors import EncodecFeatures
from vocos.heads import ISTFTHead
from vocos.models import VocosBackbone
from vocos.pretrained import Vocos

DATA = Path(__file__).parents[1] / "data" / "vocos"
WIDTH, ENTRIES, CHANNELS, HIDDEN, BLOCKS = 6, 16, 12, 40, 2
CODE_SEED, LATENT_SEED = 31, 32
FRAMES = 6


def features(entries: int, width: int) -> Any:
    """Its constructor would download EnCodec, of which decoding needs only the sizes."""
    layer = SimpleNamespace(codebook=torch.zeros(entries, width))
    encodec = mock.MagicMock()
    encodec.quantizer.vq.layers = [layer] * 16
    encodec.quantizer.get_num_quantizers_for_bandwidth.return_value = 16
    encodec.quantizer.bins = entries
    with mock.patch("encodec.EncodecModel.encodec_model_24khz", return_value=encodec):
        return EncodecFeatures()


def line_for(name: str, values: torch.Tensor) -> Line:
    """The head's weights are large enough for some magnitudes to reach their limit.

    The window is drawn too, so that it must come from the file, and in the right order.
    """
    if name.endswith(("bias", "shift.weight")):
        offset, scale = 0.0, 0.2
    elif values.dim() == 1 or name.endswith("scale.weight"):
        offset, scale = 1.0, 0.5
    else:
        gain = 2 if name.startswith("head") else 1
        offset, scale = 0.0, float(f"{gain * math.sqrt(3 / values[0].numel()):.2g}")
    return ["tensor", name, offset, scale, *values.shape]


def stages_of(model: Any) -> dict[str, Array]:
    stages = {}
    for bandwidth, count in enumerate((2, 4, 8, 16)):
        draw = Generator(CODE_SEED)
        codes = [[draw.between(0, ENTRIES - 1) for _ in range(count)] for _ in range(FRAMES)]
        latents = model.codes_to_features(torch.tensor(codes).T)
        stages[f"sum{count}"] = latents[0].T.numpy()
        audio = model.decode(latents, bandwidth_id=torch.tensor([bandwidth]))
        stages[f"codes{count}"] = column(audio)

    drawn = torch.from_numpy(Generator(LATENT_SEED).draw((1, 8, WIDTH), 0, 1)).transpose(1, 2)
    for frames in range(1, 9):
        audio = model.decode(drawn[..., :frames], bandwidth_id=torch.tensor([2]))
        stages[f"audio{frames}"] = column(audio)

    logs = model.head.out(model.backbone(drawn, bandwidth_id=torch.tensor([2])))[..., :641]
    assert 0 < (logs > math.log(100)).float().mean() < 0.1
    return stages


def main() -> None:
    torch.set_grad_enabled(False)
    backbone = VocosBackbone(WIDTH, CHANNELS, HIDDEN, BLOCKS, adanorm_num_embeddings=4)
    model = Vocos(features(ENTRIES, WIDTH), backbone, ISTFTHead(CHANNELS, 1280, 320, "same")).eval()
    lines = [["seed", 1], *(line_for(*item) for item in model.state_dict().items())]
    tensors = checkpoints.tensors_of(lines)
    model.load_state_dict({name: torch.from_numpy(t) for name, t in tensors.items()})

    DATA.mkdir(exist_ok=True)
    checkpoints.save(Checkpoint("tiny", Vocos, {}, {}), lines, DATA)
    write_stages(DATA / "tiny.stages", stages_of(model))


if __name__ == "__main__":
    main()
