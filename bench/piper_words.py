"""Whisper's word error rate on the same sentences from utter and from the Piper package."""

import argparse
import os
from pathlib import Path

import numpy as np
from measures import word_errors
from piper_engines import Engine, Piper, Utter, voice_path
from scipy.signal import resample_poly
from transformers import WhisperForConditionalGeneration, WhisperProcessor

SENTENCES = Path(__file__).with_name("sentences.txt").read_text(encoding="utf-8").splitlines()
WHISPER_RATE = 16000
BATCH = 10


class Listener:
    def __init__(self, name: str) -> None:
        self.processor = WhisperProcessor.from_pretrained(name)
        self.model = WhisperForConditionalGeneration.from_pretrained(name)

    def transcribe(self, engine: Engine, sentences: list[str]) -> list[str]:
        clips = [np.concatenate(list(engine.speak(sentence))) for sentence in sentences]
        clips = [resample_poly(clip, WHISPER_RATE, engine.rate) for clip in clips]
        inputs = self.processor(clips, sampling_rate=WHISPER_RATE, return_tensors="pt")
        ids = self.model.generate(inputs.input_features, language="en", task="transcribe")
        return list(self.processor.batch_decode(ids, skip_special_tokens=True))

    def error_rate(self, engine: Engine) -> float:
        """In percent, after Whisper's own normalisation of spelling and numbers."""
        heard: list[str] = []
        for first in range(0, len(SENTENCES), BATCH):
            heard += self.transcribe(engine, SENTENCES[first : first + BATCH])
        return 100 * word_errors(SENTENCES, heard, self.processor.tokenizer.normalize)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voice", nargs="?", default="en_US-ljspeech-medium")
    parser.add_argument("--whisper", default="openai/whisper-base")
    parser.add_argument("--takes", type=int, default=3, help="each has fresh noise")
    args = parser.parse_args()

    voice, threads = voice_path(args.voice), len(os.sched_getaffinity(0))
    listener = Listener(args.whisper)
    engines: dict[str, Engine] = {"piper": Piper(voice, threads), "utter": Utter(voice, threads)}
    for name, engine in engines.items():
        rates = [listener.error_rate(engine) for _ in range(args.takes)]
        print(f"{name}: {np.mean(rates):.2f}% (takes: {', '.join(f'{r:.2f}' for r in rates)})")


if __name__ == "__main__":
    main()
