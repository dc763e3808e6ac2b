"""Makes the tiny Tortoise of tests/data/tortoise with the maker's own code and data files.

It needs tortoise-requirements.txt. tests/tortoise/tiny_tortoise.h describes the stages.
"""

import dataclasses
import functools
import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from checkpoints import Line, tensors_of
from fixtures import Array, Generator, column, write_stages
from torch import Tensor
from tortoise import api
from tortoise.utils.audio import load_audio, normalize_tacotron_mel
from tortoise_maker import (
    PARTS,
    STOP_CODE,
    Maker,
    Sizes,
    by_ddim,
    diffusion_keys,
    network,
    noise_from,
    on_cpu,
    random_key,
    random_normal,
    spread,
    stop_after,
)

DATA = Path(__file__).resolve().parents[1] / "data" / "tortoise"
SIZES = Sizes(128, 2, 2, 48, 2, 2, hifigan_width=32, univnet_width=16)
UNUSED = ("text_head", "code_embedding", "code_converter", "diffusion_decoder/mel_head")
CODES, MOST_CODES = 130, 150
TEXT = "Dr. Lee paid $3 for it."
RECORDING = "voices/mol/1.wav"
GREEDY = {"top_p": 1e-6}
QUALITY = {"num_autoregressive_samples": 1, "diffusion_iterations": 3, "max_mel_tokens": MOST_CODES}

SENTENCES = [
    "this is a test message",
    "Based... Dr. Freeman?",
    '  She said: "no" —  and   “left”… it’s (nearly) over; isn\'t it?! ',
    "Mrs. Mr. St. Co. Jr. Maj. Gen. Drs. Rev. Lt. Hon. Sgt. Capt. Esq. Ltd. Col. Ft. left.",
    "The first. Disco. a_dr. 3dr. dr",
    "$1 $2.5 $0.01 $1.01 $0 $0.00 $1,200.50 $1.2.3 $.75 $ 4 $5.",
    "3.14 1.2.3 10.05 b2b 007 0 1,000,000 1,2 12, 13",
    "1st 2nd 3rd 5th 8th 9th 12th 20th 22nd 100th 101st 1000th 1001st 2024th 1000001st 0th",
    "1000 1001 1100 1905 1999 2000 2007 2010 2024 2100 2999 3000 3021 3456 100000 1000021",
    "Café naïve Ångström Straße œuvre Łódź ½ € 5° © ™ × • «x»",
    "[I am sad,] feed me_now & #1 @ 50% <b>",
]


def thinned(values: Tensor) -> Array:
    """Their number, and then about 1000 of them at an odd step."""
    flat = values.flatten().numpy()
    return column([len(flat), *flat[:: len(flat) // 1000 | 1]])


def drawn(seed: int, *shape: int, scale: float = 1) -> Tensor:
    return torch.from_numpy(Generator(seed).draw(shape, 0, scale))


def drawn_codes(seed: int, count: int, entries: int) -> Tensor:
    generator = Generator(seed)
    return torch.tensor([[generator.between(0, entries - 1) for _ in range(count)]])


def manifest(networks: dict[str, Any]) -> list[Line]:
    """CLVP's temperature keeps its default, since it has no axis."""
    lines: list[Line] = [["seed", 81]]
    for part, module in networks.items():
        for key, values in sorted(module.named_parameters()):
            name = f"{part}/{key}"
            if values.dim() and not any(words in name for words in UNUSED):
                lines.append(["tensor", name, *spread(name, values.shape), *values.shape])
    return lines


def voice_stages(maker: Maker) -> dict[str, Array]:
    clips = [drawn(1, 1, 120000, scale=0.5), drawn(2, 1, 30001, scale=1.1).clamp(-1, 1)]
    cloned = maker.quality.get_conditioning_latents(clips)
    with noise_from([random_key(5, 0, 0), random_key(5, 0, 1)]):
        random = maker.quality.get_random_conditioning_latents()
    mels = [
        api.format_conditioning(clips[1], device="cpu"),
        api.wav_to_univnet_mel(api.pad_or_truncate(clips[1], 102400), device="cpu"),
    ]
    stages = {f"mel{i}": thinned(mel[0].T) for i, mel in enumerate(mels)}
    stages |= {f"cloned{i}": thinned(latent) for i, latent in enumerate(cloned)}
    return stages | {f"random{i}": thinned(latent) for i, latent in enumerate(random)}


def code_stages(maker: Maker) -> dict[str, Array]:
    text = torch.nn.functional.pad(drawn_codes(4, 70, 255), (0, 1))
    codes, length = drawn_codes(5, 140, 8192), torch.tensor([140 * 1024])
    latents = maker.gpt(
        drawn(3, 1, 128), text, None, codes, length, return_latent=True, clip_inputs=False
    )
    takes = torch.cat([drawn_codes(10 + i, MOST_CODES, 8192) for i in range(4)])
    for i, take in enumerate(takes):
        take[100 + 16 * i] = STOP_CODE
        api.fix_autoregressive_output(take, STOP_CODE)
    return {
        "latents": thinned(latents),
        "logits": thinned(maker.gpt.mel_head(latents)),
        "scores": thinned(maker.quality.clvp(text.repeat(4, 1), takes) / np.e),
    }


def diffusion_stages(model: Any) -> dict[str, Array]:
    latents, voice = drawn(6, 1, 131, 128), drawn(7, 1, 256)
    frames = 131 * 4 * 24000 // 22050
    condition = model.timestep_independent(latents, voice, frames, False)
    x, time = drawn(8, 1, frames, 100).transpose(1, 2), torch.tensor([2666])
    stages = {"condition": thinned(condition[0].T)}
    for i, free in enumerate((False, True)):
        estimate = model(x, time, precomputed_aligned_embeddings=condition, conditioning_free=free)
        stages[f"estimate{i}"] = thinned(estimate[0].T)

    def mel(steps: int, guidance: float, temperature: float) -> Array:
        sampler = api.load_discrete_vocoder_diffuser(4000, steps, guidance > 0, guidance)
        with noise_from(diffusion_keys(9, steps)):
            result = api.do_spectrogram_diffusion(
                model, sampler, latents[:, :6], voice, temperature, False
            )
        return thinned(normalize_tacotron_mel(result[0].T))

    stages |= {"diffused0": mel(16, 2, 1), "diffused1": mel(30, 0, 0.7)}
    with by_ddim():
        stages["diffused2"] = mel(16, 2, 1)
    times = [sorted(api.space_timesteps(4000, [steps])) for steps in (7, 16, 30, 80, 200, 400)]
    return stages | {"times": column(np.concatenate(times))}


def vocoder_stages(maker: Maker) -> dict[str, Array]:
    mel = drawn(11, 1, 23, 100, scale=10).transpose(1, 2)
    with on_cpu():
        fast = maker.fast.hifi_decoder.inference(drawn(6, 1, 131, 128), drawn(3, 1, 128))
    slow = maker.quality.vocoder.inference(mel, random_normal(12, (1, 64, 33)))
    return {"hifigan": thinned(fast), "univnet": thinned(slow)}


def whole_stages(maker: Maker, runs: list[dict[str, Any]]) -> dict[str, Array]:
    stages: dict[str, Array] = {}
    for i, settings in enumerate(runs):
        result = maker.speak(TEXT, 1 + i, **settings)
        stages |= {f"codes{i}": column(result["codes"]), f"samples{i}": thinned(result["samples"])}
    return stages


def text_lines() -> str:
    """A text, its cleaned form and its ids. Numbers have every length and many zeros."""
    tokenizer, generator = api.VoiceBpeTokenizer(), Generator(13)
    digits = "0000000112233456789"
    numbers = ["".join(digits[generator.between(0, 18)] for _ in range(n)) for n in range(1, 25)]
    texts = SENTENCES + [f"{n} {n}th" for n in numbers]
    return "".join(
        f"{text}\t{tokenizer.preprocess_text(text)}\t{' '.join(map(str, tokenizer.encode(text)))}\n"
        for text in texts
    )


def package_stages(maker: Maker) -> dict[str, Array]:
    """Of the texts and voices in the maker's package."""
    root, tokenizer = Path(api.__file__).parent, api.VoiceBpeTokenizer()
    sums = []
    for name in ("got", "riding_hood", "seal_copypasta"):
        ids = tokenizer.encode((root / "data" / f"{name}.txt").read_text("utf-8"))
        sums.append([len(ids), functools.reduce(lambda a, b: (a * 257 + b) % 2**23, ids)])
    pair = torch.load(root / "voices/cond_latent_example/pat.pth", "cpu")
    stages = {f"pat{i}": column([x.numel(), x.sum(), x.norm()]) for i, x in enumerate(pair)}
    cloned = maker.quality.get_conditioning_latents([load_audio(str(root / RECORDING), 22050)])
    stages |= {f"cloned{i}": thinned(latent) for i, latent in enumerate(cloned)}
    return stages | {"sums": np.array(sums, np.float32)}


def main() -> None:
    torch.set_grad_enabled(False)
    networks = {part: network(part, SIZES) for part in PARTS}
    lines = manifest(networks)
    for name, values in tensors_of(lines).items():
        part, key = name.split("/")
        networks[part].get_parameter(key).copy_(torch.from_numpy(values))
    stop_after(networks["autoregressive"], CODES)
    maker = Maker(networks)

    runs: list[dict[str, Any]] = [
        GREEDY,
        GREEDY | QUALITY,
        {},
        QUALITY | {"num_autoregressive_samples": 4, "diffusion_iterations": 2, "ddim": True},
    ]
    stages = voice_stages(maker) | code_stages(maker) | vocoder_stages(maker)
    stages |= diffusion_stages(networks["diffusion_decoder"]) | whole_stages(maker, runs)
    write_stages(DATA / "tiny.stages", stages)
    write_stages(DATA / "package.stages", package_stages(maker))
    (DATA / "texts.tsv").write_text(text_lines(), "utf-8")
    (DATA / "tiny.config.json").write_text(json.dumps(dataclasses.asdict(SIZES)) + "\n", "utf-8")
    text = "".join(" ".join(map(str, line)) + "\n" for line in lines)
    (DATA / "tiny.manifest").write_text(text, "utf-8")


if __name__ == "__main__":
    main()
