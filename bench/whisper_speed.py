"""Whisper's speed, memory and word errors beside faster-whisper in int8, greedy and in English.

The speech is Piper's: three minutes of sentences.txt, and a command of two seconds. Times leave out
loading. Each of utter's is a new process's first, and faster-whisper's follow a warm-up.
"""

import argparse
import json
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

from faster_whisper import WhisperModel
from library import BUILD
from measures import medians, peak_megabytes, start_benchmark, word_errors
from summary import Row, record

TEXTS = {
    "three minutes": Path(__file__).with_name("sentences.txt").read_text("utf-8"),
    "a command": "Please turn on the light in the kitchen.",
}


def peer_model(folder: Path, threads: int) -> Any:
    return WhisperModel(str(folder), "cpu", compute_type="int8", cpu_threads=threads)


def peer_words(model: Any, clip: Path) -> str:
    segments, _ = model.transcribe(str(clip), language="en", beam_size=1, best_of=1)
    return "".join(segment.text for segment in segments)


def peer_seconds(model: Any, clip: Path) -> float:
    start = time.perf_counter()
    peer_words(model, clip)
    return time.perf_counter() - start


def converted(repo: str, folder: Path) -> Path:
    """The same weights in CTranslate2's form. A child converts them, since that loads PyTorch."""
    if not (folder / "model.bin").exists():
        command = [sys.executable, "-m", "ctranslate2.converters.transformers", "--model", repo]
        command += ["--output_dir", str(folder), "--force", "--quantization", "int8"]
        subprocess.run([*command, "--copy_files", "tokenizer.json"], check=True)
    return folder


def facts_of(command: list[str]) -> dict[str, Any]:
    done = subprocess.run([*command, "--json"], capture_output=True, text=True, check=True)
    return {"text": done.stdout, **json.loads(done.stderr)}


def our_seconds(command: list[str]) -> float:
    return float(facts_of(command)["seconds"])


def report(size: str, job: str, clip: Path, args: argparse.Namespace) -> None:
    folder = converted(f"openai/whisper-{size}", args.folder / size)
    peer, threads = peer_model(folder, args.threads), f"--threads={args.threads}"
    ours = [str(BUILD / "utter"), "transcribe", f"-mwhisper-{size}", "-len", threads, str(clip)]
    turns = {"utter": partial(our_seconds, ours), "peer": partial(peer_seconds, peer, clip)}
    times, facts = medians(dict(turns), args.rounds), facts_of(ours)
    memory = peak_megabytes(ours)
    peer_memory = peak_megabytes([sys.executable, __file__, threads, "--peer", folder, clip])
    transcripts = facts["text"], peer_words(peer, clip)
    errors = [word_errors([TEXTS[job]], [heard]) for heard in transcripts]
    ratio = times["peer"] / times["utter"]
    print(
        f"| whisper-{size}, {job} | {times['utter']:.2f} | {times['peer']:.2f} | {ratio:.2f} "
        f"| {memory:.0f}; {peer_memory:.0f} | {errors[0]:.1%}; {errors[1]:.1%} |",
        flush=True,
    )
    speed = f"{facts['audio_seconds'] / times['utter']:.3g} times real time"
    row = Row(f"whisper-{size}, {job}", speed, "faster-whisper, int8", ratio)
    row.megabytes = memory
    record(args, row)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", default=["base", "small"])
    parser.add_argument("--folder", type=Path, default=BUILD / "bench" / "whisper")
    parser.add_argument("--peer", nargs=2, type=Path, help=argparse.SUPPRESS)
    if "--peer" in sys.argv:
        parser.add_argument("--threads", type=int)
        args = parser.parse_args()
        peer_words(peer_model(args.peer[0], args.threads), args.peer[1])
        return

    args = start_benchmark(parser, rounds=3)
    args.folder.mkdir(parents=True, exist_ok=True)
    print("| Job | utter, s | faster-whisper, s | Ratio | MB of each | Word errors of each |")
    print("|---|---|---|---|---|---|")
    for number, (job, text) in enumerate(TEXTS.items()):
        clip = args.folder / f"{number}.wav"
        say = [str(BUILD / "utter"), "say", "-q", "--seed=1", "--rate=16000", "-o", str(clip)]
        subprocess.run(say, input=text.encode(), check=True)
        for size in args.sizes:
            report(size, job, clip, args)


if __name__ == "__main__":
    main()
