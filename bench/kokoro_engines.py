"""utter's Kokoro, and its ONNX file on onnxruntime, behind the interface of piper_engines."""

import argparse
import json
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from library import PHONEMES, RAW, VOICE_FILES, Model, Samples, SpeakOptions, strings
from piper_engines import best_options

REPO = "onnx-community/Kokoro-82M-v1.0-ONNX"
RATE = 24000


def model_path() -> Path:
    return Path(hf_hub_download(REPO, "onnx/model.onnx"))


def add_voice_option(parser: argparse.ArgumentParser) -> None:
    def find(voice: str) -> Path:
        return Path(voice if "." in voice else hf_hub_download(REPO, f"voices/{voice}.bin"))

    parser.add_argument("--voice", type=find, default="af_heart", help="a name or a .bin file")


def maker_s_front_end(voice: Path) -> Callable[[str], str]:
    """misaki, with its dictionaries. It needs spaCy's model en_core_web_sm."""
    from misaki import en, espeak

    british = voice.name.startswith("b")
    read = en.G2P(british=british, fallback=espeak.EspeakFallback(british), unk="")
    return lambda text: str(read(text)[0])


class Utter(Model):
    rate = RATE

    def __init__(self, voice: Path, threads: int, precision: str = "auto") -> None:
        super().__init__(model_path(), threads, precision)
        self.voice = bytes(voice)

    def speak(self, text: str, flags: int = 0) -> Iterator[Samples]:
        settings = strings(["sentence_silence=0"])
        options = SpeakOptions(voice=self.voice, settings=settings, flags=flags | VOICE_FILES)
        return self.stream(text, options)

    def run(self, sentences: list[str]) -> Iterator[Samples]:
        for phonemes in sentences:
            yield from self.speak(phonemes, RAW | PHONEMES)


class Onnx:
    rate = RATE

    def __init__(self, voice: Path, threads: int) -> None:
        import onnxruntime

        self.session = onnxruntime.InferenceSession(model_path(), best_options(threads))
        self.styles = np.fromfile(voice, np.float32).reshape(510, 1, 256)
        tokenizer = json.loads(Path(hf_hub_download(REPO, "tokenizer.json")).read_text("utf-8"))
        self.ids: dict[str, int] = tokenizer["model"]["vocab"]
        self.phonemes = maker_s_front_end(voice)

    def speak(self, text: str) -> Iterator[Samples]:
        return self.run([self.phonemes(text)])

    def run(self, sentences: list[str]) -> Iterator[Samples]:
        for phonemes in sentences:
            ids = [self.ids[symbol] for symbol in phonemes if symbol in self.ids]
            inputs = {
                "input_ids": np.array([[0, *ids, 0]]),
                "style": self.styles[len(ids) - 1],
                "speed": np.ones(1, np.float32),
            }
            yield self.session.run(None, inputs)[0][0]
