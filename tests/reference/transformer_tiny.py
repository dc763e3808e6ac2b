"""Makes the tiny transformers of tests/data/nn with transformers' own classes.

tests/support/tiny_checkpoint.h describes the models and their stages.
"""

from pathlib import Path
from typing import Any

import checkpoints
import torch
from checkpoints import Checkpoint, saved_config
from fixtures import Array, Generator, column, write_stages
from transformers import DiaDecoderConfig, Qwen3Config, Qwen3Model
from transformers.models.dia.modeling_dia import DiaDecoder

DATA = Path(__file__).resolve().parent.parent / "data" / "nn"
WEIGHT_SEED, INPUT_SEED, CONTEXT_SEED = 1, 11, 12
LENGTH = 150
CONTEXT_LENGTH = 70
RESTART = 90
WINDOW = 20
ROWS = [0, 1, 20, 21, 63, 64, RESTART - 1, RESTART, 110, 128, 129, LENGTH - 1]

COMMON = {
    "head_dim": 32,
    "hidden_size": 48,
    "intermediate_size": 80,
    "max_position_embeddings": 160,
    "num_attention_heads": 4,
    "num_hidden_layers": 2,
    "num_key_value_heads": 2,
    "vocab_size": 4,
}
QWEN3 = Qwen3Config(
    **COMMON, rms_norm_eps=1e-6, rope_parameters={"rope_type": "default", "rope_theta": 1e6}
)
DIA = DiaDecoderConfig(
    **COMMON,
    cross_head_dim=32,
    cross_hidden_size=40,
    cross_num_attention_heads=3,
    cross_num_key_value_heads=3,
    num_channels=1,
    bos_token_id=None,
    eos_token_id=None,
    pad_token_id=None,
)


def drawn(seed: int, rows: int, columns: int) -> Any:
    return torch.from_numpy(Generator(seed).draw((1, rows, columns), 0, 1))


def run_qwen3(model: Any) -> dict[str, Array]:
    order = torch.arange(LENGTH)
    positions = order % RESTART
    ahead = order[None, :] - order[:, None]  # of the key, from the query
    masks = {"causal": ahead <= 0, "full": ahead < LENGTH, "window": ahead.abs() <= WINDOW}
    stages = {"positions": column(positions.numpy())}
    for name, seen in masks.items():
        output = model(
            inputs_embeds=drawn(INPUT_SEED, LENGTH, QWEN3.hidden_size),
            position_ids=positions[None],
            attention_mask=torch.where(seen, 0.0, -torch.inf)[None, None],
            use_cache=False,
        )
        stages[name] = output.last_hidden_state[0, ROWS].numpy()
    return stages


def run_dia(model: Any) -> dict[str, Array]:
    inputs = drawn(INPUT_SEED, LENGTH, DIA.hidden_size)
    with model.embeddings.register_forward_hook(lambda *_: inputs):
        output = model(
            torch.zeros(1, LENGTH, 1, dtype=torch.long),
            encoder_hidden_states=drawn(CONTEXT_SEED, CONTEXT_LENGTH, DIA.cross_hidden_size),
        )
    return {"causal": output.last_hidden_state[0, ROWS].numpy()}


def main() -> None:
    torch.set_num_threads(1)
    runs = (
        (Checkpoint("qwen3", Qwen3Model, saved_config(QWEN3), {}), run_qwen3),
        # Dia does not scale its scores, so smaller queries keep the softmax from saturating.
        (Checkpoint("dia", DiaDecoder, saved_config(DIA), {"q_proj": 0.4}), run_dia),
    )
    for checkpoint, run in runs:
        lines = checkpoints.manifest(checkpoint, WEIGHT_SEED)
        with torch.no_grad():
            stages = run(checkpoints.load(checkpoint, lines))
        checkpoints.save(checkpoint, lines, DATA)
        write_stages(DATA / f"{checkpoint.name}.stages", {"rows": column(ROWS)} | stages)


if __name__ == "__main__":
    main()
