"""What `say --verify` does to a Piper voice's word errors, by another size of Whisper."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from library import BUILD
from measures import word_errors

HERE = Path(__file__).parent
UTTER = str(BUILD / "utter")


def measure(args: argparse.Namespace, text: str, options: list[str]) -> tuple[float, int]:
    """Gives the word error rate in percent, and how many pieces were made again."""
    with tempfile.TemporaryDirectory() as folder:
        sound = f"{folder}/speech.wav"
        say = [UTTER, "say", "-m", args.voice, "--seed", args.seed, "--json", "-o", sound, *options]
        report = subprocess.run(say, input=text, capture_output=True, text=True, check=True)
        heard = subprocess.check_output([UTTER, "transcribe", "-m", args.judge, sound], text=True)
    remade = json.loads(report.stderr.splitlines()[-1])["remade"]
    return 100 * word_errors([text], [heard]), remade


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voice", nargs="?", default="en_US-ljspeech-medium")
    parser.add_argument("--judge", default="whisper-small")
    parser.add_argument("--noises", nargs="+", default=["0.667", "1.5", "1.75"])
    parser.add_argument("--seed", default="1")
    parser.add_argument("--sentences", type=int, default=50)
    args = parser.parse_args()

    sentences = (HERE / "sentences.txt").read_text(encoding="utf-8").splitlines()[: args.sentences]
    text = "\n\n".join(sentences)
    print("| noise_scale | Word errors | With --verify | Pieces made again |\n|---|---|---|---|")
    for noise in args.noises:
        setting = ["--set", f"noise_scale={noise}"]
        plain, _ = measure(args, text, setting)
        verified, remade = measure(args, text, [*setting, "--verify"])
        print(f"| {noise} | {plain:.1f}% | {verified:.1f}% | {remade} of {len(sentences)} |")


if __name__ == "__main__":
    main()
