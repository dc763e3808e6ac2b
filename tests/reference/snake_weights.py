"""Manifests, as checkpoints.py describes them, for DAC and ACE-Step."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import torch
from checkpoints import Line, tensors_of
from fixtures import Array, Generator

Shape = tuple[int, ...]

GAINS = {"decoder.conv2": 0.25, "conv2": 0.5, "conv": 0.8, "project_in": 0.9}  # first that fits


def spread(name: str, shapes: dict[str, Shape]) -> tuple[float, float]:
    """The offset and scale that keep signals near 1."""
    layer, _, kind = name.rpartition(".")
    if kind == "bias":
        return 0.0, 0.1
    if kind in ("alpha", "beta"):  # The VAE's are logarithms.
        return (0.0 if f"{layer}.beta" in shapes else 1.0), 0.5
    if len(shapes[name]) == 1:
        return 1.0, 0.5
    if kind.startswith(("special", "null")) or kind == "weight_v":
        return 0.0, 1.0

    shape = shapes[f"{layer}.weight_v" if kind == "weight_g" else name]
    terms = 2 * shape[0] if "conv_t" in layer else math.prod(shape[1:])
    deviation = next((gain for part, gain in GAINS.items() if part in layer), 1) / math.sqrt(terms)
    if kind == "weight_g":
        length = deviation * math.sqrt(math.prod(shape[1:]))
        return float(f"{length:.2g}"), float(f"{length / 4:.2g}")
    return 0.0, float(f"{deviation * math.sqrt(3):.2g}")


def redraw(parameters: dict[str, Any], seed: int) -> list[Line]:
    """Overwrites a model's tensors, which are given under their names in the file."""
    shapes = {name: tuple(tensor.shape) for name, tensor in sorted(parameters.items())}
    lines: list[Line] = [["seed", seed]]
    lines += [["tensor", name, *spread(name, shapes), *shape] for name, shape in shapes.items()]
    for name, values in tensors_of(lines).items():
        parameters[name].copy_(torch.from_numpy(values))
    return lines


def save(stem: Path, lines: list[Line], config: dict[str, Any]) -> None:
    stem.parent.mkdir(exist_ok=True)
    text = "".join(" ".join(map(str, line)) + "\n" for line in lines)
    stem.with_suffix(".manifest").write_text(text, "utf-8")
    text = json.dumps(config, indent=2, sort_keys=True) + "\n"
    stem.with_suffix(".config.json").write_text(text, "utf-8")


def drawn(seed: int, rows: int, width: int, scale: float) -> Any:
    """[1, width, rows], with the values of random_rows() in the C tests."""
    return torch.from_numpy(Generator(seed).draw((rows, width), 0, scale)).T[None]


def glide(rate: int, channels: int) -> Any:
    """Two seconds of a rising tone in noise, as glide() in tests/dac/published.c."""
    time = np.arange(2 * rate) / rate
    tone = 0.3 * np.sin(2 * np.pi * 220 * time * (1 + time))
    return drawn(31, len(time), channels, 0.05) + torch.from_numpy(tone).float()


def thinned(rows: Array) -> Array:
    """Every seventh value, which keeps a file small and still meets every phase and channel."""
    return rows.reshape(-1, 1)[::7]


def rows_of(tensor: Any) -> Array:
    """From [1, width, rows]."""
    rows: Array = tensor[0].T.float().numpy()
    return rows
