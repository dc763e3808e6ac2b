"""Times utter's Tortoise beside the maker's own code at full size, on random weights.

It needs tests/reference/tortoise-requirements.txt. Both sides speak five seconds greedily, in the
same random voice and with the same noise, so at --precision f32 their sound can be compared too.
"""

import argparse
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from library import BUILD, PRECISIONS, PROGRESS, RAW, Model, Samples, SpeakOptions, strings
from measures import machine_limits, peak_megabytes, start_benchmark
from summary import Row, record

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "reference"))
from tortoise_maker import PARTS, Maker, Sizes, loaded, network, spread, stop_after

TEXT = "The ferry left early that morning, and the harbour was quiet again by noon."
CODES, FRAMES, RATE = 108, 505, 24000
FAST_PARTS = ["autoregressive", "hifidecoder", "rlg_auto"]


def save_files(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for part in (part for part in PARTS if not (folder / f"{part}.pth").exists()):
        torch.manual_seed(PARTS.index(part))
        module = network(part, Sizes())
        for key, values in module.named_parameters():
            offset, scale = spread(f"{part}/{key}", values.shape or (1,))
            values.uniform_(offset - scale, offset + scale)
        if part == "autoregressive":
            stop_after(module, CODES)
        tensors = module.state_dict()
        torch.save({"model_g": tensors} if part == "vocoder" else tensors, folder / "unfinished")
        (folder / "unfinished").rename(folder / f"{part}.pth")


def denoiser_flop(frames: int, width: int = 1024) -> float:
    """Of one evaluation: 16 residual blocks, 13 attentions, and the layers at both ends."""
    products = (16 * 4 + 13 * 4 + 2) * width**2 + 3 * 300 * width
    return 2.0 * frames * (products + 13 * 2 * frames * width)


class Utter(Model):
    def speak(self, settings: list[str]) -> tuple[dict[str, float], Samples]:
        """The seconds in all, until the first sound, and in each stage that reports progress."""
        times: dict[str, list[float]] = {}

        def note(_user: int, stage: bytes, _done: int, _total: int) -> int:
            times.setdefault(stage.decode(), []).append(time.perf_counter())
            return 0

        options = SpeakOptions(
            seed=1, settings=strings(settings), flags=RAW, progress=PROGRESS(note)
        )
        start = time.perf_counter()
        blocks = [(time.perf_counter() - start, block) for block in self.stream(TEXT, options)]
        seconds = {"all": blocks[-1][0], "first sound": blocks[0][0]}
        seconds |= {stage: at[-1] - at[0] for stage, at in times.items()}
        return seconds, np.concatenate([block for _, block in blocks])


def compare(utter: Utter, args: argparse.Namespace) -> dict[str, float]:
    settings: dict[str, Any] = {"top_p": 1e-6}
    is_fast = args.path == "fast"
    if not is_fast:
        settings |= {"num_autoregressive_samples": args.takes, "diffusion_iterations": args.steps}
    words = [f"{key}={value:f}" for key, value in settings.items()]
    words += [] if is_fast else ["preset=short"]
    parts = FAST_PARTS if is_fast else [part for part in PARTS if part != "hifidecoder"]
    files = {part: args.folder / f"{part}.pth" for part in parts}
    peer = None if args.no_peer else Maker({p: loaded(f) for p, f in files.items()}, kv_cache=True)

    brief = ["max_mel_tokens=1", "temperature=0", *([] if is_fast else ["diffusion_iterations=2"])]
    utter.speak(words + brief)  # loads the networks
    ours, theirs = [], []
    for _ in range(args.rounds):
        seconds, samples = utter.speak(words)
        assert 5 < len(samples) / RATE < 5.5, "the speech did not stop where the weights say"
        ours.append(seconds)
        if peer:
            start = time.perf_counter()
            wanted = peer.speak(TEXT, 1, ddim=True, **settings)["samples"].numpy()
            theirs.append(time.perf_counter() - start)

    medians = {stage: statistics.median(run[stage] for run in ours) for stage in ours[0]}
    print(f"utter ({utter.types}), {len(samples) / RATE:.2f} s of speech:")
    print("  " + ", ".join(f"{stage} {value:.2f} s" for stage, value in medians.items()))
    if peer:
        median = statistics.median(theirs)
        print(f"PyTorch (f32): {median:.2f} s, a ratio of {median / medians['all']:.2f}")
        medians["peer"] = median
    if peer and args.precision == "f32":
        print(f"largest difference: {np.abs(wanted - samples).max():.1e}, level {wanted.std():.2f}")
    return medians


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", choices=["fast", "quality"])
    parser.add_argument("--folder", type=Path, default=BUILD / "bench" / "tortoise", help="4 GB")
    parser.add_argument("--precision", choices=PRECISIONS, default="auto")
    parser.add_argument("--takes", type=int, default=1)
    parser.add_argument("--steps", type=int, default=16)
    parser.add_argument("--no-peer", action="store_true")
    args = start_benchmark(parser, rounds=3)

    save_files(args.folder)
    seconds = compare(Utter(args.folder, args.threads, args.precision), args)
    speed = f"{seconds['all'] / 5:.1f} s for a second"
    ratio = seconds.get("peer", 0) / seconds["all"]
    row = Row(f"Tortoise, {args.path} path", speed, "PyTorch, f32", ratio)
    command = [BUILD / "utter", "say", "-m", args.folder, "-t", args.threads, "--raw", "--seed=1"]
    if args.path == "quality":
        command += ["--set=preset=short", "--set=diffusion_iterations=2"]
    row.megabytes = peak_megabytes([*command, "--precision", args.precision], TEXT)
    row.first_audio_ms = 1e3 * seconds["first sound"]
    print(f"peak memory {row.megabytes:.0f} MB")
    if args.path == "quality":
        rate = 2 * args.steps * denoiser_flop(FRAMES) / seconds["diffusion"] / 1e9
        limit = machine_limits(args.threads)["16-bit"]
        row.share = rate / limit
        print(f"the denoiser: {rate:.0f} GFLOP/s, {row.share:.0%} of {limit:.0f}")
    if ratio:
        record(args, row)


if __name__ == "__main__":
    main()
