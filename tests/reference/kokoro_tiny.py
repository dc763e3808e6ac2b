"""A tiny Kokoro through the maker's own classes, and phonemes through misaki's.

Usage: pip install --no-deps kokoro==0.9.4 misaki==0.9.4; python tests/reference/kokoro_tiny.py

Their other dependencies are for parts that are not used here. tests/kokoro/tiny.c lists the stages.
"""

import json
import math
import re
import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import checkpoints
import torch
from checkpoints import Checkpoint, Line
from fixtures import Array, Generator, column, write_stages
from huggingface_hub import hf_hub_download
from phonemizer.backend.espeak.wrapper import EspeakWrapper

DATA = Path(__file__).parents[1] / "data" / "kokoro"
REPO = "onnx-community/Kokoro-82M-v1.0-ONNX"
VOICE_SEED, NOISE_SEED, SOURCE_SEED, STEP = 41, 42, 43, 7
CASES = (("hˈI, ðɛɹ!", 1.0), ("ə", 0.6), ("ʃˈʊɹ", 4.0))
HIDDEN, DECODER, REMINDER, GENERATOR = 64, 24, 6, 16

TEXTS = {
    "en-us": [
        "The judge's boy chose a nicer house, now or never.",
        "A little button, a rotten bottle and a mountain of butter.",
        "Here we are, nearer to her early career!",
        '"Bach," she said; "is the loch (or the genre) more curious?"',
    ],
    "en-gb": [
        "Go home, dear; the old boat is nearly ours.",
        "A little water there, for the media?",
    ],
    "es": ["¿Hay mucho aire en el auto? El niño dice «hoy»."],
    "fr-fr": ["Bonjour, le match est-il à Djibouti?"],
    "hi": ["नमस्ते, आज मौसम अच्छा है"],
    "it": ["Grazie, la pizza di zia Giulia è la stessa."],
    "pt-br": ["Bom dia, a noite não vai ser outra."],
}


def import_makers() -> tuple[Any, Any]:
    """With the system's espeak-ng, and without the dictionaries."""
    for absent in ("espeakng_loader", "misaki.en"):
        sys.modules[absent] = mock.MagicMock()
    with (
        mock.patch.object(EspeakWrapper, "set_library"),
        mock.patch.object(EspeakWrapper, "set_data_path", create=True),
    ):
        import kokoro
        from misaki import espeak
    return kokoro, espeak


def tiny_model(kokoro: Any, vocabulary: dict[str, int]) -> Any:
    """The decoder's widths are written in its constructor, so its blocks are made again."""
    config = {
        "vocab": vocabulary,
        "n_token": 178,
        "hidden_dim": HIDDEN,
        "style_dim": 128,
        "n_layer": 3,
        "max_dur": 6,
        "dropout": 0,
        "text_encoder_kernel_size": 5,
        "n_mels": 80,
        "plbert": {
            "embedding_size": 8,
            "hidden_size": 128,
            "num_attention_heads": 2,
            "intermediate_size": 24,
            "num_hidden_layers": 12,
        },
        "istftnet": {
            "upsample_kernel_sizes": [20, 12],
            "upsample_rates": [10, 6],
            "gen_istft_hop_size": 5,
            "gen_istft_n_fft": 20,
            "resblock_dilation_sizes": [[1, 3, 5]] * 3,
            "resblock_kernel_sizes": [3, 7, 11],
            "upsample_initial_channel": GENERATOR,
        },
    }
    with tempfile.NamedTemporaryFile() as empty:
        torch.save({}, empty.name)
        model = kokoro.KModel("hexgrad/Kokoro-82M", config, empty.name)
    block, joined = kokoro.istftnet.AdainResBlk1d, DECODER + REMINDER + 2
    model.decoder.encode = block(HIDDEN + 2, DECODER, 128)
    model.decoder.asr_res[0] = torch.nn.utils.weight_norm(torch.nn.Conv1d(HIDDEN, REMINDER, 1))
    for i in range(3):
        model.decoder.decode[i] = block(joined, DECODER, 128)
    model.decoder.decode[3] = block(joined, GENERATOR, 128, upsample=True)
    return model.eval()


def line_for(name: str, values: torch.Tensor) -> Line:
    """The pitch is voiced, unvoiced and negative by turns."""
    gain = next((g for part, g in (("F0_proj", 150), ("duration", 8)) if part in name), 1)
    if name.endswith("F0_proj.bias"):
        offset, scale = 80.0, 0.0
    elif name.endswith("F0_conv.weight_g"):
        offset, scale = 0.01, 0.0
    elif "bias" in name or name.endswith("beta"):
        offset, scale = 0.0, 0.2
    elif values.dim() == 1 or "alpha" in name or name.endswith("weight_g"):
        offset, scale = 1.0, 0.5
    else:
        offset, scale = 0.0, float(f"{gain * math.sqrt(3 / values[0].numel()):.2g}")
    return ["tensor", name, offset, scale, *values.shape]


def is_kept(name: str) -> bool:
    """The generator's norms have no gains of their own, like all in the published file."""
    return "pooler" not in name and not ("generator" in name and ".norm." in name)


def drawn(seed: int, shape: tuple[int, ...], scale: float = 1) -> torch.Tensor:
    return torch.from_numpy(Generator(seed).draw(shape, 0, scale)).double()


def stages_of(kokoro: Any, model: Any, phonemes: str, speed: float) -> dict[str, Array]:
    """The harmonics share one noise, in the proportions in which they are merged."""
    generator, seen = model.decoder.generator, {}
    merge = generator.m_source.l_linear.weight[0]
    transform = generator.stft.transform

    def noise_like(like: torch.Tensor) -> torch.Tensor:
        return drawn(NOISE_SEED, (1, like.shape[1], 1)) * merge / merge.norm()

    def inject(signal: torch.Tensor) -> tuple[torch.Tensor, ...]:
        seen["signal"], seen["source"] = signal, torch.cat(transform(signal), 1)[0].T
        return tuple(drawn(SOURCE_SEED, (len(seen["source"]), 22)).T[None].chunk(2, 1))

    def keep_curves(_module: Any, inputs: tuple[torch.Tensor, ...]) -> None:
        seen["curves"] = torch.cat(inputs[1:3]).T

    with (
        model.decoder.register_forward_pre_hook(keep_curves),
        mock.patch.object(generator.stft, "transform", inject),
        mock.patch("torch.randn_like", noise_like),
    ):
        out = kokoro.KPipeline.infer(model, phonemes, drawn(VOICE_SEED, (510, 1, 256), 0.5), speed)
    return {
        "durations": column(out.pred_dur),
        "curves": seen["curves"].numpy(),
        "signal": column(seen["signal"])[::STEP],
        "source": seen["source"].numpy()[1 :: STEP * STEP],
        "audio": column(out.audio)[::STEP],
    }


def english(fallback: Any, text: str) -> str:
    """With what utter takes from misaki's dictionaries: three rules, words apart, and "ɐ"."""
    [ipa] = fallback.backend.phonemize([re.sub(r"(?<=[a-z] )(?=[a-z])", "\u2060", text)])
    ipa = re.sub(r"(?<!\S)ɐ(?=[nm]? )", "@", ipa)
    if fallback.british:
        ipa = ipa.replace("e^ə", "ɛː").replace("i^ə", "ɪə")
    with mock.patch.object(fallback.backend, "phonemize", return_value=[ipa]):
        symbols: str = fallback(mock.Mock(text=text))[0].replace("@", "ɐ")
    return symbols if fallback.british else symbols.replace("ɹɹ", "ɹ")


def phoneme_lines(espeak: Any) -> str:
    lines = ""
    for language, (voice, texts) in enumerate(TEXTS.items()):
        for text in texts:
            if language < 2:
                symbols = english(espeak.EspeakFallback(british=language == 1), text)
            else:
                symbols, _ = espeak.EspeakG2P(voice)(text)
            lines += f"{language}\t{text}\t{symbols}\n"
    return lines


def main() -> None:
    torch.set_grad_enabled(False)
    torch.set_default_dtype(torch.float64)  # The source's phase grows too large for f32.
    kokoro, espeak = import_makers()
    tokenizer = json.loads(Path(hf_hub_download(REPO, "tokenizer.json")).read_text("utf-8"))
    vocabulary = {symbol: i for symbol, i in tokenizer["model"]["vocab"].items() if i}
    model = tiny_model(kokoro, vocabulary)
    model.decoder.generator.stft.window = torch.hann_window(20)
    lines = [["seed", 1], *(line_for(*x) for x in model.state_dict().items() if is_kept(x[0]))]
    tensors = {name: torch.from_numpy(x) for name, x in checkpoints.tensors_of(lines).items()}
    model.load_state_dict(tensors, strict=False)

    stages = {
        "points": column([ord(symbol) for symbol in vocabulary]),
        "ids": column(list(vocabulary.values())),
    }
    for number, case in enumerate(CASES):
        stages |= {f"{key}{number}": x for key, x in stages_of(kokoro, model, *case).items()}
    pitch = stages["curves0"][:, 0]
    assert (pitch < 0).any() and (pitch > 10).any()
    checkpoints.save(Checkpoint("tiny", None, {}, {}), lines, DATA)
    write_stages(DATA / "tiny.stages", stages)
    (DATA / "phonemes.tsv").write_text(phoneme_lines(espeak), "utf-8")


if __name__ == "__main__":
    main()
