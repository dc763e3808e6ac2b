"""Times commands of utter on the CPU, from 1 to 16 threads.

Each argument is a command with a model, such as "bench -m kokoro" or "transcribe a.wav -m whisper".
"""

import argparse
import json
import os
import shlex
import subprocess
import sys

from library import BUILD


def seconds(words: list[str], threads: int) -> float:
    """The time of all the work that --json reports, without the loading."""
    command = [str(BUILD / "utter"), *words, "--device", "cpu", "--json", "-t", str(threads)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    last = done.stderr.strip().rpartition("\n")[2]
    if done.returncode:
        raise RuntimeError(last)
    facts: dict[str, float | None] = json.loads(last)
    # A codec reports only speeds, which give the time for a second of sound.
    speeds = [facts.get(key) for key in ("encoding_speed", "decoding_speed")]
    times = [facts.get(key) for key in ("seconds", "prompt_seconds", "new_seconds")]
    total = sum(1 / speed for speed in speeds if speed) + sum(time for time in times if time)
    if not total:
        raise RuntimeError(f"the report has no time: {last}")
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="+", type=shlex.split)
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    counts = [n for n in (1, 2, 4, 8, 12, 16) if n <= cores]
    for words in parser.parse_args().commands:
        name = os.path.basename(words[words.index("-m") + 1])
        try:
            times = [seconds(words, n) for n in counts]
        except RuntimeError as error:
            print(f"{name}: not timed: {error}", flush=True)
            continue
        gains = ", ".join(f"{n}: {times[0] / t:.2f}" for n, t in zip(counts, times, strict=True))
        print(f"{name}: {times[0]:.2f} s on one thread; speed by threads, {gains}", flush=True)


if __name__ == "__main__":
    main()
