"""How the benchmarks take their figures."""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence

from library import BUILD


def use_cores(count: int) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:count])


def start_benchmark(
    parser: argparse.ArgumentParser, rounds: int | None = None
) -> argparse.Namespace:
    """Adds the options of every model's benchmark, reads them, and keeps to so many cores."""
    parser.add_argument("--threads", type=int, default=2)
    if rounds:
        parser.add_argument("--rounds", type=int, default=rounds)
    parser.add_argument("--record", action="store_true", help="put the result in the manual")
    args = parser.parse_args()
    use_cores(args.threads)
    machine_limits(args.threads)  # A busy host would otherwise flatter the shares.
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(args.threads)
        torch.set_grad_enabled(False)
    return args


BEST_LIMITS: dict[str, float] = {}


def machine_limits(threads: int) -> dict[str, float]:
    """GFLOP/s in "f32", "16-bit" and "8-bit", and GB/s from "memory": the best of this run."""
    peak = subprocess.check_output([BUILD / "bench" / "peak", str(threads)])
    for kind, rate in json.loads(peak).items():
        BEST_LIMITS[kind] = max(rate, BEST_LIMITS.get(kind, 0))
    return dict(BEST_LIMITS)


def medians(
    measures: dict[str, Callable[[], float]], rounds: int, warm_up: bool = True
) -> dict[str, float]:
    """An extra round warms up. A pause before each turn lets idle threads stop spinning."""
    results: dict[str, list[float]] = {name: [] for name in measures}
    for _ in range(warm_up + rounds):
        for name, measure in measures.items():
            time.sleep(0.2)
            results[name].append(measure())
    return {name: statistics.median(values[-rounds:]) for name, values in results.items()}


def peak_megabytes(command: Sequence[object], text: str = "") -> float:
    """By GNU time, since a child of this process would start with our own high-water mark."""
    with tempfile.NamedTemporaryFile("r") as report:
        timed = ["time", "--format=%M", f"--output={report.name}", *map(str, command)]
        subprocess.run(timed, input=text.encode(), stdout=subprocess.DEVNULL, check=True)
        return int(report.read()) * 1024 / 1e6


def bare_words(text: str) -> str:
    return " ".join(re.findall(r"[\w']+", text.lower()))


def word_errors(
    texts: Sequence[str], heard: Sequence[str], normalise: Callable[[str], str] = bare_words
) -> float:
    """The share of all the texts' words."""
    import jiwer  # not in a child whose memory is measured

    return float(jiwer.wer(list(map(normalise, texts)), list(map(normalise, heard))))
