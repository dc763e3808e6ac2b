"""Times utter's Dia beside transformers at full size, on random weights, with the codec."""

import argparse
import json
import math
import os
import shutil
import subprocess
import time
import wave
from pathlib import Path
from typing import Any

import numpy as np
import torch
from library import BUILD
from measures import machine_limits, start_benchmark
from snake_files import save_dac
from summary import Row, record
from transformers import (
    DacModel,
    DiaConfig,
    DiaFeatureExtractor,
    DiaForConditionalGeneration,
    DiaProcessor,
    DiaTokenizer,
)

PIECE = "[S1] Did you count the crates this morning? [S2] I did, and then I did it again."
TRANSCRIPT = "[S1] Is the ferry on time today? [S2] It left the harbor a little after dawn."
SAMPLING = dict(do_sample=True, guidance_scale=3.0, temperature=1.8, top_p=0.9, top_k=50)
RATE, HOP, DELAY, EOS = 44100, 512, 15, 1024
STEP_BYTES = 1264.7e6 * 34 / 32  # the weights that a step reads, in q8


def save_dia(folder: Path) -> None:
    """EOS has no weights, so every piece runs to its limit."""
    with torch.device("meta"):
        model = DiaForConditionalGeneration(DiaConfig())
    model.to_empty(device="cpu")
    torch.manual_seed(1)
    for name, values in model.named_parameters():
        spread = math.sqrt(3 / values.shape[-1]) * (0.1 if "q_proj" in name else 1)
        values.uniform_(*((0.5, 1.5) if values.dim() == 1 else (-spread, spread)))
    model.logits_dense.weight[EOS] = 0
    model.save_pretrained(folder, max_shard_size="5GB")


def save_clip(path: Path, frames: int) -> None:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(np.random.default_rng(1).integers(-9000, 9000, frames * HOP, "<i2").data)


class Utter:
    def __init__(self, folder: Path, threads: int) -> None:
        self.folder, self.threads = folder, threads
        self.model = [
            "-m",
            folder / "dia",
            "--part",
            f"codec={folder / 'dac'}",
            "--precision",
            "q8",
        ]

    def run(self, *arguments: object) -> dict[str, float]:
        command = [BUILD / "utter", *arguments, "--threads", self.threads]
        environment = os.environ | {"UTTER_CACHE": str(self.folder / "packed")}
        done = subprocess.run(
            list(map(str, command)), env=environment, capture_output=True, check=True
        )
        return dict(json.loads(done.stderr.splitlines()[-1])) if "--json" in arguments else {}

    def say(self, text: str, rows: int, *more: object) -> dict[str, float]:
        files = ["-o", self.folder / "out.wav", "--codes", self.folder / "out.npy"]
        limit = ["--set", f"max_tokens={rows}", "--seed", 1]
        return self.run("say", text, *self.model, *files, *limit, "--json", *more)

    def codec_seconds(self) -> float:
        files = [self.folder / "out.npy", "-o", self.folder / "out.wav"]
        return self.run("decode", "-m", self.folder / "dac", *files, "--json")["seconds"]


class Transformers:
    def __init__(self, folder: Path, dtype: str) -> None:
        self.model: Any = DiaForConditionalGeneration.from_pretrained(folder / "dia", dtype=dtype)
        dac = DacModel.from_pretrained(folder / "dac")
        extractor = DiaFeatureExtractor(sampling_rate=RATE)
        self.processor = DiaProcessor(extractor, DiaTokenizer(), dac)

    def seconds(self, frames: int) -> float:
        start = time.perf_counter()
        rows = self.model.generate(
            **self.processor(text=[PIECE]), **SAMPLING, max_new_tokens=frames + DELAY + 1
        )
        assert len(self.processor.batch_decode(rows)[0]) == frames * HOP
        return time.perf_counter() - start


def report_alone(utter: Utter, frames: int) -> tuple[float, Row]:
    shutil.rmtree(utter.folder / "packed", ignore_errors=True)
    first = utter.say(PIECE, DELAY + 2)
    one = utter.say(PIECE, frames + DELAY + 1)
    step = (one["seconds"] - utter.codec_seconds()) / (frames + DELAY)
    memory = machine_limits(utter.threads)["memory"]
    starts = first["load_seconds"], one["load_seconds"]
    peaks = first["peak_memory_bytes"] / 1e9, one["peak_memory_bytes"] / 1e9
    print(f"first start {starts[0]:.2f} s, second {starts[1]:.2f} s: {starts[1] / starts[0]:.3f}")
    print(f"one piece: {one['seconds'] / one['audio_seconds']:.2f} s for a second of audio")
    print(f"a step: {step * 1e3:.1f} ms, {STEP_BYTES / step / memory / 1e9:.0%} of {memory} GB/s")
    print(f"peak memory: {peaks[0]:.2f} GB at the first start, then {peaks[1]:.2f} GB", flush=True)
    speed = f"{one['seconds'] / one['audio_seconds']:.1f} s for a second"
    streamed = utter.say(PIECE, 4 * DELAY, "-o", "-")  # A file would not be hurried.
    share, first_ms = STEP_BYTES / step / memory / 1e9, streamed["first_audio_seconds"] * 1e3
    return one["seconds"], Row("Dia", speed, "transformers", 0, share, first_ms, peaks[1] * 1e3)


def report_batch(utter: Utter, frames: int, voice_frames: int) -> None:
    clip, voice = utter.folder / "clip.wav", utter.folder / "clip.voice"
    save_clip(clip, voice_frames)
    utter.run("voice", clip, *utter.model, "--voice-text", TRANSCRIPT, "-o", voice)
    rows = voice_frames + frames + DELAY + 1
    one = utter.say(PIECE, rows, "--voice", voice)
    four = utter.say("\n\n* * *\n\n".join([PIECE] * 4), rows, "--voice", voice)
    print(
        f"after a voice of {voice_frames * HOP / RATE:.1f} s: one piece in {one['seconds']:.1f} s, "
        f"four in {four['seconds']:.1f} s: {4 * one['seconds'] / four['seconds']:.2f} times the "
        f"throughput, in {four['peak_memory_bytes'] / 1e9:.2f} GB",
        flush=True,
    )


def report_peer(folder: Path, frames: int, ours: float) -> float:
    """Its faster precision is found on one frame."""
    trials = {dtype: Transformers(folder, dtype).seconds(1) for dtype in ("float32", "bfloat16")}
    faster = min(trials, key=lambda dtype: trials[dtype])
    seconds = Transformers(folder, faster).seconds(frames)
    print(
        f"transformers in {faster}: {seconds * RATE / frames / HOP:.1f} s for a second of audio, "
        f"{seconds / ours:.2f} times ours (one frame: {trials})"
    )
    return seconds / ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=BUILD / "bench" / "dia", help="needs 9 GB")
    parser.add_argument("--seconds", type=float, default=5, help="of each piece")
    parser.add_argument("--voice-seconds", type=float, nargs="*", default=[5], help="for batches")
    parser.add_argument("--no-peer", action="store_true", help="transformers takes minutes")
    args = start_benchmark(parser)

    if not (args.folder / "dac").exists():
        save_dia(args.folder / "dia")
        save_dac(args.folder / "dac")
    utter, frames = Utter(args.folder, args.threads), round(args.seconds * RATE / HOP)
    ours, row = report_alone(utter, frames)
    if not args.no_peer:
        row.ratio = report_peer(args.folder, frames, ours)
        record(args, row)
    for seconds in args.voice_seconds:
        report_batch(utter, frames, round(seconds * RATE / HOP))


if __name__ == "__main__":
    main()
