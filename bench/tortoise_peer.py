"""Tortoise's GPT and denoiser in plain PyTorch, for hosts without the maker's package.

It has a fixed cache, fused attention and both guided branches in one batch, which that lacks.
"""

import math
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

WIDTH, HEADS, GPT_LAYERS, DIFFUSION_LAYERS, BANDS = 1024, 16, 30, 10, 100
CODES, STOP_CODE = 8194, 8193
BIAS = "relative_pos_embeddings.relative_attention_bias"
Shapes = dict[str, tuple[int, ...]]


def layer(name: str, outputs: int, *inputs: int) -> Shapes:
    """With no inputs, a norm."""
    return {f"{name}.weight": (outputs, *inputs), f"{name}.bias": (outputs,)}


def gpt_shapes() -> Shapes:
    shapes = layer("gpt.ln_f", WIDTH) | layer("final_norm", WIDTH) | layer("mel_head", CODES, WIDTH)
    tables = {"mel_embedding": CODES, "mel_pos_embedding.emb": 608}
    tables |= {"text_embedding": 256, "text_pos_embedding.emb": 404}
    shapes |= {f"{name}.weight": (rows, WIDTH) for name, rows in tables.items()}
    products = {"attn.c_attn": (1, 3), "attn.c_proj": (1, 1)}
    products |= {"mlp.c_fc": (1, 4), "mlp.c_proj": (4, 1)}
    for block in (f"gpt.h.{i}" for i in range(GPT_LAYERS)):
        shapes |= layer(f"{block}.ln_1", WIDTH) | layer(f"{block}.ln_2", WIDTH)
        for name, (inputs, outputs) in products.items():
            shapes[f"{block}.{name}.weight"] = (inputs * WIDTH, outputs * WIDTH)
            shapes[f"{block}.{name}.bias"] = (outputs * WIDTH,)
    return shapes


def denoiser_shapes() -> Shapes:
    both = [f"conditioning_timestep_integrator.{i}" for i in range(3)]
    both += [f"layers.{i}" for i in range(DIFFUSION_LAYERS)]
    shapes: Shapes = {"unconditioned_embedding": (1, WIDTH, 1)}
    shapes |= layer("code_norm", WIDTH) | layer("latent_conditioner.0", WIDTH, WIDTH, 3)
    shapes |= layer("time_embed.0", WIDTH, WIDTH) | layer("time_embed.2", WIDTH, WIDTH)
    shapes |= layer("inp_block", WIDTH, BANDS, 3) | layer("integrating_conv", WIDTH, 2 * WIDTH, 1)
    shapes |= layer("out.0", WIDTH) | layer("out.2", 2 * BANDS, WIDTH, 3)
    for b in [f"{b}.resblk" for b in both] + [f"layers.{DIFFUSION_LAYERS + i}" for i in range(3)]:
        shapes |= layer(f"{b}.in_layers.0", WIDTH) | layer(f"{b}.in_layers.2", WIDTH, WIDTH, 1)
        shapes |= layer(f"{b}.out_layers.0", WIDTH) | layer(f"{b}.out_layers.3", WIDTH, WIDTH, 3)
        shapes |= layer(f"{b}.emb_layers.1", 2 * WIDTH, WIDTH)
    for b in [f"{b}.attn" for b in both] + [f"latent_conditioner.{i}" for i in range(1, 5)]:
        shapes |= layer(f"{b}.norm", WIDTH) | layer(f"{b}.qkv", 3 * WIDTH, WIDTH, 1)
        shapes |= layer(f"{b}.proj_out", WIDTH, WIDTH, 1) | {f"{b}.{BIAS}.weight": (32, HEADS)}
    return shapes


def vocoder_shapes() -> Shapes:
    """UnivNet, with four layers of three taps in each block."""
    width, hidden, noise, layers = 32, 64, 64, 4
    shapes = layer("conv_pre", width, noise, 7) | layer("conv_post.1", 1, width, 7)
    for i, stride in enumerate((8, 8, 4)):
        block, predictor = f"res_stack.{i}", f"res_stack.{i}.kernel_predictor"
        shapes |= layer(f"{block}.convt_pre.1", width, width, 2 * stride)
        shapes |= layer(f"{predictor}.input_conv.0", hidden, BANDS, 5)
        shapes |= layer(f"{predictor}.kernel_conv", layers * width * 2 * width * 3, hidden, 3)
        shapes |= layer(f"{predictor}.bias_conv", layers * 2 * width, hidden, 3)
        for name in (f"{predictor}.residual_convs.{k}.{n}" for k in range(3) for n in (1, 3)):
            shapes |= layer(name, hidden, hidden, 3)
        for k in range(layers):
            shapes |= layer(f"{block}.conv_blocks.{k}.1", width, width, 3)
    return shapes


def voice_shapes(width: int) -> Shapes:
    return {k: s for i in range(6) for k, s in layer(f"layers.{i}", width, width).items()}


def drawn(name: str, shape: tuple[int, ...]) -> Tensor:
    if len(shape) == 1:
        return torch.empty(shape).uniform_(*((-0.2, 0.2) if name.endswith("bias") else (0.5, 1.5)))
    spread = math.sqrt(3 / (shape[0] if name.startswith("gpt.h") else math.prod(shape[1:])))
    return torch.empty(shape).uniform_(-spread, spread)


def save_tortoise(folder: Path) -> None:
    """The stop code is never chosen. CLVP, which is not timed, is only a name."""
    parts: dict[str, Shapes] = {
        "diffusion_decoder": denoiser_shapes(),
        "rlg_auto": voice_shapes(WIDTH),
        "rlg_diffuser": voice_shapes(2 * WIDTH),
        "vocoder": vocoder_shapes(),
        "clvp2": {"to_speech_latent.weight": (1,)},
        "autoregressive": gpt_shapes(),
    }
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(1)
    for part, shapes in parts.items():
        tensors = {name: drawn(name, shape) for name, shape in shapes.items()}
        if part == "autoregressive":
            tensors["mel_head.bias"][STOP_CODE] = -1000
        torch.save(tensors, folder / f"{part}.pth")


class Network:
    """On PyTorch's default device, in its default type."""

    def __init__(self, path: Path) -> None:
        self.weights = {k: w.to(torch.empty(0)) for k, w in torch.load(path, "cpu").items()}

    def of(self, name: str) -> tuple[Tensor, Tensor]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]


class Gpt(Network):
    def start(self, takes: int, positions: int) -> None:
        self.cache = torch.zeros(GPT_LAYERS, 2, takes, HEADS, positions, WIDTH // HEADS)

    def norm(self, name: str, x: Tensor) -> Tensor:
        return functional.layer_norm(x, (WIDTH,), *self.of(name))

    def linear(self, name: str, x: Tensor) -> Tensor:
        weight, bias = self.of(name)
        return torch.addmm(bias, x, weight)

    def logits(self, codes: Tensor, past: int) -> Tensor:
        x = self.weights["mel_embedding.weight"][codes]
        x = x + self.weights["mel_pos_embedding.emb.weight"][past]
        for i, block in enumerate(f"gpt.h.{i}" for i in range(GPT_LAYERS)):
            h = self.linear(f"{block}.attn.c_attn", self.norm(f"{block}.ln_1", x))
            qkv = h.view(len(x), 3, HEADS, -1).transpose(0, 1)
            self.cache[i, :, :, :, past] = qkv[1:]
            k, v = self.cache[i, :, :, :, : past + 1]
            h = functional.scaled_dot_product_attention(qkv[0, :, :, None], k, v)
            x = x + self.linear(f"{block}.attn.c_proj", h.flatten(1))
            h = self.linear(f"{block}.mlp.c_fc", self.norm(f"{block}.ln_2", x))
            x = x + self.linear(f"{block}.mlp.c_proj", functional.gelu(h, approximate="tanh"))
        x = self.norm("final_norm", self.norm("gpt.ln_f", x))
        return functional.linear(x, *self.of("mel_head"))

    def step(self, codes: Tensor, past: int) -> Tensor:
        best, ids = self.logits(codes, past).float().topk(50)
        return ids.gather(1, torch.multinomial((best / 0.8).softmax(-1), 1))[:, 0]


class Denoiser(Network):
    def start(self, frames: int) -> None:
        """T5's buckets: 16 on each side, exact up to 8 and logarithmic up to 64."""
        at = torch.arange(frames)
        distance = (at - at[:, None]).abs()
        far = 8 + (8 * (distance.clamp(min=8).float() / 8).log() / math.log(8)).long()
        buckets = 16 * (at > at[:, None]) + torch.where(distance < 8, distance, far.clamp(max=15))
        self.biases = {
            name.removesuffix(f".{BIAS}.weight"): 8 * table[buckets].permute(2, 0, 1).contiguous()
            for name, table in self.weights.items()
            if BIAS in name
        }

    def norm(self, name: str, x: Tensor) -> Tensor:
        return functional.group_norm(x, 32, *self.of(name))

    def conv(self, name: str, x: Tensor) -> Tensor:
        return functional.conv1d(x, *self.of(name), padding="same")

    def residual(self, block: str, x: Tensor, time: Tensor) -> Tensor:
        scale, shift = functional.linear(time, *self.of(f"{block}.emb_layers.1"))[:, None].chunk(2)
        h = self.conv(f"{block}.in_layers.2", functional.silu(self.norm(f"{block}.in_layers.0", x)))
        h = self.norm(f"{block}.out_layers.0", h) * (1 + scale) + shift
        return x + self.conv(f"{block}.out_layers.3", functional.silu(h))

    def attention(self, block: str, x: Tensor) -> Tensor:
        h = self.conv(f"{block}.qkv", self.norm(f"{block}.norm", x))
        q, k, v = h.view(len(x), HEADS, 3, -1, x.shape[2]).permute(2, 0, 1, 4, 3).contiguous()
        h = functional.scaled_dot_product_attention(q, k, v, self.biases[block][None])
        return x + self.conv(f"{block}.proj_out", h.transpose(2, 3).reshape(x.shape))

    def layers(self, name: str, count: int, x: Tensor, time: Tensor) -> Tensor:
        for i in range(count):
            x = self.attention(f"{name}.{i}.attn", self.residual(f"{name}.{i}.resblk", x, time))
        return x

    def estimate(self, mel: Tensor, condition: Tensor, time: Tensor) -> Tensor:
        """[branches][channels][frames], and the time as its waves."""
        for name in ("time_embed.0", "time_embed.2"):
            time = functional.silu(functional.linear(time, *self.of(name)))
        condition = self.layers("conditioning_timestep_integrator", 3, condition, time)
        x = self.conv("integrating_conv", torch.cat([self.conv("inp_block", mel), condition], 1))
        x = self.layers("layers", DIFFUSION_LAYERS, x, time)
        for i in range(3):
            x = self.residual(f"layers.{DIFFUSION_LAYERS + i}", x, time)
        return self.conv("out.2", functional.silu(self.norm("out.0", x)))
