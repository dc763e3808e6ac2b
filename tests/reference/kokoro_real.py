"""Stores what onnxruntime gives for the published Kokoro, with the source's spectra injected.

Usage: python tests/reference/kokoro_real.py FOLDER_OF_VOICES

Without noise the source's angles are rounding errors wherever it is unvoiced, so no two programs
agree on them. Its signal is compared by itself.

The file's inverse STFT does not divide by the overlapped windows, which makes it 1.5 times as loud
as the maker's, with other first and last samples. So its spectra go through torch.istft().
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from fixtures import Array, Generator, column, write_stages
from huggingface_hub import hf_hub_download

DATA = Path(__file__).parents[1] / "data" / "kokoro"
REPO = "onnx-community/Kokoro-82M-v1.0-ONNX"
GENERATOR = "/decoder/decoder/generator/"
TAPS = {
    "durations": "/encoder/Clip",
    "pitch": "/encoder/F0_proj/Conv",
    "energy": "/encoder/N_proj/Conv",
    "signal": GENERATOR + "m_source/l_tanh/Tanh",
    "sizes": GENERATOR + "Exp",
    "angles": GENERATOR + "Sin",
}

# These stand in tests/kokoro/real.c too.
PHONEMES = "ðə fˈɛɹi lˈɛft ˈɜɹli."
VOICE_SEED, VOICE_SIZE, SOURCE_SEED, STEP = 41, 0.1, 43, 7


def open_with_source_input(path: str) -> onnxruntime.InferenceSession:
    model = onnx.load(path)
    graph = model.graph
    nodes = {node.name: node for node in graph.node}
    graph.output.extend(
        onnx.helper.make_empty_tensor_value_info(nodes[name].output[0]) for name in TAPS.values()
    )
    joined = nodes[GENERATOR + "Concat_3"]
    joined.CopyFrom(onnx.helper.make_node("Identity", ["source"], joined.output))
    graph.input.append(onnx.helper.make_tensor_value_info("source", onnx.TensorProto.FLOAT, None))
    return onnxruntime.InferenceSession(model.SerializeToString())


def main() -> None:
    tokenizer = json.loads(Path(hf_hub_download(REPO, "tokenizer.json")).read_text("utf-8"))
    ids = [0, *(tokenizer["model"]["vocab"][symbol] for symbol in PHONEMES), 0]
    path = hf_hub_download(REPO, "onnx/model.onnx")
    plain, session = onnxruntime.InferenceSession(path), open_with_source_input(path)
    voices: dict[str, Array] = {"drawn": Generator(VOICE_SEED).draw((510, 256), 0, VOICE_SIZE)}
    for name in ("af_heart", "bm_george"):
        voices[name] = np.fromfile(Path(sys.argv[1], name + ".bin"), np.float32).reshape(510, 256)

    for name, voice in voices.items():
        inputs = {
            "input_ids": np.array([ids], np.int64),
            "style": voice[len(PHONEMES) - 1][None],
            "speed": np.ones(1, np.float32),
        }
        spectra = plain.run(None, inputs)[0].size // 5 + 1
        source = Generator(SOURCE_SEED).draw((spectra, 22), 0, 1).T[None]
        loud, durations, pitch, energy, signal, *polar = session.run(
            None, inputs | {"source": source}
        )
        bins = torch.polar(*map(torch.from_numpy, polar))
        audio = torch.istft(bins, 20, 5, window=torch.hann_window(20)).numpy()
        assert np.allclose(1.5 * audio[0, 10:-10], loud[0, 10:-10], atol=1e-4 * abs(loud).max())
        stages = {
            "durations0": column(durations),
            "curves0": np.hstack([column(pitch), column(energy)]),
            "signal0": column(signal)[::STEP],
            "audio0": column(audio)[::STEP],
        }
        write_stages(DATA / f"{name}.stages", stages)


if __name__ == "__main__":
    main()
