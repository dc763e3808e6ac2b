"""Times utter beside onnxruntime and the Piper package, taking turns on the same cores."""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import onnx
from library import BUILD, Samples
from measures import machine_limits, medians, peak_megabytes, start_benchmark
from piper_engines import Piper, Utter, voice_path
from summary import Row, record

PARAGRAPH = Path(__file__).with_name("paragraph.txt").read_text(encoding="utf-8")
TWENTY_WORDS = (
    "When the last train had gone, the porter swept the platform, locked the gate and walked "
    "slowly home through snow."
)
FRAME = 256  # samples

Speech = Callable[[], Iterator[Samples]]


def times_real_time(speech: Speech, rate: int) -> float:
    start = time.perf_counter()
    samples = sum(len(block) for block in speech())
    return samples / rate / (time.perf_counter() - start)


def first_audio_ms(speech: Speech) -> float:
    start = time.perf_counter()
    next(speech())
    return (time.perf_counter() - start) * 1e3


def gflop_per_second(voice: Path, ids: int, frames: int, rate: int) -> tuple[float, float]:
    """Work in the file's convolutions for a second of audio: per id, and per frame."""
    graph = onnx.load(voice).graph
    weights = {tensor.name: tensor.dims for tensor in graph.initializer}
    per_id = per_frame = 0
    rows = 1  # for each frame
    for node in graph.node:
        if node.op_type not in ("Conv", "ConvTranspose"):
            continue
        first, second, taps = weights[node.input[1]]
        if node.name.startswith(("/enc_p", "/dp")):
            per_id += 2 * first * second * taps
        else:
            per_frame += 2 * first * second * taps * rows
            rows *= next(a.ints[0] for a in node.attribute if a.name == "strides")
    seconds = frames * FRAME / rate
    return per_id * ids / seconds / 1e9, per_frame * frames / seconds / 1e9


def report_speed(voice: Path, threads: int, rounds: int, precisions: list[str]) -> Row:
    piper = Piper(voice, threads)
    ours = {name: Utter(voice, threads, name) for name in precisions}
    ids = piper.ids(PARAGRAPH)
    speech: dict[str, Speech] = {"onnxruntime": partial(piper.run, ids)}
    speech |= {name: partial(engine.speak, PARAGRAPH) for name, engine in ours.items()}
    speed = medians({k: partial(times_real_time, s, piper.rate) for k, s in speech.items()}, rounds)

    speech = {"onnxruntime": partial(piper.speak, TWENTY_WORDS)}
    speech |= {name: partial(engine.speak, TWENTY_WORDS) for name, engine in ours.items()}
    first = medians({name: partial(first_audio_ms, s) for name, s in speech.items()}, rounds)

    peak = machine_limits(threads)
    frames = sum(len(block) for block in piper.run(ids)) // FRAME
    encoder, synthesis = gflop_per_second(voice, sum(map(len, ids)), frames, piper.rate)
    print(f"limits: {peak}; work: {encoder:.2f} + {synthesis:.2f} GFLOP a second of audio\n")
    print("| Engine | Types | Times real time | Ratio | Share of the limit | First audio |")
    print("|---|---|---|---|---|---|")
    rows = {}
    for name in speed:
        label, types = (f"utter {name}", ours[name].types) if name in ours else (name, "f32")
        limit = peak["f32" if types == "f32" else "16-bit"]
        share = speed[name] * (encoder / peak["f32"] + synthesis / (limit or peak["f32"]))
        ratio = speed[name] / speed["onnxruntime"]
        times = f"{speed[name]:.0f} times real time"
        rows[name] = Row("Piper", times, "onnxruntime", ratio, share, first[name])
        print(
            f"| {label} | {types} | {speed[name]:.1f} | {ratio:.2f} | {share:.0%} "
            f"| {first[name]:.0f} ms ({first[name] / first['onnxruntime']:.2f}) |"
        )
    return rows[precisions[0]]


def report_memory(voice: Path, threads: int) -> float:
    ours = [str(BUILD / "utter"), "say", "-m", str(voice), "--threads", str(threads)]
    theirs = [sys.executable, "-m", "piper", "-m", str(voice), "--output-raw"]
    print("\n| Command | Speech | Peak memory |\n|---|---|---|")
    for name, command, length, paragraphs in (
        ("piper", theirs, "a minute", 2),
        ("utter", ours, "a minute", 2),
        ("utter", ours, "an hour", 120),
    ):
        megabytes = peak_megabytes(command, "\n".join([PARAGRAPH] * paragraphs))
        print(f"| {name} | {length} | {megabytes:.0f} MB |")
    return megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voice", nargs="?", default="en_US-ljspeech-medium")
    parser.add_argument("--precisions", nargs="+", default=["auto", "f32"])
    parser.add_argument("--memory", action="store_true", help="also measure peak memory")
    args = start_benchmark(parser, rounds=9)

    voice = voice_path(args.voice)
    row = report_speed(voice, args.threads, args.rounds, args.precisions)
    if args.memory:
        row.megabytes = report_memory(voice, args.threads)
    record(args, row)


if __name__ == "__main__":
    main()
