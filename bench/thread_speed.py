"""Times commands of utter on the CPU, from 1 to 16 threads.

Each argument is a command with a model, such as "bench -m kokoro" or "transcribe a.wav -m whisper".
"""

import argparse
import json
import os
import shlex
import subprocess

from library import BUILD


def seconds(words: list[str], threads: int) -> float:
    """The time of all the work that --json reports, without the loading."""
    command = [str(BUILD / "utter"), *words, "--device", "cpu", "--json", "-t", str(threads)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    last = done.stderr.strip().rpartition("\n")[2]
    if done.returncode:
        raise RuntimeError(last)
    return sum(
        float(value or 0)
        for key, value in json.loads(last).items()
        if key.endswith("seconds") and not key.endswith(("load_seconds", "audio_seconds"))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="+", type=shlex.split)
    counts = [n for n in (1, 2, 4, 8, 12, 16) if n <= (os.cpu_count() or 1)]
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
