"""Tortoise's own two pipelines, on a CPU, with any weights and with utter's random numbers."""

import importlib
import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from fixtures import Generator
from torch import Tensor
from tortoise import api, api_fast

STOP_CODE = 8193
DRAW_DIFFUSION, DRAW_VOCODER, DRAW_TAKES = 2, 3, 4  # as in src/models/tortoise/model.h


@dataclass(frozen=True)
class Sizes:
    """The defaults are those of the published files."""

    width: int = 1024
    gpt_layers: int = 30
    diffusion_layers: int = 10
    clvp_width: int = 768
    clvp_heads: int = 12
    clvp_layers: int = 20
    hifigan_width: int = 512
    univnet_width: int = 32


def network(part: str, s: Sizes) -> Any:
    """By the name of its file."""
    heads = s.width // 64
    makers: dict[str, Callable[[], Any]] = {
        "autoregressive": lambda: api.UnifiedVoice(
            s.gpt_layers,
            s.width,
            heads,
            max_text_tokens=402,
            max_mel_tokens=604,
            max_conditioning_inputs=2,
            number_text_tokens=255,
            checkpointing=False,
        ),
        "hifidecoder": lambda: api_fast.HifiganGenerator(
            s.width,
            1,
            "1",
            resblock_dilation_sizes=[[1, 3, 5]] * 3,
            resblock_kernel_sizes=[3, 7, 11],
            upsample_kernel_sizes=[16, 16, 4, 4],
            upsample_initial_channel=s.hifigan_width,
            upsample_factors=[8, 8, 2, 2],
            cond_channels=s.width,
        ),
        "diffusion_decoder": lambda: api.DiffusionTts(
            s.width, s.diffusion_layers, in_latent_channels=s.width, num_heads=heads
        ),
        "vocoder": lambda: api.UnivNetGenerator(channel_size=s.univnet_width),
        "clvp2": lambda: api.CLVP(
            **{f"dim_{side}": s.clvp_width for side in ("text", "speech", "latent")},
            **{f"{side}_enc_depth": s.clvp_layers for side in ("text", "speech")},
            **{f"{side}_heads": s.clvp_heads for side in ("text", "speech")},
            use_xformers=True,
        ),
        "rlg_auto": lambda: api.RandomLatentConverter(s.width),
        "rlg_diffuser": lambda: api.RandomLatentConverter(2 * s.width),
    }
    return makers[part]().train(False)


ATTRIBUTES = {
    "autoregressive": "autoregressive",
    "hifidecoder": "hifi_decoder",
    "diffusion_decoder": "diffusion",
    "vocoder": "vocoder",
    "clvp2": "clvp",
    "rlg_auto": "rlg_auto",
    "rlg_diffuser": "rlg_diffusion",
}
PARTS = list(ATTRIBUTES)


def loaded(file: Path) -> Any:
    """A file of the published size. Some hold tensors that their class no longer has."""
    with mock.patch.multiple(Tensor, normal_=lambda x, *_, **__: x, uniform_=lambda x, *_, **__: x):
        module = network(file.stem, Sizes())  # with no time spent on first values
    tensors = torch.load(file, "cpu")
    report = module.load_state_dict(tensors.get("model_g", tensors), strict=False, assign=True)
    assert not report.missing_keys
    return module


def spread(name: str, shape: tuple[int, ...]) -> tuple[float, float]:
    """The offset and scale of uniform weights that keep signals near 1. `name` is PART/TENSOR."""
    if name.endswith("weight_g"):
        lengths = {"kernel_conv": 0.1, "resblocks": 0.7, "ups": 2, "convt": 3, "conv_post": 0.15}
        lengths["input_conv"] = 0.15  # for a mel of about -7
        length = next((value for words, value in lengths.items() if words in name), 1)
        return length, length / 4
    if name.startswith("rlg") and ".5." not in name:
        return 0, 17 if len(shape) == 2 else 2
    if name.endswith("bias"):
        return 0, 0.05 if "kernel_conv" in name else 0.2
    if len(shape) == 1:
        return 1, 0.5
    if "relative" in name:
        return 0, 0.2
    if "emb" in name and not any(words in name for words in ("embedder", "time_", "emb_layers")):
        return 0, 1
    inputs = shape[0] if "gpt.h" in name else math.prod(shape[1:])
    gains = {"mel_head": 3, "emb_layers": 0.5, "out.2": 0.2}
    gain = next((value for words, value in gains.items() if words in name), 1)
    return 0, float(f"{gain * math.sqrt(3 / inputs):.2g}")


def stop_after(gpt: Any, codes: int) -> None:
    """Makes the position after so many codes call for the stop token, whatever came before."""
    gpt.mel_pos_embedding.emb.weight.data[codes] = 1024 * gpt.mel_head.weight.data[STOP_CODE]


def random_key(seed: int, piece: int, stage: int) -> int:
    """As in src/base/random.c."""
    for index in (0, piece, stage):
        seed = int(Generator(seed).bits(index + 1)[-1])
    return seed


def random_normal(key: int, shape: tuple[int, ...]) -> Tensor:
    """Likewise, for a shape [1, channels] or [1, channels, time]. Time is the outer axis there."""
    count = math.prod(shape)
    bits = Generator(key).bits((count + 1) // 2)
    unit = (bits.astype(np.uint32).astype(np.float32) + np.float32(0.5)) * np.float32(2**-32)
    angle = (bits >> np.uint64(40)).astype(np.float32) * np.float32(2 * math.pi * 2**-24)
    values = np.sqrt(-2 * np.log(unit))[:, None] * np.stack([np.cos(angle), np.sin(angle)], 1)
    by_time = torch.from_numpy(values.ravel()[:count]).view(-1, shape[1])
    return by_time.T.reshape(shape)


def diffusion_keys(key: int, steps: int) -> list[int]:
    return [random_key(key, step, 0) for step in range(steps, -1, -1)]


@contextmanager
def noise_from(keys: list[int]) -> Iterator[None]:
    """Each call for normal noise takes the next key."""

    def randn(*shape: Any, **_: Any) -> Tensor:
        return random_normal(keys.pop(0), tuple(shape if len(shape) > 1 else shape[0]))

    with mock.patch.multiple(torch, randn=randn, randn_like=lambda x: randn(x.shape)):
        yield
    assert not keys


def codes_from(key: int) -> Any:
    """Draws as sampler_draw() does, from the probabilities that the maker's code gives."""
    steps = itertools.count()

    def multinomial(probabilities: Tensor, num_samples: int) -> Tensor:
        step = next(steps)
        sorted_values, ids = probabilities.double().sort(descending=True, stable=True)
        sums = sorted_values.cumsum(1)
        bits = [random_key(random_key(key, take, 0), step, 0) for take in range(len(sums))]
        shares = torch.tensor([[(b >> 11) * 2**-53] for b in bits], dtype=torch.float64)
        return ids.gather(1, (sums <= shares * sums[:, -1:]).sum(1, keepdim=True))

    return mock.patch.object(torch, "multinomial", multinomial)


def on_cpu() -> Any:
    """The fast path names its device in one place."""
    move = Tensor.to
    return mock.patch.object(
        Tensor, "to", lambda x, *a, **k: x if a and a[0] == "cuda" else move(x, *a, **k)
    )


def by_ddim() -> Any:
    """The maker's class has this sampler, but its pipeline does not offer it."""
    sampler = importlib.import_module("tortoise.utils.diffusion").GaussianDiffusion
    return mock.patch.object(sampler, "p_sample_loop", sampler.ddim_sample_loop)


def cached_positions_mended(gpt: Any) -> Any:
    """With its cache, the maker's code skips position 1. This makes it count as it does without."""
    table = gpt.mel_pos_embedding
    return mock.patch.object(
        table, "get_fixed_embedding", lambda index, _: table.emb.weight[index - 1][None, None]
    )


class Maker:
    """Its two classes would download their weights, so they are given their fields here."""

    def __init__(self, networks: dict[str, Any], kv_cache: bool = False) -> None:
        self.gpt = networks["autoregressive"]
        self.gpt.post_init_gpt2_config(kv_cache=kv_cache)
        if "vocoder" in networks:
            networks["vocoder"].eval(inference=True)
        self.quality = object.__new__(api.TextToSpeech)
        self.fast = object.__new__(api_fast.TextToSpeech)
        self.fast.__dict__ = self.quality.__dict__ = {
            "device": torch.device("cpu"),
            "tokenizer": api.VoiceBpeTokenizer(),
            "half": False,
            "enable_redaction": False,
            "cvvp": None,
            **{ATTRIBUTES[part]: module for part, module in networks.items()},
        }

    def speak(self, text: str, seed: int, ddim: bool = False, **settings: Any) -> dict[str, Tensor]:
        """In the random voice of the seed, and through diffusion if the settings have steps."""
        steps = settings.get("diffusion_iterations")
        keys = [random_key(seed, 0, 0)]
        if steps:
            keys += [random_key(seed, 0, 1)]
            keys += diffusion_keys(random_key(seed, 0, DRAW_DIFFUSION), steps)
            keys += [random_key(seed, 0, DRAW_VOCODER)]
            self.quality.autoregressive_batch_size = settings["num_autoregressive_samples"]
        spoken: list[Tensor] = []
        with ExitStack() as stack:
            stack.enter_context(noise_from(keys))
            stack.enter_context(codes_from(random_key(seed, 0, DRAW_TAKES)))
            stack.enter_context(on_cpu())
            stack.enter_context(cached_positions_mended(self.gpt))
            stack.enter_context(
                self.gpt.register_forward_pre_hook(lambda _, given: spoken.append(given[3][0]))
            )
            if ddim:
                stack.enter_context(by_ddim())
            samples = (self.quality if steps else self.fast).tts(text, verbose=False, **settings)
        return {"codes": spoken[0], "samples": samples.flatten()}
