"""How the benchmarks take their figures."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable

from library import BUILD


def use_cores(count: int) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:count])


def machine_limits(threads: int) -> dict[str, float]:
    """GFLOP/s in "f32" and "16-bit", and GB/s from "memory"."""
    return dict(json.loads(subprocess.check_output([BUILD / "bench" / "peak", str(threads)])))


def medians(measures: dict[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """The first round warms up. A pause before each turn lets idle threads stop spinning."""
    results: dict[str, list[float]] = {name: [] for name in measures}
    for _ in range(rounds + 1):
        for name, measure in measures.items():
            time.sleep(0.2)
            results[name].append(measure())
    return {name: statistics.median(values[1:]) for name, values in results.items()}


def peak_megabytes(command: list[str], text: str) -> float:
    """By GNU time, since a child of this process would start with our own high-water mark."""
    with tempfile.NamedTemporaryFile("r") as report:
        timed = ["time", "--format=%M", f"--output={report.name}", *command]
        subprocess.run(timed, input=text.encode(), stdout=subprocess.DEVNULL, check=True)
        return int(report.read()) * 1024 / 1e6
