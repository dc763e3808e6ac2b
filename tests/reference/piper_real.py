"""Stores what onnxruntime gives for three published Piper voices, with and without noise.

The two random nodes of each file become inputs, fed from the generator that the C tests share.
"""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from fixtures import Array, Generator, write_stages
from huggingface_hub import hf_hub_download
from piper.phoneme_ids import phonemes_to_ids

DATA = Path(__file__).resolve().parent.parent / "data" / "piper"
VOICES = {
    "ljspeech": "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    "john": "en/en_US/john/medium/en_US-john-medium.onnx",
    "cori": "en/en_GB/cori/high/en_GB-cori-high.onnx",
}

# These stand in tests/piper/real.c too.
PHONEMES = "ðə fˈɛɹi lˈɛft ˈɜːlɪ, dˈɪdənt ɪt?"
NOISE_SEEDS = (11, 12)  # durations, prior
NOISE_SIZES = (3.0, 1.75)  # The noise is uniform.
SAMPLE_STEP = 7  # Prime to the frame, so that every phase of the upsampling is kept.


def open_with_noise_inputs(path: str) -> onnxruntime.InferenceSession:
    model = onnx.load(path)
    graph = model.graph
    random_nodes = [node for node in graph.node if node.op_type == "RandomNormalLike"]
    for node, name in zip(random_nodes, ("duration_noise", "prior_noise"), strict=True):
        node.CopyFrom(onnx.helper.make_node("Identity", [name], node.output))
        graph.input.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None))
    ceil = next(node for node in graph.node if node.op_type == "Ceil")
    graph.output.append(onnx.helper.make_empty_tensor_value_info(ceil.output[0]))
    return onnxruntime.InferenceSession(model.SerializeToString())


def noise(stage: int, rows: int, channels: int) -> Array:
    return Generator(NOISE_SEEDS[stage]).draw((rows, channels), 0, NOISE_SIZES[stage]).T[None]


def run(session: onnxruntime.InferenceSession, ids: list[int], scales: Array) -> dict[str, Array]:
    inputs = {
        "input": np.array([ids], np.int64),
        "input_lengths": np.array([len(ids)], np.int64),
        "scales": scales,
        "duration_noise": noise(0, len(ids), 2),
        "prior_noise": noise(1, 1, 192),  # One frame broadcasts, and this run counts the frames.
    }
    _, durations = session.run(None, inputs)
    audio, _ = session.run(None, inputs | {"prior_noise": noise(1, int(durations.sum()), 192)})
    return {
        "ids": np.array(ids, np.float32)[:, None],
        "scales": scales[None],
        "durations": durations.reshape(-1, 1),
        "length": np.array([[audio.size]], np.float32),
        "some_audio": audio.reshape(-1, 1)[::SAMPLE_STEP],
    }


def main() -> None:
    for voice, file in VOICES.items():
        config = Path(hf_hub_download("rhasspy/piper-voices", file + ".json"))
        id_map = json.loads(config.read_text(encoding="utf-8"))["phoneme_id_map"]
        ids = phonemes_to_ids(list(PHONEMES), id_map)
        session = open_with_noise_inputs(hf_hub_download("rhasspy/piper-voices", file))
        for name, scales in (("quiet", (0, 1, 0)), ("noisy", (0.667, 0.9, 0.8))):
            stages = run(session, ids, np.array(scales, np.float32))
            write_stages(DATA / f"{voice}.{name}.stages", stages)


if __name__ == "__main__":
    main()
