"""Times utter's codecs beside PyTorch at full size, on random weights, taking turns."""

import argparse
import copy
import ctypes
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from encodec_files import random_encodec, random_vocos, vocos_features
from library import BUILD, Model
from measures import machine_limits, medians, peak_megabytes, start_benchmark
from numpy.typing import NDArray
from scipy.io import wavfile
from snake_files import save_dac, save_vae
from summary import Row, record
from torch.nn.utils import parametrize
from torch.utils.flop_counter import FlopCounterMode

AUDIO, LATENTS, CODES = 1, 2, 4
Rows = NDArray[Any]
Step = Callable[[Any, torch.Tensor], torch.Tensor]  # a module, and [1][width][rows] to the same

RowsFunction = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t, ctypes.POINTER(ctypes.c_size_t)
)


class CoderOptions(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_uint32) for name in ("size", "given", "wanted", "width"))


class Utter(Model):
    def run(self, given: int, rows: Rows, wanted: int, out: Rows) -> None:
        served = 0

        def serve(_user: int, to: int, capacity: int, count: Any) -> int:
            nonlocal served
            part = rows[served : served + capacity]
            ctypes.memmove(to, part.ctypes.data, part.nbytes)
            count[0] = len(part)
            served += len(part)
            return 0

        options = CoderOptions(ctypes.sizeof(CoderOptions), given, wanted, rows.shape[1])
        callback, coder, count = RowsFunction(serve), ctypes.c_void_p(), ctypes.c_size_t()
        arguments = (self.model, ctypes.byref(options), callback, None, ctypes.byref(coder))
        self.call("utter_coder_open", *arguments)
        to = ctypes.c_void_p(out.ctypes.data)
        self.call("utter_coder_read", coder, to, ctypes.c_size_t(len(out)), ctypes.byref(count))
        self.library.utter_coder_free(coder)
        assert count.value == len(out)


@dataclass
class Codec:
    make: Callable[[Path], Any]
    rate: int
    hop: int
    channels: int
    middle: int  # the form between the two directions
    encode: Step | None
    decode: Step


TITLES = {"dac": "DAC", "vae": "ACE-Step's VAE", "encodec": "EnCodec", "vocos": "Vocos"}
CODECS = {
    "dac": Codec(
        save_dac,
        *(44100, 512, 1, CODES),
        lambda m, x: m.encode(x).audio_codes,
        lambda m, x: m.decode(audio_codes=x).audio_values[:, None],
    ),
    "vae": Codec(
        save_vae,
        *(48000, 1920, 2, LATENTS),
        lambda m, x: m.encode(x).latent_dist.mean,
        lambda m, x: m.decode(x).sample,
    ),
    "encodec": Codec(
        random_encodec,
        *(24000, 320, 1, CODES),
        lambda m, x: m.encode(x, bandwidth=6.0).audio_codes[0],
        lambda m, x: m.decode(x[None], [None]).audio_values,
    ),
    "vocos": Codec(
        random_vocos,
        *(24000, 320, 1, CODES),
        None,
        lambda m, x: m.decode(vocos_features(m, x[0]), bandwidth_id=torch.tensor([2]))[:, None],
    ),
}


def fold_weight_norms(model: Any) -> Any:
    """Otherwise PyTorch would work the weights out again in every call."""
    for layer in list(model.modules()):
        if parametrize.is_parametrized(layer, "weight"):
            parametrize.remove_parametrizations(layer, "weight")
        elif hasattr(layer, "weight_g"):
            torch.nn.utils.remove_weight_norm(layer)
    return model


def as_rows(x: torch.Tensor) -> Rows:
    rows: Rows = x[0].T.to(torch.float32 if x.is_floating_point() else torch.int32).numpy()
    return np.ascontiguousarray(rows)


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def agreement(want: Rows, got: Rows) -> str:
    if want.dtype == np.int32:
        return f"{np.mean(want == got):.2%} of codes"
    return f"{10 * np.log10(np.sum(want**2) / np.sum((want - got) ** 2)):.0f} dB"


def command_megabytes(
    folder: Path, codec: Codec, given: int, x: torch.Tensor, threads: int
) -> float:
    """Of the command, from file to file."""
    audio, array = folder / "bench.wav", folder / "bench.npy"
    if given == AUDIO:
        wavfile.write(audio, codec.rate, as_rows(x))
    else:
        np.save(array, as_rows(x).T if given == CODES else as_rows(x))
    job = ["encode", audio, "-o", array] if given == AUDIO else ["decode", array, "-o", audio]
    latents = ["--to=latents"] if given == AUDIO and codec.middle == LATENTS else []
    return peak_megabytes([BUILD / "utter", *job, *latents, "-m", folder, "-t", threads])


def report(name: str, folder: Path, args: argparse.Namespace) -> None:
    codec = CODECS[name]
    model = fold_weight_norms(codec.make(folder))
    ours = Utter(folder, args.threads)
    frames = round(args.seconds * codec.rate / codec.hop)
    seconds = frames * codec.hop / codec.rate
    x = 0.2 * torch.randn(1, codec.channels, frames * codec.hop).clamp(-5, 5)
    if not codec.encode:
        x = torch.randint(1024, (1, 8, frames))

    directions = (
        ("encode", codec.encode, AUDIO, codec.middle),
        ("decode", codec.decode, codec.middle, AUDIO),
    )
    for direction, step, given, wanted in directions:
        if not step:
            continue
        with FlopCounterMode(display=False) as counter:
            y = step(model, x)
        want = as_rows(y)
        got = np.empty_like(want)
        turns: dict[str, Callable[[], object]] = {
            "utter": partial(ours.run, given, as_rows(x), wanted, got),
            "f32": partial(step, model, x),
        }
        if direction == "decode" and name in ("dac", "vae") and not args.no_bf16:
            half = copy.deepcopy(model).bfloat16()
            turns["bf16"] = partial(step, half, x.bfloat16() if x.is_floating_point() else x)
        times = medians({k: partial(seconds_of, work) for k, work in turns.items()}, args.rounds)

        limit = machine_limits(args.threads)["f32" if direction == "encode" else "16-bit"]
        gflops = counter.get_total_flops() / times["utter"] / 1e9
        share = f"{gflops / limit:.0%} of {limit:.0f}" if limit and name in ("dac", "vae") else ""
        bf16 = f"{times['bf16'] / times['utter']:.2f}" if "bf16" in times else ""
        print(
            f"| {name} {direction} | {seconds / times['utter']:.2f} | {seconds / times['f32']:.2f} "
            f"| {times['f32'] / times['utter']:.2f} | {bf16} | {share} | {agreement(want, got)} |",
            flush=True,
        )
        speed, ratio = seconds / times["utter"], times["f32"] / times["utter"]
        job = f"{TITLES[name]}, {direction[:-1]}ing"
        row = Row(job, f"{speed:.3g} times real time", "PyTorch, f32", ratio)
        row.share = gflops / limit if share else None
        row.megabytes = command_megabytes(folder, codec, given, x, args.threads)
        if wanted == AUDIO:
            opening = partial(seconds_of, partial(ours.run, given, as_rows(x), wanted, got[:1]))
            row.first_audio_ms = 1e3 * medians({"": opening}, args.rounds)[""]
        record(args, row)
        x = y
    ours.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--codecs", nargs="+", default=list(CODECS), choices=CODECS)
    parser.add_argument("--folder", type=Path, default=BUILD / "bench" / "codecs")
    parser.add_argument("--seconds", type=float, default=4, help="of audio")
    parser.add_argument("--no-bf16", action="store_true", help="slow on a CPU without bf16")
    args = start_benchmark(parser, rounds=5)

    print(
        "| Job | utter, times real time | PyTorch f32 | Ratio | To PyTorch bf16 "
        "| Of the limit's GFLOP/s | Against PyTorch f32 |\n|---|---|---|---|---|---|---|"
    )
    for name in args.codecs:
        report(name, args.folder / name, args)


if __name__ == "__main__":
    main()
