"""Whisper's word error rate from utter's Kokoro, and from the maker's phonemes on onnxruntime."""

import argparse
import os

from kokoro_engines import Onnx, Utter, add_voice_option
from piper_words import Listener


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_voice_option(parser)
    parser.add_argument("--whisper", default="openai/whisper-base")
    args = parser.parse_args()

    listener, threads = Listener(args.whisper), len(os.sched_getaffinity(0))
    print(f"utter: {listener.error_rate(Utter(args.voice, threads)):.2f}%")
    print(f"misaki and onnxruntime: {listener.error_rate(Onnx(args.voice, threads)):.2f}%")


if __name__ == "__main__":
    main()
