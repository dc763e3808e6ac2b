"""utter and the Piper package behind one interface, for the benchmarks."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

from huggingface_hub import hf_hub_download
from library import Model, Samples, SpeakOptions, strings


class Engine(Protocol):
    rate: int

    def speak(self, text: str) -> Iterator[Samples]:
        """Gives audio as soon as there is any, with no silence added."""


def voice_path(name: str) -> Path:
    """The .onnx file of a published voice, with its .json beside it."""
    if Path(name).exists():
        return Path(name)
    locale, speaker, quality = name.split("-")
    file = f"{locale.split('_')[0]}/{locale}/{speaker}/{quality}/{name}.onnx"
    hf_hub_download("rhasspy/piper-voices", file + ".json")
    return Path(hf_hub_download("rhasspy/piper-voices", file))


class Utter(Model):
    def __init__(self, voice: Path, threads: int, precision: str = "auto") -> None:
        super().__init__(voice, threads, precision)
        self.rate: int = self.library.utter_model_sample_rate(self.model)
        self.seed = 0

    def speak(self, text: str) -> Iterator[Samples]:
        self.seed += 1
        options = SpeakOptions(seed=self.seed, settings=strings(["sentence_silence=0"]))
        return self.stream(text, options)


def best_options(threads: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # Every sentence has another shape.
    options.add_session_config_entry("session.dynamic_block_base", "4")
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    return options


class Piper:
    """The maker's package, with onnxruntime at its best settings for the thread count."""

    def __init__(self, voice: Path, threads: int) -> None:
        import onnxruntime
        from piper import PiperConfig, PiperVoice

        options = best_options(threads)
        session = onnxruntime.InferenceSession(voice, options, providers=["CPUExecutionProvider"])
        config = json.loads(Path(f"{voice}.json").read_text(encoding="utf-8"))
        self.voice = PiperVoice(session=session, config=PiperConfig.from_dict(config))
        self.rate: int = self.voice.config.sample_rate

    def speak(self, text: str) -> Iterator[Samples]:
        for chunk in self.voice.synthesize(text):
            yield chunk.audio_float_array

    def ids(self, text: str) -> list[list[int]]:
        return [self.voice.phonemes_to_ids(sentence) for sentence in self.voice.phonemize(text)]

    def run(self, sentences: list[list[int]]) -> Iterator[Samples]:
        """onnxruntime alone, without the front end or the change of level."""
        for ids in sentences:
            yield self.voice.phoneme_ids_to_audio(ids)
