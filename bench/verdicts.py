"""Whether each verdict of `auto` holds the rule on texts that are not its probe, and what it costs.

The status is 1 if a figure breaks the rule: a mean KL under 0.01, or the same length and 30 dB.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import wave
from pathlib import Path
from typing import Any

import numpy as np
from library import BUILD
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent
VOICES = ["en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high", "kokoro"]
TEXT_MODELS = ["pythia-70m", "pythia-160m", "smollm2-135m-instruct"]
TEXTS = {"prose": ROOT / "tests/data/neox/prose.txt", "code": ROOT / "src/graph/runner.c"}
MOST_DIVERGENCE, LEAST_DECIBELS, WINDOW = 0.01, 30, 1024


def utter(*arguments: object) -> Any:
    command = [str(BUILD / "utter"), *map(str, arguments), "--json"]
    result = subprocess.run(command, capture_output=True, check=True, text=True)
    return json.loads(result.stderr.splitlines()[-1])


def magnitudes(path: Path) -> NDArray[np.float64]:
    with wave.open(str(path)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16)
    frames = np.lib.stride_tricks.sliding_window_view(samples, WINDOW)[:: WINDOW // 4]
    return np.abs(np.fft.rfft(frames * np.hanning(WINDOW + 1)[:-1]))


def decibels(model: str, options: list[str], text: str, folder: Path) -> float:
    exact, rounded = folder / "f32.wav", folder / "auto.wav"
    lengths = {
        utter(
            "say", text, "-m", model, *options, "--seed", 7, "--precision", path.stem, "-o", path
        )["samples"]
        for path in (exact, rounded)
    }
    if len(lengths) > 1:
        return -np.inf
    want, got = magnitudes(exact), magnitudes(rounded)
    with np.errstate(divide="ignore"):
        return float(10 * np.log10(np.sum(want**2) / np.sum((want - got) ** 2)))


def judge_speech(model: str, args: argparse.Namespace, folder: Path) -> tuple[str, bool]:
    sentences = (ROOT / "bench/sentences.txt").read_text("utf-8").splitlines()
    voices = [["--voice", v] for v in args.kokoro_voices] if model == "kokoro" else [[]]
    figures = [
        decibels(model, voices[i % len(voices)], sentences[i], folder)
        for i in range(max(args.sentences, len(voices)))
    ]
    return f"{min(figures):.1f} to {max(figures):.1f} dB", min(figures) >= LEAST_DECIBELS


def judge_text(model: str, tokens: int) -> tuple[str, bool]:
    program = BUILD / "bench" / "divergence"
    figures = {
        kind: json.loads(subprocess.check_output([program, model, path, str(tokens)]))["divergence"]
        for kind, path in TEXTS.items()
    }
    shown = ", ".join(f"{kind} {figure:.4f}" for kind, figure in figures.items())
    return shown, max(figures.values()) < MOST_DIVERGENCE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=VOICES + TEXT_MODELS)
    parser.add_argument("--sentences", type=int, default=4)
    parser.add_argument("--tokens", type=int, default=1024)
    parser.add_argument("--kokoro-voices", nargs="+", default=["af_heart", "bm_george"])
    args = parser.parse_args()
    subprocess.run(["cmake", "--build", BUILD, "-t", "divergence"], check=True, stdout=sys.stderr)

    print("| Model | Verdict | Probe | Other texts | Start: first, later |\n|---|---|---|---|---|")
    all_hold = True
    for model in args.models:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["UTTER_CACHE"] = folder
            first, later = utter("models", "-m", model), utter("models", "-m", model)
            mix = first["mixes"][0]
            if first["family"] in ("neox", "llama"):
                probe = f"{mix['divergence']:.4f}"
                shown, holds = judge_text(model, args.tokens)
            else:
                probe = f"{mix['decibels'] or np.inf:.1f} dB"
                shown, holds = judge_speech(model, args, Path(folder))
        starts = f"{first['load_seconds']:.2f}, {later['load_seconds']:.2f} s"
        print(f"| {model} | {mix['stages']} | {probe} | {shown} | {starts} |", flush=True)
        all_hold &= holds
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main())
