"""Tiny Hugging Face checkpoints, of which only config.json and a manifest are kept.

tests/support/tiny_checkpoint.c writes the weights again from NAME.manifest, whose lines are:

    seed   SEED
    tensor NAME OFFSET SCALE DIM...     drawn from one generator, in the order of the lines
    values NAME VALUE...                a vector
    mask   NAME U8|BOOL SIZE            [1, 1, SIZE, SIZE], set on and below the diagonal
"""

import json
import math
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from fixtures import Generator
from safetensors.numpy import load_file, save_file

Line = list[Any]


@dataclass(frozen=True)
class Checkpoint:
    name: str
    model_class: Any
    config: dict[str, Any]  # all of config.json
    gains: dict[str, float]  # for the matrices whose names hold the key
    buffers: list[Line] = field(default_factory=list)  # that transformers no longer saves


def saved_config(config: Any) -> dict[str, Any]:
    """As save_pretrained() writes it."""
    fields: dict[str, Any] = json.loads(config.to_json_string())
    return fields


def spread(checkpoint: Checkpoint, name: str, shape: tuple[int, ...]) -> tuple[float, float]:
    """The offset and scale that keep signals near 1."""
    if name.endswith("bias"):
        return 0.0, 0.2
    if len(shape) == 1:
        return 1.0, 0.5
    gain = next((gain for part, gain in checkpoint.gains.items() if part in name), 1.0)
    return 0.0, float(f"{gain * math.sqrt(3 / shape[1]):.2g}")


def manifest(checkpoint: Checkpoint, seed: int) -> list[Line]:
    """The names and shapes come from a file that transformers itself saves."""
    config = checkpoint.model_class.config_class.from_dict(json.loads(config_text(checkpoint)))
    with tempfile.TemporaryDirectory() as folder:
        checkpoint.model_class(config).save_pretrained(folder)
        saved = load_file(Path(folder, "model.safetensors"))
    tensors = [
        ["tensor", name, *spread(checkpoint, name, values.shape), *values.shape]
        for name, values in sorted(saved.items())
    ]
    return [["seed", seed], *tensors, *checkpoint.buffers]


def tensors_of(lines: list[Line]) -> dict[str, Any]:
    generator = Generator(lines[0][1])
    tensors: dict[str, Any] = {}
    for kind, name, *rest in lines[1:]:
        if kind == "tensor":
            tensors[name] = generator.draw(tuple(rest[2:]), *rest[:2])
        elif kind == "values":
            tensors[name] = np.array(rest, np.float32)
        else:
            tensors[name] = np.tri(rest[1], dtype=np.uint8 if rest[0] == "U8" else bool)[None, None]
    return tensors


def config_text(checkpoint: Checkpoint) -> str:
    return json.dumps(checkpoint.config, indent=2, sort_keys=True) + "\n"


def load(checkpoint: Checkpoint, lines: list[Line]) -> Any:
    """Through a folder like the one that the C tests see, so that transformers reads it too."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(config_text(checkpoint), "utf-8")
        save_file(tensors_of(lines), Path(folder, "model.safetensors"), {"format": "pt"})
        model, report = checkpoint.model_class.from_pretrained(
            folder, dtype="float32", attn_implementation="eager", output_loading_info=True
        )
    assert not report["missing_keys"] and not report["mismatched_keys"], report
    return model.eval()


def save(checkpoint: Checkpoint, lines: list[Line], folder: Path) -> None:
    text = "".join(" ".join(map(str, line)) + "\n" for line in lines)
    (folder / f"{checkpoint.name}.manifest").write_text(text, "utf-8")
    (folder / f"{checkpoint.name}.config.json").write_text(config_text(checkpoint), "utf-8")
