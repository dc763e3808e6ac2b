"""What the scripts for tiny and for real GPT-NeoX models both compute."""

from pathlib import Path
from typing import Any

import torch
from fixtures import Array, column

DATA = Path(__file__).resolve().parent.parent / "data" / "neox"
PROSE = (DATA / "prose.txt").read_text("utf-8")


def logits_of(model: Any, ids: list[int]) -> Any:
    return model(torch.tensor([ids]), use_cache=False).logits[0]


def next_logprobs(logits: Any, ids: list[int]) -> Array:
    return column(logits.double().log_softmax(-1)[range(len(ids) - 1), ids[1:]].numpy())


def greedy(model: Any, prompt: list[int], count: int) -> tuple[list[int], list[float]]:
    """The new tokens, and by how much each one's logit beat the next best."""
    ids, margins = list(prompt), []
    for _ in range(count):
        best = logits_of(model, ids)[-1].topk(2)
        ids.append(int(best.indices[0]))
        margins.append(float(best.values[0] - best.values[1]))
    return ids[len(prompt) :], margins
