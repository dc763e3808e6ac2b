"""The time that `utter say` takes for a file of each format, after loading, beside WAV's."""

import argparse
import json
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from library import BUILD
from measures import medians, use_cores
from server_clients import PARAGRAPH


def seconds(path: Path, args: argparse.Namespace) -> float:
    command = [BUILD / "utter", "say", "--json", "--seed", 1, "-t", args.threads, "-o", path]
    text = "\n".join([PARAGRAPH] * args.paragraphs)
    arguments = [*map(str, command), "-m", args.model]
    done = subprocess.run(arguments, input=text.encode(), stderr=subprocess.PIPE, check=True)
    return float(json.loads(done.stderr.splitlines()[-1])["seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="en_US-ljspeech-medium")
    parser.add_argument("--formats", nargs="+", default=["flac", "mp3", "opus", "m4a"])
    parser.add_argument("--paragraphs", type=int, default=4, help="each is half a minute")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    use_cores(args.threads)
    with tempfile.TemporaryDirectory() as folder:
        paths = {name: Path(folder, f"speech.{name}") for name in ["wav", *args.formats]}
        times = medians({k: partial(seconds, path, args) for k, path in paths.items()}, args.rounds)
    print("| Format | Seconds | To WAV's |\n|---|---|---|")
    for name, time in times.items():
        print(f"| {name} | {time:.2f} | {time / times['wav']:.2f} |")


if __name__ == "__main__":
    main()
