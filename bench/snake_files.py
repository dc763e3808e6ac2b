"""Full-size DAC and ACE-Step VAE checkpoints with random weights, saved by the makers' classes.

The weights are seeded, and scaled so that activations stay near 1.
"""

import math
from pathlib import Path
from typing import Any

import torch
from transformers import DacConfig, DacModel

GAINS = {"encoder.conv1": 3.0, "decoder.conv2": 0.2}  # Audio is well below 1.
BRANCH_GAIN = 0.3  # of a residual unit's last layer
USUAL_GAIN = 0.85  # A Snake adds to its input.


def gain_of(name: str) -> float:
    if "res_unit" in name and name.endswith("conv2"):
        return BRANCH_GAIN
    return GAINS.get(name, USUAL_GAIN)


def redraw_convolution(layer: Any, gain: float) -> None:
    transposed = isinstance(layer, torch.nn.ConvTranspose1d)
    terms = layer.in_channels * layer.kernel_size[0] / (layer.stride[0] if transposed else 1)
    kernel = torch.randn_like(layer.weight) * gain / math.sqrt(terms)
    if hasattr(layer, "weight_v"):
        layer.weight_v.copy_(kernel * 3)
        layer.weight_g.copy_(kernel.norm(dim=(1, 2), keepdim=True))
    else:
        layer.weight.copy_(kernel)
    if layer.bias is not None:
        layer.bias.uniform_(-0.1 * gain, 0.1 * gain)


def redraw(model: Any) -> None:
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        torch.manual_seed(1)
        for name, layer in model.named_modules():
            if isinstance(layer, torch.nn.Conv1d | torch.nn.ConvTranspose1d):
                redraw_convolution(layer, gain_of(name))
            elif isinstance(layer, torch.nn.Embedding):
                layer.weight.normal_(0, 0.4)
            elif hasattr(layer, "beta"):  # Both are logarithms.
                layer.alpha.uniform_(-0.5, 0.5)
                layer.beta.uniform_(-0.5, 0.5)
            elif hasattr(layer, "alpha"):
                layer.alpha.uniform_(0.5, 1.5)


def save_dac(folder: Path) -> Any:
    """A DacModel like descript/dac_44khz, in folder/model.safetensors."""
    model = DacModel(DacConfig(sampling_rate=44100)).eval()
    redraw(model)
    model.save_pretrained(folder)
    return model


def save_vae(folder: Path) -> Any:
    """An AutoencoderOobleck like ACE-Step's, in folder/diffusion_pytorch_model.safetensors.

    The file is bf16, as the published one is. The module holds the same values in f32.
    """
    from diffusers import AutoencoderOobleck  # gpu_speed.py runs without it.

    model = AutoencoderOobleck(downsampling_ratios=[2, 4, 4, 6, 10], sampling_rate=48000).eval()
    redraw(model)
    model.bfloat16().save_pretrained(folder)
    return model.float()
