"""Stores transformers' logits for the published Dia, on a machine that can download it."""

import torch
from dia_tiny import DATA, june_logits
from fixtures import write_stages
from transformers import DiaForConditionalGeneration


def main() -> None:
    torch.set_grad_enabled(False)
    model = DiaForConditionalGeneration.from_pretrained("nari-labs/Dia-1.6B-0626", dtype="float32")
    write_stages(DATA / "real.stages", june_logits(model))


if __name__ == "__main__":
    main()
