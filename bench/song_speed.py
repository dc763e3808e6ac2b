"""Times a song from ACE-Step turbo at full size, on random weights, beside diffusers' pipeline and
acestep.cpp, taking turns. Each time is after loading, and covers the text, the steps and the VAE.

acestep.cpp runs on half of the machine's hardware threads, whatever --threads is. On a machine with
one thread to a core, build it to use them all.
"""

import argparse
import json
import re
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from codec_speed import fold_weight_norms, seconds_of
from library import BUILD, PRECISIONS
from measures import medians, start_benchmark
from song_files import load_pipeline, save_gguf, save_model
from summary import Row, record

CAPTION = "A warm folk song with a steady guitar, soft drums and a low voice"
LYRICS = """[Verse]
The ferry left before the light
We counted gulls along the rail
The harbour bell was out of sight
And morning filled the empty sail

[Chorus]
Carry me over, carry me home
Over the water, over the foam"""
DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16}


def time_utter(args: argparse.Namespace, report: dict[str, Any]) -> float:
    command: list[Any] = [
        BUILD / "utter",
        "compose",
        "-m",
        args.folder,
        CAPTION,
        "--lyrics=-",
        "-l",
        "en",
    ]
    command += [f"--duration={args.seconds}", f"--set=inference_steps={args.steps}", "--seed=1"]
    command += [f"-t{args.threads}", f"--precision={args.precision}", "--json"]
    command += ["-o", args.folder / "utter.wav"]
    done = subprocess.run(command, input=LYRICS, text=True, stderr=subprocess.PIPE, check=False)
    if done.returncode:
        raise SystemExit(done.stderr)
    report |= json.loads(done.stderr)
    return float(report["seconds"])


def faster_dtype() -> str:
    """By one of the DiT's products."""

    def seconds(name: str) -> float:
        x, weight = (torch.ones(rows, 2048, dtype=DTYPES[name]) for rows in (375, 2048))
        return min(seconds_of(partial(torch.nn.functional.linear, x, weight)) for _ in range(3))

    return min(DTYPES, key=seconds)


def pytorch_timer(args: argparse.Namespace, dtype: str) -> Callable[[], float]:
    pipeline = load_pipeline(args.folder, DTYPES[dtype])
    fold_weight_norms(pipeline.vae)
    request = {"audio_duration": args.seconds, "num_inference_steps": args.steps}
    return partial(seconds_of, partial(pipeline, CAPTION, LYRICS, guidance_scale=1, **request))


def time_port(args: argparse.Namespace, models: Path) -> float:
    """The command's time, less the loading that it reports."""
    request = {"caption": CAPTION, "lyrics": LYRICS, "vocal_language": "en", "seed": 1}
    request |= {"duration": args.seconds, "inference_steps": args.steps, "output_format": "wav16"}
    path = args.folder / "port.json"
    path.write_text(json.dumps(request))
    start = time.perf_counter()
    command = [args.acestep_cpp, "--models", models, "--request", path]
    done = subprocess.run(command, text=True, stderr=subprocess.PIPE, check=False)
    seconds = time.perf_counter() - start
    if done.returncode:
        raise SystemExit(done.stderr)
    return seconds - sum(map(float, re.findall(r"\] Load [\w-]+: (\d+) ms", done.stderr))) / 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=BUILD / "bench" / "ace-step")
    parser.add_argument("--seconds", type=float, default=30, help="of music")
    parser.add_argument("--steps", type=int, default=8)
    parser.add_argument("--precision", choices=PRECISIONS, default="auto", help="utter's")
    parser.add_argument("--dtype", choices=DTYPES, help="PyTorch's; by default the faster")
    parser.add_argument("--acestep-cpp", type=Path, help="its program ace-synth")
    parser.add_argument("--gguf", choices=["Q8_0", "BF16"], default="Q8_0", help="acestep.cpp's")
    parser.add_argument("--only", nargs="*", choices=["utter", "pytorch", "acestep.cpp"])
    args = start_benchmark(parser, rounds=1)
    sides = ["utter", "pytorch", "acestep.cpp"] if args.only is None else args.only

    save_model(args.folder, [CAPTION, LYRICS])
    report: dict[str, Any] = {}
    turns: dict[str, Callable[[], float]] = {}
    if "utter" in sides:
        turns["utter"] = partial(time_utter, args, report)
    if "pytorch" in sides:
        dtype = args.dtype or faster_dtype()
        turns[f"PyTorch, {dtype}"] = pytorch_timer(args, dtype)
    if "acestep.cpp" in sides and args.acestep_cpp:
        models = save_gguf(args.folder, args.gguf)
        turns[f"acestep.cpp, {args.gguf}"] = partial(time_port, args, models)
    times = medians(turns, args.rounds, warm_up=False)

    print("| Engine | Seconds | Times real time | utter's ratio |\n|---|---|---|---|")
    for name, seconds in times.items():
        ratio = f"{seconds / times['utter']:.2f}" if report else ""
        print(f"| {name} | {seconds:.1f} | {args.seconds / seconds:.2f} | {ratio} |")
    if not report:
        return
    megabytes = report["peak_memory_bytes"] / 1e6
    print(
        f"utter: {report['precision']}, {report['load_seconds']:.1f} s to load, {megabytes:.0f} MB"
    )
    ours = times.pop("utter")
    if times:
        peer = min(times, key=times.__getitem__)
        speed = f"{args.seconds / ours:.3g} times real time"
        record(args, Row("ACE-Step, a song", speed, peer, times[peer] / ours, megabytes=megabytes))


if __name__ == "__main__":
    main()
