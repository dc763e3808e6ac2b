"""Times utter's VALL-E beside PyTorch at full size, on random weights: AR+NAR, text to codes."""

import argparse
import ctypes
import statistics
import time
from pathlib import Path

import gguf
import numpy as np
import torch
from encodec_files import random_encodec, random_vocos
from library import BUILD, PHONEMES, PRECISIONS, PROGRESS, RAW, Model, SpeakOptions, strings
from measures import machine_limits, peak_megabytes, start_benchmark
from summary import Row, record
from valle_peer import CODES, LEVELS, Peer, level_flop, save_valle

FRAME_RATE, RATE, PROMPT_FRAMES = 75, 24000, 225
IPA, IDS = "ðə" * 48, [1, *[90] * 48, 2]


def save_voice(path: Path, codes: torch.Tensor) -> None:
    file = gguf.GGUFWriter(path, "voice")
    file.add_uint32("utter.voice_version", 1)
    file.add_string("voice.family", "vall-e")
    file.add_string("voice.text", "-")
    file.add_uint32("voice.codebooks", LEVELS)
    file.add_array("voice.codes", codes.flatten().tolist())
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()


class Utter(Model):
    def __init__(self, folder: Path, threads: int, precision: str) -> None:
        self.parts = [f"codec={folder / 'encodec'}", f"vocoder={folder / 'vocos'}"]
        super().__init__(folder / "valle.sft", threads, precision, self.parts)
        self.codes_file, self.voice = folder / "codes.npy", ctypes.c_void_p()
        paths = strings([str(folder / "prompt.voice")])
        self.call("utter_voice_open", self.model, paths, None, ctypes.byref(self.voice))

    def seconds(self, frames: int) -> tuple[float, float]:
        """For the first level, and for the others with the vocoder's first tile."""
        starts: dict[bytes, float] = {}

        def note(_user: int, stage: bytes, _done: int, _total: int) -> int:
            starts.setdefault(stage, time.perf_counter())
            return 0

        options = SpeakOptions(
            settings=strings(["ar_temperature=0", f"max_duration={frames}"]),
            flags=RAW | PHONEMES,
            cloned=self.voice,
            codes_file=bytes(self.codes_file),
            progress=PROGRESS(note),
        )
        ends = [time.perf_counter() for _ in self.stream(IPA, options)]
        return starts[b"levels"] - starts[b"frames"], ends[0] - starts[b"levels"]


def peer_seconds(peer: Peer, frames: int) -> tuple[tuple[float, float], torch.Tensor]:
    start = time.perf_counter()
    first = peer.first_level(frames)
    middle = time.perf_counter()
    codes = peer.other_levels(first)
    return (middle - start, time.perf_counter() - middle), codes


def uncached_seconds(peer: Peer, frames: int) -> float:
    """By Simpson's rule over three steps: all of them would take ten minutes."""
    total = 0.0
    for done, weight in ((0, 1), (frames // 2, 4), (frames - 1, 1)):
        start = time.perf_counter()
        peer.step_afresh(done)
        total += weight * (time.perf_counter() - start)
    return total / 6 * frames


def report(name: str, runs: list[tuple[float, float]]) -> tuple[float, float]:
    first, others = (statistics.median(stage) for stage in zip(*runs, strict=True))
    print(f"{name}: first level {first:.2f} s, others {others:.2f} s, all {first + others:.2f} s")
    return first, others


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=BUILD / "bench" / "valle", help="needs 2 GB")
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--precision", choices=PRECISIONS, default="auto")
    parser.add_argument("--no-peer", action="store_true")
    args = start_benchmark(parser, rounds=3)

    folder, frames = args.folder, round(args.seconds * FRAME_RATE)
    prompt = torch.from_numpy(np.random.default_rng(1).integers(0, CODES, (PROMPT_FRAMES, LEVELS)))
    if not (folder / "prompt.voice").exists():
        random_encodec(folder / "encodec")
        random_vocos(folder / "vocos")
        save_valle(folder / "valle.sft")
        save_voice(folder / "prompt.voice", prompt)

    utter = Utter(folder, args.threads, args.precision)
    peer = None if args.no_peer else Peer(folder / "valle.sft", IDS, prompt)
    our_runs, peer_runs = [], []
    for _ in range(args.rounds):
        our_runs.append(utter.seconds(frames))
        if peer:
            times, codes = peer_seconds(peer, frames)
            peer_runs.append(times)

    ours = report(f"utter ({utter.types})", our_runs)
    rate = (LEVELS - 1) * level_flop(len(IDS) + PROMPT_FRAMES + 6 + frames, frames) / ours[1] / 1e9
    limit = machine_limits(args.threads)["16-bit"]
    print(f"the other levels: {rate:.0f} GFLOP/s, {rate / limit:.0%} of {limit:.0f}")
    command = [BUILD / "utter", "say", "-m", folder / "valle.sft", "--phonemes"]
    command += ["--voice", folder / "prompt.voice"]
    options = [f"--part={part}" for part in utter.parts] + [f"--set=max_duration={frames}"]
    megabytes = peak_megabytes([*command, *options], IPA)
    print(f"peak memory: {megabytes:.0f} MB")
    if peer:
        theirs = report("PyTorch (f32)", peer_runs)
        uncached = uncached_seconds(peer, frames) + theirs[1]
        print(f"ratio {sum(theirs) / sum(ours):.2f}")
        print(f"with no cache {uncached:.0f} s, a ratio of {uncached / sum(ours):.0f}")
        speed = f"{sum(ours) / args.seconds:.1f} s for a second"
        ratio, first = sum(theirs) / sum(ours), 1e3 * sum(ours)
        record(args, Row("VALL-E", speed, "PyTorch, f32", ratio, rate / limit, first, megabytes))
        print(f"equal codes: {np.mean(np.load(utter.codes_file) == codes.numpy()):.1%}")


if __name__ == "__main__":
    main()
