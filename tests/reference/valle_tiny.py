"""Writes the tiny VALL-Es' manifests, and what transformers and phonemizer make of them.

The other stages in tests/data/valle come from the maker's own classes, loaded with these manifests.
Its repository is AGPL, so nothing here runs it. tests/valle/tiny_valle.h gives each stage's inputs.
"""

import json
import math
from pathlib import Path
from typing import Any

import torch
from checkpoints import Line, tensors_of
from fixtures import Array, Generator, column, write_stages
from phonemizer.backend import EspeakBackend
from transformers import LlamaConfig, LlamaModel

DATA = Path(__file__).resolve().parents[1] / "data" / "valle"

REFERENCE = {
    "split_classifiers": True,
    "audio_embedding_sums": True,
    "unified_position_ids": False,
    "noncausal_masks": True,
    "classifiers_bias": False,
}
CONFIGS: dict[str, dict[str, Any]] = {
    "tiny": {
        "size": {"dim": 128, "heads": 2, "layers": 2},
        "capabilities": ["ar", "nar", "len"],
        "langs": 6,
        "tasks": 9,
        "experimental": REFERENCE,
    },
    "old": {
        "size": {"dim": 8, "heads": 2, "layers": 2},
        "capabilities": ["ar", "nar"],
        "langs": 2,
        "tasks": 8,
        "experimental": {"split_classifiers": True},
    },
}
SEEDS = {"tiny": 71, "old": 72}

VOICES = {"en": "en-us", "ja": "ja", "de": "de", "fr": "fr-fr", "zh": "cmn-latn-pinyin", "ko": "ko"}
TONES = str.maketrans("12345", "ˇˉˊˋ_")
SENTENCES = [
    ("en", "Hello world."),
    ("en", "Once again, excellent work."),
    ("en", '"Well," she said (twice) — "is it so?!" Perhaps… not; who knows: nobody'),
    ("en", "It's a well-known fact that 42 cats don't read."),
    ("en", "...and then , later ?"),
    ("en", "It costs 1,000 yen, or 6.75 euros. Count 1, 2,x.3."),
    ("en", 'It was a "miracle" of the (only) hour, an “honest” one.'),
    ("en", 'A "B" [the] {end} "" to "it" (now, a "word") and a(n) apple'),
    ("en", 'Put it in "the" box, or give a " " sign'),
    ("fr", "Les « amis » sont (très) aimables."),
    ("de", "Es sind 3,5 von 10.000."),
    ("de", "Guten Morgen, wie geht es Ihnen?"),
    ("fr", "« Bonjour », dit-elle ; où êtes-vous ?"),
    ("ja", "こんにちは、げんきですか。"),
    ("zh", "你好,世界!"),
    ("ko", "안녕하세요, 세계."),
]


def shapes(config: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    width, has_length = config["size"]["dim"], "len" in config["capabilities"]
    rows = {"text_emb": 256, "rvq_l_emb": 8, "len_emb": 11, "tones_emb": 1}
    rows |= {"langs_emb": config["langs"], "tasks_emb": config["tasks"]}
    rows |= {f"proms_emb.embeddings.{k}": 1024 for k in range(8)}
    rows |= {f"resps_emb.embeddings.{k}": 1024 + (k in (0, 8)) for k in range(9)}
    heads = [1025, *[1024] * 8, 256, *[11] * has_length]
    rows |= {f"classifiers.proj.{k}": count for k, count in enumerate(heads)}
    result: dict[str, tuple[int, ...]] = {f"{key}.weight": (n, width) for key, n in rows.items()}
    if config["experimental"].get("classifiers_bias", True):
        result |= {f"classifiers.proj.{k}.bias": (count,) for k, count in enumerate(heads)}
    body = llama(config).state_dict()
    result |= {f"model.{key}": tuple(w.shape) for key, w in body.items() if "embed" not in key}
    return result | {"sep": (width,)}


def manifest(model: str) -> list[Line]:
    lines: list[Line] = [["seed", SEEDS[model]]]
    for name, shape in sorted(shapes(CONFIGS[model]).items()):
        if "norm" in name:
            spread = (1.0, 0.5)
        elif "_emb" in name or len(shape) == 1:
            spread = (0.0, 0.5)
        else:
            gain = 3 if "classifiers" in name else 1.5
            spread = (0.0, float(f"{gain * math.sqrt(3 / shape[1]):.2g}"))
        lines.append(["tensor", name, *spread, *shape])
    return lines


def llama(config: dict[str, Any]) -> Any:
    size = config["size"]
    settings = {
        "vocab_size": 4,
        "hidden_size": size["dim"],
        "intermediate_size": 4 * size["dim"],
        "num_hidden_layers": size["layers"],
        "num_attention_heads": size["heads"],
        "hidden_act": "gelu",
        "rms_norm_eps": 1e-6,
    }
    return LlamaModel(LlamaConfig.from_dict(settings, attn_implementation="eager")).eval()


def llama_stages(config: dict[str, Any], tensors: dict[str, Any]) -> dict[str, Array]:
    """With no mask, transformers would take restarting positions for packed sequences."""
    model = llama(config)
    body = {k[6:]: torch.as_tensor(w) for k, w in tensors.items() if k.startswith("model.")}
    body.pop("embed_tokens.weight", None)
    assert model.load_state_dict(body, strict=False).missing_keys == ["embed_tokens.weight"]
    x = torch.from_numpy(Generator(11).draw((1, 150, config["size"]["dim"]), 0, 1))
    positions = torch.cat([torch.arange(count) for count in (21, 2, 2, 55, 70)])
    masks = {"causal": torch.full((150, 150), -math.inf).triu(1), "full": torch.zeros(150, 150)}
    stages = {"positions": column(positions)}
    for name, mask in masks.items():
        result = model(
            inputs_embeds=x, position_ids=positions[None], attention_mask=mask[None, None]
        )
        stages[name] = result.last_hidden_state[0, 9::10].detach().numpy()
    return stages


def phoneme_lines() -> str:
    lines = []
    for language, text in SENTENCES:
        backend = EspeakBackend(
            VOICES[language],
            preserve_punctuation=True,
            with_stress=True,
            language_switch="remove-flags",
        )
        ipa = backend.phonemize([text], strip=True)[0]
        lines.append(f"{language}\t{text}\t{ipa.translate(TONES) if language == 'zh' else ipa}\n")
    return "".join(lines)


def main() -> None:
    for model, config in CONFIGS.items():
        text = "".join(" ".join(map(str, line)) + "\n" for line in manifest(model))
        (DATA / f"{model}.manifest").write_text(text, "utf-8")
        settings = {"version": 5, "arch_type": "llama", **config}
        (DATA / f"{model}.config.json").write_text(json.dumps(settings) + "\n", "utf-8")
    write_stages(DATA / "llama.stages", llama_stages(CONFIGS["tiny"], tensors_of(manifest("tiny"))))
    (DATA / "phonemes.tsv").write_text(phoneme_lines(), "utf-8")


if __name__ == "__main__":
    main()
