"""Stores what transformers gives in f32 for descript/dac_44khz, for tests/dac/real.c."""

import torch
from dac_tiny import DATA, run
from fixtures import write_stages
from snake_weights import glide, thinned
from transformers import DacModel


def main() -> None:
    torch.set_grad_enabled(False)
    model = DacModel.from_pretrained("descript/dac_44khz", dtype="float32").eval()
    stages = run(model, glide(model.config.sampling_rate, 1))
    del stages["restored"]
    stages |= {name: thinned(stages[name]) for name in ("latents", "audio")}
    write_stages(DATA / "real.stages", stages)


if __name__ == "__main__":
    main()
