"""utter's Kokoro, and its ONNX file on onnxruntime and on OpenVINO, behind one interface."""

import argparse
import json
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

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


@cache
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


class Peer(ABC):
    rate, types = RATE, "f32"

    def __init__(self, voice: Path) -> None:
        self.voice, self.styles = voice, np.fromfile(voice, np.float32).reshape(510, 1, 256)
        tokenizer = json.loads(Path(hf_hub_download(REPO, "tokenizer.json")).read_text("utf-8"))
        self.ids: dict[str, int] = tokenizer["model"]["vocab"]

    @abstractmethod
    def infer(self, inputs: dict[str, Any]) -> Any:
        """The model's outputs."""

    def speak(self, text: str) -> Iterator[Samples]:
        return self.run([maker_s_front_end(self.voice)(text)])

    def run(self, sentences: list[str]) -> Iterator[Samples]:
        for phonemes in sentences:
            ids = [self.ids[symbol] for symbol in phonemes if symbol in self.ids]
            inputs = {
                "input_ids": np.array([[0, *ids, 0]]),
                "style": self.styles[len(ids) - 1],
                "speed": np.ones(1, np.float32),
            }
            yield self.infer(inputs)[0][0]


class Onnx(Peer):
    def __init__(self, voice: Path, threads: int) -> None:
        import onnxruntime

        super().__init__(voice)
        self.session = onnxruntime.InferenceSession(model_path(), best_options(threads))

    def infer(self, inputs: dict[str, Any]) -> Any:
        return self.session.run(None, inputs)


class OpenVino(Peer):
    """In bf16 where the CPU has instructions for that type, and otherwise in f32."""

    def __init__(self, voice: Path, threads: int) -> None:
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # sends no usage data
        import openvino

        super().__init__(voice)
        core = openvino.Core()
        has_bf16 = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self.types = "bf16" if has_bf16 else "f32"
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": self.types,
            "ENABLE_HYPER_THREADING": True,  # or a virtual machine's two cores may count as one
            "ENABLE_CPU_PINNING": False,  # or the other engines would inherit one core
        }
        graph = core.read_model(model_path())
        for node in graph.get_ops():
            # The file turns this shape's -1 into 1, in a step that OpenVINO optimises away.
            if node.get_friendly_name() == "/encoder/predictor/text_encoder/Concat":
                node.input(2).replace_source_output(openvino.opset13.constant([1]).output(0))
        self.model = core.compile_model(graph, "CPU", settings)

    def infer(self, inputs: dict[str, Any]) -> Any:
        return self.model(inputs)


PEERS: dict[str, Callable[[Path, int], Peer]] = {"onnxruntime": Onnx, "OpenVINO": OpenVino}

if __name__ == "__main__":  # PEER VOICE THREADS < PHONEMES: one peer alone, for its peak memory
    peer = PEERS[sys.argv[1]](Path(sys.argv[2]), int(sys.argv[3]))
    for _ in peer.run(sys.stdin.read().splitlines()):
        pass
