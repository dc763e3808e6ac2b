"""Makes tests/data/piper from tiny voices, built and run with Piper's own classes.

    pip install -r tests/reference/requirements.txt
    python tests/reference/piper_tiny.py [--exports FOLDER]

Each voice gets NAME.onnx.json, the stages of two runs (see tests/support/reference.h), and
NAME.manifest, from which tests/support/tiny_voice.c writes the weights again. Its lines are:

    seed   SEED
    tensor NAME OFFSET SCALE DIM...
    Conv   LAYER WEIGHT STRIDE DILATION SCALE BIAS_SCALE DIM...     or ConvTranspose
    node   OP NAME OUTPUT INPUT...

Tensors are drawn from one generator in the order of the lines. A Conv line stands for a weight,
LAYER.bias and their node; WEIGHT is the exporter's name for LAYER.weight, or "-" if it kept that.
"""

import argparse
import io
import json
import math
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import onnx
import onnxruntime
import torch
from fixtures import Array, Generator, write_stages
from onnx import numpy_helper

# Piper decorates one function with torch.jit.script, which torch no longer has. It runs as written.
with mock.patch.object(torch.jit, "script", lambda function: function, create=True):
    from piper.train.vits import modules
    from piper.train.vits.models import SynthesizerTrn

DATA = Path(__file__).resolve().parent.parent / "data" / "piper"
SYMBOLS = "_^$ !'(),-.:;?abcdefghijklmnopqrstuvwxyzæðŋɐɑɒɔəɚɛɜɡɪɬɹɾʃʊʌʒʔʲˈˌːθᵻ\u0303\u0327\u0329"
TRAINING_ONLY = ("enc_q.", "dp.post_", "dp.flows.1.")
LOGS = "dp.flows.0.logs"

QUIET = (0.0, 1.0, 0.0)  # noise_scale, length_scale, noise_w
NOISY = (0.667, 0.4, 0.8)
DURATION_NOISE = 7.5  # times noise_w, this passes the splines' ends at 5
PRIOR_NOISE = 2.0

MEDIUM_DECODER = {
    "resblock": "2",
    "resblock_kernel_sizes": (3, 5, 7),
    "resblock_dilation_sizes": ((1, 2), (2, 6), (3, 12)),
    "upsample_rates": (8, 8, 4),
    "upsample_kernel_sizes": (16, 16, 8),
}
HIGH_DECODER = {
    "resblock": "1",
    "resblock_kernel_sizes": (3, 7, 11),
    "resblock_dilation_sizes": ((1, 3, 5),) * 3,
    "upsample_rates": (8, 8, 2, 2),
    "upsample_kernel_sizes": (16, 16, 4, 4),
}


@dataclass(frozen=True)
class Voice:
    name: str
    phonemes: str
    decoder: dict[str, Any]
    widths: tuple[int, int, int, int]  # encoder, its feed-forward, latent, decoder
    quality: str
    sample_rate: int = 22050
    speakers: tuple[str, ...] = ()
    speaker: int = 0
    old_export: bool = False  # numbered nodes, exp(-logs) folded, decoder weights nameless too

    @property
    def ids(self) -> list[int]:
        text = "^_" + "".join(symbol + "_" for symbol in self.phonemes) + "$"
        return [SYMBOLS.index(symbol) for symbol in text]


VOICES = (
    Voice("medium", "tˈɛst", MEDIUM_DECODER, (20, 28, 12, 40), "medium"),
    Voice("high", "hˈaɪ", HIGH_DECODER, (16, 24, 10, 48), "high"),
    Voice(
        "speakers",
        "ɡˈoʊ!",
        MEDIUM_DECODER,
        (18, 22, 14, 72),
        "low",
        sample_rate=16000,
        speakers=("ash", "birch", "cedar"),
        speaker=2,
        old_export=True,
    ),
)


@dataclass(frozen=True)
class Draw:
    """One parameter as the ONNX file holds it."""

    offset: float
    scale: float
    values: Array


@dataclass(frozen=True)
class Run:
    stages: dict[str, Array]
    spline_bins: set[int]  # -1 and 10 are beyond the ends


def build(voice: Voice) -> Any:
    hidden, feed_forward, latent, decoder = voice.widths
    return SynthesizerTrn(
        n_vocab=len(SYMBOLS),
        spec_channels=4,
        segment_size=4,
        inter_channels=latent,
        hidden_channels=hidden,
        filter_channels=feed_forward,
        n_heads=2,
        n_layers=6,
        kernel_size=3,
        p_dropout=0.1,
        upsample_initial_channel=decoder,
        n_speakers=max(1, len(voice.speakers)),
        gin_channels=6 if voice.speakers else 0,
        **voice.decoder,
    ).eval()


def without_weight_norm(model: Any) -> Any:
    for layer in model.modules():
        if hasattr(layer, "weight_g"):
            torch.nn.utils.remove_weight_norm(layer)
    return model


def spread(voice: Voice, name: str, shape: tuple[int, ...]) -> tuple[float, float]:
    """The offset and scale that keep signals near 1 and durations near two frames."""
    if name == LOGS:  # stored as exp(-logs) or as -logs
        return (0.45, 0.05) if voice.old_export else (-0.8, 0.1)
    by_ending = {
        "flows.0.m": (-0.7, 0.3),
        "gamma": (1.0, 0.3),
        "beta": (0.0, 0.2),
        "bias": (0.0, 0.1),
        "emb_rel_k": (0.0, 1.0),
        "emb_rel_v": (0.0, 1.0),
        "emb_g.weight": (0.0, 1.0),
    }
    for ending, choice in by_ending.items():
        if name.endswith(ending):
            return choice

    # A transposed convolution is [in, out, k], and two of its taps reach each output.
    inputs = 2 * shape[0] if ".ups." in name else math.prod(shape[1:])
    gains = {"conv_o": 0.5, "enc_p.proj": 0.6, "resblocks": 0.7, "conv_post": 0.3, "cond": 0.5}
    gain = next((gain for part, gain in gains.items() if part in name), 1.0)
    return 0.0, float(f"{gain * math.sqrt(3 / inputs):.2g}")


def draw_parameters(voice: Voice, model: Any, seed: int) -> dict[str, Draw]:
    """In a fixed order, with a layer's weight just before its bias."""
    generator = Generator(seed)
    shapes = {name: tuple(value.shape) for name, value in model.named_parameters()}
    draws = {}
    for name in sorted(shapes, key=lambda name: name.replace(".bias", ".weight~")):
        if not name.startswith(TRAINING_ONLY):
            offset, scale = spread(voice, name, shapes[name])
            draws[name] = Draw(offset, scale, generator.draw(shapes[name], offset, scale))
    return draws


def load(voice: Voice, model: Any, draws: dict[str, Draw]) -> None:
    parameters = dict(model.named_parameters())
    for name, draw in draws.items():
        values = torch.from_numpy(draw.values)
        if name == LOGS:
            values = -values.log() if voice.old_export else -values
        if name in parameters:
            parameters[name].copy_(values)
        else:
            parameters[name + "_v"].copy_(values)
            parameters[name + "_g"].copy_(values.square().sum((1, 2), keepdim=True).sqrt())


def by_time(tensor: Any) -> Array:
    """[1, channel, time] to [time, channel]."""
    return np.array(tensor[0].T.numpy(), dtype=np.float32)


def bins_reached(spline: mock.Mock) -> set[int]:
    """By the first and last spline, the two that act on the row that becomes logw."""
    bins = set()
    for call in spline.call_args_list[::2]:
        inputs, _, heights, _ = call.args
        knots = (0.01 + 9.9 * heights.softmax(-1)).cumsum(-1) - 5
        index = (inputs[..., None] >= knots).sum(-1) - (inputs < -5).long()
        bins |= set(index.flatten().tolist())
    return bins


def run(voice: Voice, model: Any, scales: tuple[float, float, float], seed: int) -> Run:
    stages = {
        "ids": np.array([voice.ids], np.float32).T,
        "scales": np.array([scales], np.float32),
        "speaker": np.array([[voice.speaker]], np.float32),
    }
    generator = Generator(seed)

    def noise(name: str, scale: float, shape: tuple[int, ...]) -> Any:
        values = generator.draw((shape[2], shape[1]), 0, scale)
        if scales != QUIET:
            stages[name] = values
        return torch.from_numpy(values).T[None]

    def keep_encoder(_module: Any, _inputs: Any, outputs: Any) -> None:
        stages.update(zip(("x", "m", "logs"), map(by_time, outputs[:3]), strict=True))

    spline_name = "piecewise_rational_quadratic_transform"
    with (
        model.enc_p.register_forward_hook(keep_encoder),
        model.dp.register_forward_hook(lambda _m, _i, logw: stages.update(logw=by_time(logw))),
        mock.patch("torch.randn", lambda *shape: noise("duration_noise", DURATION_NOISE, shape)),
        mock.patch("torch.randn_like", lambda like: noise("prior_noise", PRIOR_NOISE, like.shape)),
        mock.patch.object(modules, spline_name, wraps=getattr(modules, spline_name)) as spline,
    ):
        audio, path, _, (z, z_prior, _, _) = model.infer(
            torch.tensor([voice.ids]),
            torch.tensor([len(voice.ids)]),
            torch.tensor([voice.speaker]),
            *scales,
        )
    stages.update(
        durations=by_time(path.sum(2)), z_prior=by_time(z_prior), z=by_time(z), audio=by_time(audio)
    )
    return Run(stages, bins_reached(spline))


def is_telling(result: Run) -> bool:
    """Durations vary, stay short in all and are far from ties; the audio is alive, not clipped."""
    frames, audio = result.stages["durations"], result.stages["audio"]
    exact = np.exp(result.stages["logw"]) * result.stages["scales"][0, 1]
    return bool(
        frames.min() == 1
        and 4 <= frames.max() <= 7
        and frames.sum() <= 2 * len(frames)
        and np.abs(exact - exact.round()).min() > 0.01
        and audio.std() > 0.08
        and np.abs(audio).max() < 0.95
    )


def choose_weights(voice: Voice, model: Any) -> tuple[int, dict[str, Draw], Run]:
    for seed in range(1, 1000):
        draws = draw_parameters(voice, model, seed)
        load(voice, model, draws)
        result = run(voice, model, QUIET, 0)
        if is_telling(result):
            return seed, draws, result
    raise RuntimeError(f"no seed gives {voice.name} a telling quiet run")


def choose_noise(voice: Voice, model: Any) -> Run:
    for seed in range(1000, 3000):
        result = run(voice, model, NOISY, seed)
        if is_telling(result) and result.spline_bins >= {-1, 0, 9, 10}:
            return result
    raise RuntimeError(f"no seed gives {voice.name} a telling noisy run")


def export(voice: Voice, draws: dict[str, Draw]) -> Any:
    """With the arguments that piper.train.export_onnx uses, so that the same names are lost."""
    model = build(voice)
    if not voice.old_export:
        model.dec.remove_weight_norm()
    load(voice, model, draws)

    def forward(ids: Any, lengths: Any, scales: Any, speaker: Any = None) -> Any:
        return model.infer(ids, lengths, speaker, scales[0], scales[1], scales[2])[0].unsqueeze(1)

    model.forward = forward
    speaker = torch.tensor([0]) if voice.speakers else None
    file: Any = io.BytesIO()
    torch.onnx.export(
        model,
        (torch.arange(50)[None], torch.tensor([50]), torch.tensor(NOISY), speaker),
        file,
        dynamo=False,
        opset_version=15,
        input_names=["input", "input_lengths", "scales", "sid"],
        output_names=["output"],
        dynamic_axes={
            "input": {0: "batch_size", 1: "phonemes"},
            "input_lengths": {0: "batch_size"},
            "output": {0: "batch_size", 2: "time"},
        },
    )
    return onnx.load_from_string(file.getvalue())


def match_initializers(graph: Any, draws: dict[str, Draw]) -> dict[str, str]:
    """Each parameter's name in the file, found by its values and so by none of the reader's rules.

    The exporter's weight norm is off by a rounding, so the drawn values are put back.
    """
    names = {}
    for tensor in graph.initializer:
        stored = numpy_helper.to_array(tensor)
        (name,) = (
            name
            for name, draw in draws.items()
            if draw.values.shape == stored.shape and np.allclose(draw.values, stored, 1e-6, 0)
        )
        tensor.raw_data = draws[name].values.tobytes()
        names[name] = tensor.name
    assert names.keys() == draws.keys(), draws.keys() - names.keys()
    return names


def consumer(graph: Any, op: str, name: str) -> Any:
    (node,) = (node for node in graph.node if node.op_type == op and name in node.input)
    return node


def make_old(graph: Any) -> None:
    """Folds the Exp of -logs, and numbers nodes and their outputs as torch 1.11 did."""
    (exp,) = (node for node in graph.node if node.name == "/dp/flows.0/Exp")
    (tensor,) = (tensor for tensor in graph.initializer if tensor.name == exp.input[0])
    tensor.CopyFrom(numpy_helper.from_array(np.exp(numpy_helper.to_array(tensor)), "onnx::Mul_0"))
    renamed = {exp.output[0]: tensor.name, "output": "output"}
    graph.node.remove(exp)
    for index, node in enumerate(graph.node):
        node.name = f"{node.op_type}_{index}"
        node.input[:] = [renamed.get(name, name) for name in node.input]
        node.output[:] = [renamed.setdefault(name, str(len(renamed))) for name in node.output]


def check_export(voice: Voice, model: Any, quiet: Run) -> None:
    inputs = {
        "input": np.array([voice.ids]),
        "input_lengths": np.array([len(voice.ids)]),
        "scales": np.array(QUIET, np.float32),
    }
    if voice.speakers:
        inputs["sid"] = np.array([voice.speaker])
    (audio,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
    np.testing.assert_allclose(audio.reshape(-1, 1), quiet.stages["audio"], rtol=0, atol=1e-5)


def tensor_lines(graph: Any, draws: dict[str, Draw], names: dict[str, str]) -> list[list[Any]]:
    convolutions = {
        node.input[1]: node
        for node in graph.node
        if node.op_type in ("Conv", "ConvTranspose") and len(node.input) == 3
    }
    biases = {node.input[2] for node in convolutions.values()}
    lines: list[list[Any]] = []
    for name, draw in draws.items():
        if node := convolutions.get(names[name]):
            layer = name.removesuffix(".weight")
            assert node.input[2] == layer + ".bias"
            attributes = {attribute.name: attribute.ints for attribute in node.attribute}
            steps = [*attributes["strides"], *attributes["dilations"]]
            scales = [draw.scale, draws[node.input[2]].scale]
            weight = "-" if names[name] == name else names[name]
            lines.append([node.op_type, layer, weight, *steps, *scales, *draw.values.shape])
        elif name not in biases:
            lines.append(["tensor", names[name], draw.offset, draw.scale, *draw.values.shape])
    return lines


def node_lines(voice: Voice, graph: Any, names: dict[str, str]) -> list[list[Any]]:
    """The nodes that lead to nameless tensors, and the one convolution with no bias."""
    sub = consumer(graph, "Sub", "dp.flows.0.m")
    nodes = [consumer(graph, "Gather", "input"), sub, consumer(graph, "Mul", sub.output[0])]
    if not voice.old_export:
        nodes.append(consumer(graph, "Exp", names[LOGS]))
    nodes.append(consumer(graph, "Conv", names["dec.conv_post.weight"]))
    return [["node", node.op_type, node.name, node.output[0], *node.input] for node in nodes]


def config(voice: Voice) -> str:
    fields = {
        "audio": {"sample_rate": voice.sample_rate, "quality": voice.quality},
        "espeak": {"voice": "en-us"},
        "inference": {"noise_scale": 0.667, "length_scale": 1, "noise_w": 0.8},
        "phoneme_type": "espeak",
        "phoneme_map": {},
        "phoneme_id_map": {symbol: [index] for index, symbol in enumerate(SYMBOLS)},
        "num_symbols": len(SYMBOLS),
        "num_speakers": max(1, len(voice.speakers)),
        "speaker_id_map": {name: index for index, name in enumerate(voice.speakers)},
    }
    lines = (f'  "{key}": {json.dumps(value, ensure_ascii=False)}' for key, value in fields.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def make(voice: Voice, exports: Path | None) -> None:
    model = without_weight_norm(build(voice))
    seed, draws, quiet = choose_weights(voice, model)
    noisy = choose_noise(voice, model)

    exported = export(voice, draws)
    if voice.old_export:
        make_old(exported.graph)
    names = match_initializers(exported.graph, draws)
    check_export(voice, exported, quiet)
    if exports:
        onnx.save(exported, exports / f"{voice.name}.onnx")

    lines = tensor_lines(exported.graph, draws, names) + node_lines(voice, exported.graph, names)
    manifest = "".join(" ".join(map(str, line)) + "\n" for line in [["seed", seed], *lines])
    (DATA / f"{voice.name}.manifest").write_text(manifest, "utf-8")
    (DATA / f"{voice.name}.onnx.json").write_text(config(voice), "utf-8")
    for name, result in {"quiet": quiet, "noisy": noisy}.items():
        write_stages(DATA / f"{voice.name}.{name}.stages", result.stages)
        print(voice.name, name, "durations:", result.stages["durations"].ravel().astype(int))


def main() -> None:
    parser = argparse.ArgumentParser(description="Make the Piper fixtures.")
    parser.add_argument("--exports", type=Path, help="a folder in which to keep the ONNX files")
    exports = parser.parse_args().exports
    warnings.simplefilter("ignore")  # The tracer warns about each of the model's assertions.
    torch.set_num_threads(1)
    with torch.no_grad():
        for voice in VOICES:
            make(voice, exports)


if __name__ == "__main__":
    main()
