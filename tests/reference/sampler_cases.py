"""Stores what transformers' logits processors make of seeded logits, for tests/nn/sampler.c.

logits         [1][V]
history        [H][1]
settings       [C][4]   temperature, top-k, top-p and the penalty, over the whole history
probabilities  [C][V]
"""

import itertools
from pathlib import Path
from typing import Any

import numpy as np
import torch
from fixtures import Array, Generator, column, write_stages
from transformers import (
    RepetitionPenaltyLogitsProcessor,
    TemperatureLogitsWarper,
    TopKLogitsWarper,
    TopPLogitsWarper,
)

DATA = Path(__file__).resolve().parent.parent / "data" / "nn"
VOCABULARY = 150
SETTINGS = list(itertools.product((0.7, 1.5), (0, 5, 40), (1.0, 0.9, 0.4), (1.0, 1.3)))


def probabilities(logits: Array, history: list[int], settings: tuple[Any, ...]) -> Any:
    temperature, top_k, top_p, penalty = settings
    scores = torch.from_numpy(logits)
    for processor in (  # in the order of generate()
        RepetitionPenaltyLogitsProcessor(penalty),
        TemperatureLogitsWarper(temperature),
        TopKLogitsWarper(top_k or VOCABULARY),
        TopPLogitsWarper(top_p),
    ):
        scores = processor(torch.tensor([history]), scores)
    return scores.softmax(-1).numpy()


def main() -> None:
    random = Generator(3)
    logits = random.draw((1, VOCABULARY), 0, 5)
    best = int(logits.argmax())
    history = [best, *(random.between(0, VOCABULARY - 1) for _ in range(40)), best]
    stages = {
        "logits": logits,
        "history": column(history),
        "settings": np.array(SETTINGS, np.float32),
        "probabilities": np.vstack([probabilities(logits, history, case) for case in SETTINGS]),
    }
    write_stages(DATA / "sampler.stages", stages)


if __name__ == "__main__":
    main()
