"""Times Kokoro, Whisper and a Pythia prompt at several CPU levels, in turns on the same cores.

Times leave out loading. A ratio is to the first level. With no levels, it takes all that this
machine runs.
"""

import argparse
import json
import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from library import BUILD
from measures import medians, use_cores

LEVELS = ["avx2", "avxvnni", "avx512", "amx", "neon", "dotprod", "i8mm"]
PARAGRAPH = Path(__file__).with_name("paragraph.txt").read_text("utf-8")


def utter(level: str, *arguments: object) -> subprocess.CompletedProcess[str]:
    command = [str(part) for part in (BUILD / "utter", *arguments)]
    environment = os.environ | {"UTTER_CPU": level}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def runs_here(level: str) -> bool:
    return f"(cpu: {level})" in utter(level, "--version").stdout


def facts_of(level: str, job: list[object], threads: int) -> dict[str, Any]:
    done = utter(level, *job, f"--threads={threads}", "--json")
    if done.returncode:
        raise RuntimeError(done.stderr)
    facts: dict[str, Any] = json.loads(done.stderr.splitlines()[-1])
    return facts


def compare(name: str, job: list[object], args: argparse.Namespace) -> None:
    types = {}

    def seconds(level: str) -> float:
        facts = facts_of(level, job, args.threads)
        types[level] = facts["precision"]
        return float(facts.get("prompt_seconds") or facts["seconds"])

    times = medians({level: partial(seconds, level) for level in args.levels}, args.rounds)
    for level, time in times.items():
        ratio = times[args.levels[0]] / time
        print(f"| {name} | {level} | {types[level]} | {time:.3f} | {ratio:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("levels", nargs="*", default=[*filter(runs_here, LEVELS)])
    parser.add_argument("--kokoro", default="kokoro", help="the model")
    parser.add_argument("--voice", help="Kokoro's, by name or file")
    parser.add_argument("--whisper", default="whisper-base")
    parser.add_argument("--pythia", default="EleutherAI/pythia-160m")
    parser.add_argument("--words", type=int, default=60, help="to speak; the prompt has six times")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if missing := [level for level in args.levels if not runs_here(level)]:
        parser.error(f"this machine does not run {' or '.join(missing)}")
    use_cores(args.threads)

    text = " ".join(PARAGRAPH.split()[: args.words])
    voice = [f"--voice={args.voice}"] if args.voice else []
    print("| Job | Level | Types | Seconds | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        clip = Path(folder) / "speech.wav"
        compare("Kokoro", ["say", "-m", args.kokoro, *voice, "--seed=1", text, "-o", clip], args)
        compare("Whisper", ["transcribe", "-m", args.whisper, "-len", clip], args)
    compare("Pythia's prompt", ["complete", "-m", args.pythia, "-n1", " ".join([text] * 6)], args)


if __name__ == "__main__":
    main()
