"""VALL-E's AR+NAR in plain PyTorch, with a cache and utter's other savings; and random weights."""

import json
import math
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional

WIDTH, HEADS, DEPTH, LAYERS, LEVELS, CODES = 1024, 16, 64, 12, 8, 1024
EXPERIMENTAL = {
    "split_classifiers": True,
    "audio_embedding_sums": True,
    "unified_position_ids": False,
    "noncausal_masks": True,
}


def save_valle(path: Path) -> None:
    """The stop code has no weights, so greedy speech runs to its limit."""
    rows = {"text_emb": 256, "rvq_l_emb": 8, "langs_emb": 6, "tasks_emb": 9}
    for k in range(LEVELS):
        rows[f"proms_emb.embeddings.{k}"] = CODES
        rows[f"resps_emb.embeddings.{k}"] = rows[f"classifiers.proj.{k}"] = CODES + (k == 0)
    shapes: dict[str, tuple[int, ...]] = {name: (n, WIDTH) for name, n in rows.items()}
    shapes["model.norm"] = (WIDTH,)
    for layer in (f"model.layers.{i}." for i in range(LAYERS)):
        shapes |= {f"{layer}self_attn.{name}_proj": (WIDTH, WIDTH) for name in "qkvo"}
        shapes |= {f"{layer}mlp.{name}_proj": (4 * WIDTH, WIDTH) for name in ("gate", "up")}
        shapes[f"{layer}mlp.down_proj"] = (WIDTH, 4 * WIDTH)
        shapes |= {f"{layer}{name}_layernorm": (WIDTH,) for name in ("input", "post_attention")}

    torch.manual_seed(1)
    tensors = {"sep": torch.randn(WIDTH)}
    for name, shape in shapes.items():
        spread = 1 if "_emb" in name else math.sqrt(3 / shape[-1])
        ends = (0.5, 1.5) if len(shape) == 1 else (-spread, spread)
        tensors[f"{name}.weight"] = torch.empty(shape).uniform_(*ends)
    tensors["classifiers.proj.0.weight"][CODES] = 0
    config = {"size": "full", "capabilities": ["ar", "nar"], "experimental": EXPERIMENTAL}
    save_file(tensors, path, {"config": json.dumps(config)})


def level_flop(rows: int, frames: int) -> float:
    """Of one NAR pass. The last layer needs only keys and values from the rows of the prefix."""
    row = 2 * 16 * WIDTH**2 + 4 * WIDTH * rows
    spared = (rows - frames) * (row - 2 * 3 * WIDTH**2)
    return LAYERS * rows * row - spared + frames * 2 * WIDTH * CODES


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


class Peer:
    def __init__(self, path: Path, text: list[int], prompt: Tensor) -> None:
        """On PyTorch's default device, in its default type."""
        self.weights = {
            name.removesuffix(".weight"): w.to(torch.empty(0), copy=True)
            for name, w in load_file(path).items()
        }
        self.text, self.prompt = text, prompt
        self.cache = torch.empty(0)

    def layer(self, i: int, x: Tensor, turn: Tensor, past: int | None, wanted: int) -> Tensor:
        """`past` rows are cached; None is a pass with no mask and no cache."""

        def linear(name: str, h: Tensor) -> Tensor:
            return functional.linear(h, self.weights[f"model.layers.{i}.{name}_proj"])

        def norm(name: str, h: Tensor) -> Tensor:
            gain = self.weights[f"model.layers.{i}.{name}_layernorm"]
            return functional.rms_norm(h, (WIDTH,), gain, 1e-6)

        h = norm("input", x)
        q, k, v = (
            linear(f"self_attn.{n}", h).view(-1, HEADS, DEPTH).transpose(0, 1) for n in "qkv"
        )
        q, k = rotate(q, *turn)[:, -wanted:], rotate(k, *turn)
        if past is not None:
            self.cache[i, 0, :, past : past + len(x)] = k
            self.cache[i, 1, :, past : past + len(x)] = v
            k, v = self.cache[i, :, :, : past + len(x)]
        causal = past is not None and wanted > 1
        mixed = functional.scaled_dot_product_attention(q[None], k[None], v[None], is_causal=causal)
        x = x[-wanted:] + linear("self_attn.o", mixed[0].transpose(0, 1).flatten(1))
        h = norm("post_attention", x)
        return x + linear("mlp.down", functional.gelu(linear("mlp.gate", h)) * linear("mlp.up", h))

    def choose(self, x: Tensor, at: Tensor, past: int | None, wanted: int, level: int) -> Tensor:
        angles = at[:, None] * 10000 ** (-torch.arange(DEPTH // 2) / (DEPTH // 2))
        turn = torch.stack([angles.cos(), angles.sin()])
        for i in range(LAYERS):
            x = self.layer(i, x, turn, past, wanted if i == LAYERS - 1 else len(x))
        x = functional.rms_norm(x, (WIDTH,), self.weights["model.norm"], 1e-6)
        return functional.linear(x, self.weights[f"classifiers.proj.{level}"]).argmax(-1)

    def lay_out(self, level: int, output: Tensor) -> tuple[Tensor, Tensor]:
        w = self.weights
        voice = [w[f"proms_emb.embeddings.{k}"][self.prompt[:, k]] for k in range(max(level, 1))]
        prefix = [w["text_emb"][self.text], w["langs_emb"][:1], w["rvq_l_emb"][[level]]]
        parts = [torch.cat([p, w["sep"][None]]) for p in (*prefix, torch.stack(voice).sum(0))]
        parts.append(output)
        return torch.cat(parts), torch.cat([torch.arange(len(p)) for p in parts])

    def step_afresh(self, frames: int) -> Tensor:
        """The whole sequence, as the maker runs it for each frame."""
        x, at = self.lay_out(0, torch.zeros(frames, WIDTH) + self.weights["sep"])
        self.cache = torch.empty(LAYERS, 2, HEADS, len(x), DEPTH)
        return self.choose(x, at, 0, len(x), 0)

    def first_level(self, frames: int) -> Tensor:
        x, at = self.lay_out(0, torch.empty(0, WIDTH))
        self.cache = torch.empty(LAYERS, 2, HEADS, len(x) + frames, DEPTH)
        codes, past = [], 0
        for t in range(frames):
            codes.append(self.choose(x, at, past, 1, 0))
            past += len(x)
            x, at = self.weights["resps_emb.embeddings.0"][codes[-1]], torch.tensor([t])
        return torch.cat(codes)

    def other_levels(self, first: Tensor) -> Tensor:
        codes, output = [first], torch.zeros(len(first), WIDTH)
        for level in range(1, LEVELS):
            output += self.weights[f"resps_emb.embeddings.{level}"][codes[-1]]
            codes.append(self.choose(*self.lay_out(level, output), None, len(first), level))
        return torch.stack(codes)
