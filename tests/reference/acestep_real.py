"""Stores what diffusers gives in f32 for ACE-Step/Ace-Step1.5, for tests/acestep/real.c."""

import torch
from acestep_tiny import DATA, maker_tensors, run_tokenizer
from diffusers import AceStepAudioTokenDetokenizer, AceStepAudioTokenizer, AutoencoderOobleck
from fixtures import write_stages
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from snake_weights import glide, rows_of, thinned

REPOSITORY = "ACE-Step/Ace-Step1.5"
DIT = "acestep-v15-turbo"
FRAMES = 48  # The tokenizer then needs the silence.


def main() -> None:
    torch.set_grad_enabled(False)
    vae = AutoencoderOobleck.from_pretrained(REPOSITORY, subfolder="vae").float().eval()
    latents = vae.encode(glide(vae.sampling_rate, 2)).latent_dist.mean
    stages = {"latents": rows_of(latents), "audio": thinned(rows_of(vae.decode(latents).sample))}

    tokenizer, detokenizer = AceStepAudioTokenizer().eval(), AceStepAudioTokenDetokenizer().eval()
    with safe_open(hf_hub_download(REPOSITORY, f"{DIT}/model.safetensors"), "pt") as file:
        for name, tensor in maker_tensors(tokenizer, detokenizer).items():
            tensor.copy_(file.get_tensor(name))
    silence = torch.load(hf_hub_download(REPOSITORY, f"{DIT}/silence_latent.pt"), "cpu").float()
    stages |= run_tokenizer(tokenizer, detokenizer, latents[..., :FRAMES], silence)
    write_stages(DATA / "real.stages", stages)


if __name__ == "__main__":
    main()
