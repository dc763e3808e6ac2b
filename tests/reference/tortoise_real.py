"""Stores the maker's speech from the published Tortoise, on a machine that can download it."""

from pathlib import Path

import torch
from fixtures import write_stages
from huggingface_hub import hf_hub_download
from tortoise_maker import PARTS, Maker, loaded
from tortoise_tiny import DATA, GREEDY, whole_stages

SHORT = {"num_autoregressive_samples": 1, "diffusion_iterations": 16, "ddim": True}


def main() -> None:
    torch.set_grad_enabled(False)
    files = [Path(hf_hub_download("Manmay/tortoise-tts", f"{part}.pth")) for part in PARTS]
    maker = Maker({file.stem: loaded(file) for file in files}, kv_cache=True)
    write_stages(DATA / "real.stages", whole_stages(maker, [GREEDY, GREEDY | SHORT]))


if __name__ == "__main__":
    main()
