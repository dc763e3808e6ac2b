"""Stores what the makers' code gives with the published EnCodec and Vocos, for the `real` tests.

Usage: python tests/reference/encodec_real.py
"""

import encodec_tiny
import torch
import vocos_tiny
from encodec_tiny import margins, rows
from fixtures import Generator, column, write_stages
from huggingface_hub import hf_hub_download
from transformers import EncodecModel
from vocos.heads import ISTFTHead
from vocos.models import VocosBackbone
from vocos.pretrained import Vocos


def store_encodec() -> torch.Tensor:
    """Returns the codes, [1][32][T]."""
    model = EncodecModel.from_pretrained("facebook/encodec_24khz", dtype="float32").eval()
    audio = torch.from_numpy(Generator(21).draw((1, 1, 8000), 0, 0.3))
    latents = model.encoder(audio)
    codes: torch.Tensor = model.encode(audio, bandwidth=24.0).audio_codes[0]
    stages = {
        "latents": rows(latents),
        "codes": rows(codes),
        "margins": margins(model, latents, codes),
        "audio": rows(model.decode(codes[None], [None])[0]),
    }
    write_stages(encodec_tiny.DATA / "real.stages", stages)
    return codes


def store_vocos(codes: torch.Tensor) -> None:
    backbone = VocosBackbone(128, 384, 1152, 8, adanorm_num_embeddings=4)
    model = Vocos(vocos_tiny.features(1024, 128), backbone, ISTFTHead(384, 1280, 320, "same"))
    path = hf_hub_download("charactr/vocos-encodec-24khz", "pytorch_model.bin")
    model.eval().load_state_dict(torch.load(path, map_location="cpu"))
    audio = model.decode(model.codes_to_features(codes[0]), bandwidth_id=torch.tensor([2]))
    write_stages(vocos_tiny.DATA / "real.stages", {"codes": rows(codes), "audio": column(audio)})


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    store_vocos(store_encodec()[:, :8])
