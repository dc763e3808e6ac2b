"""What a speed does to the length of speech, and to Whisper's word error rate.

Whisper cannot follow speech that is far from the usual pace, however clear. So its spectrogram is
taken with a hop that undoes the speed, and an error means that a word is missing or damaged.
"""

import argparse
from pathlib import Path

import numpy as np
from library import VOICE_FILES, Model, Samples, SpeakOptions
from measures import word_errors
from scipy.signal import resample_poly
from transformers import WhisperForConditionalGeneration, WhisperProcessor

SENTENCES = Path(__file__).with_name("sentences.txt").read_text(encoding="utf-8").splitlines()
WHISPER_RATE, WHISPER_HOP, WHISPER_FRAMES = 16000, 160, 3000
SENTENCES_AT_ONCE = 6  # about 22 s of Whisper's 30


class Listener:
    def __init__(self, name: str) -> None:
        self.processor = WhisperProcessor.from_pretrained(name)
        self.model = WhisperForConditionalGeneration.from_pretrained(name)

    def error_rate(self, texts: list[str], clips: list[Samples], speed: float) -> float:
        """In percent, of clips at Whisper's rate."""
        extractor = self.processor.feature_extractor
        extractor.hop_length = round(WHISPER_HOP / speed)
        length = WHISPER_FRAMES * extractor.hop_length
        mels = extractor(clips, sampling_rate=WHISPER_RATE, max_length=length, return_tensors="pt")
        ids = self.model.generate(mels.input_features, language="en", max_new_tokens=120)
        heard = self.processor.batch_decode(ids, skip_special_tokens=True)
        return 100 * word_errors(texts, heard, self.processor.tokenizer.normalize)


def speak(model: Model, voice: bytes | None, texts: list[str], speed: float) -> list[Samples]:
    options = SpeakOptions(speed=speed, seed=1, voice=voice, flags=VOICE_FILES)
    rate = model.library.utter_model_sample_rate(model.model)
    clips = [np.concatenate(list(model.stream(text, options))) for text in texts]
    return [resample_poly(clip, WHISPER_RATE, rate) for clip in clips]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--voice", type=str.encode)
    parser.add_argument("--speeds", type=float, nargs="+", default=[0.25, 0.5, 2, 4])
    parser.add_argument("--sentences", type=int, default=12)
    parser.add_argument("--whisper", default="openai/whisper-base")
    args = parser.parse_args()

    model, listener = Model(args.model, threads=0), Listener(args.whisper)
    starts = range(0, args.sentences, SENTENCES_AT_ONCE)
    texts = [" ".join(SENTENCES[first : first + SENTENCES_AT_ONCE]) for first in starts]
    usual = 0
    for speed in [1, *args.speeds]:
        clips = speak(model, args.voice, texts, speed)
        length = sum(map(len, clips))
        usual = usual or length
        errors = listener.error_rate(texts, clips, speed)
        print(f"speed {speed}: {usual / length:.3f} times as fast, {errors:.1f}% word errors")


if __name__ == "__main__":
    main()
