"""Makes tests/data/whisper with transformers' own classes: two tiny models, their tokenizer, and
what the published whisper-tiny and whisper-base hear in f32. tests/whisper describes the stages.

The published models listen to Piper and to espeak-ng, so this needs build/utter and that program.
The argument "tiny" or "real" makes one half.
"""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

import checkpoints
import numpy as np
import torch
from checkpoints import Checkpoint, saved_config
from fixtures import Array, Generator, column, write_stages
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import (
    GenerationConfig,
    WhisperConfig,
    WhisperFeatureExtractor,
    WhisperForConditionalGeneration,
)
from transformers.models.whisper.generation_whisper import _dynamic_time_warping, _median_filter

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "tests/data/whisper"
RATE, HOP = 16000, 160

# ---- For both halves ----


def features(model: Any, sound: Array) -> Any:
    """[1][bands][frames] of the sound and a window of silence after it."""
    silence = np.zeros(2 * HOP * model.config.max_source_positions, np.float32)
    extractor: Any = WhisperFeatureExtractor(model.config.num_mel_bins)
    padded = np.concatenate([sound, silence])
    made = extractor(
        padded, sampling_rate=RATE, truncation=False, padding="longest", return_tensors="pt"
    )
    return made.input_features


def first_window(model: Any, mel: Any) -> Any:
    return mel[..., : 2 * model.config.max_source_positions]


def has_written_enough(model: Any, ids: Any, _scores: Any, **_more: Any) -> Any:
    """The maker gives a window half of the positions, and transformers more with each window."""
    rules, row = model.generation_config, ids[0].tolist()
    prompt = row.index(rules.decoder_start_token_id) + (3 if rules.is_multilingual else 1)
    return torch.tensor([len(row) - prompt >= model.config.max_target_positions // 2])


def greedy_segments(model: Any, sound: Array, **options: Any) -> list[list[int]]:
    """The tokens of each segment that starts within the sound."""
    mel = features(model, sound)
    if model.generation_config.is_multilingual:
        options.setdefault("task", "transcribe")
    result = model.generate(
        mel,
        attention_mask=torch.ones(1, mel.shape[-1]),
        return_timestamps=True,
        return_segments=True,
        condition_on_prev_tokens=True,
        stopping_criteria=[partial(has_written_enough, model)],
        **options,
    )
    end = model.generation_config.eos_token_id
    segments = []
    for segment in result["segments"][0]:
        ids = [token for token in segment["tokens"].tolist() if token != end]
        if len(ids) > 2 and min(ids[-2:]) > model.generation_config.no_timestamps_token_id:
            ids.pop()  # The start of the unfinished segment that follows.
        if segment["start"] * RATE < len(sound):
            # The maker leaves an empty segment out of the next prompt, and transformers does not.
            assert min(ids) < end, "a segment is empty; choose another seed or prompt"
            segments.append(ids)
    return segments


def joined(segments: list[list[int]]) -> list[int]:
    return [token for segment in segments for token in segment]


def task_tokens(model: Any, mel: Any) -> list[int]:
    rules = model.generation_config
    if not rules.is_multilingual:
        return [rules.decoder_start_token_id]
    language = int(model.detect_language(first_window(model, mel))[0])
    return [rules.decoder_start_token_id, language, rules.task_to_id["transcribe"]]


def token_times(model: Any, mel: Any, text: list[int], positions: int) -> Array:
    """The maker's find_alignment(), from transformers' attention weights and its two helpers."""
    rules, task = model.generation_config, task_tokens(model, mel)
    ids = torch.tensor([[*task, rules.no_timestamps_token_id, *text, rules.eos_token_id]])
    layers = model(
        first_window(model, mel), decoder_input_ids=ids, output_attentions=True
    ).cross_attentions
    weights = torch.stack([layers[layer][0, head] for layer, head in rules.alignment_heads])
    weights = weights[..., :positions] / weights[..., :positions].sum(-1, keepdim=True)
    deviation, mean = torch.std_mean(weights, dim=-2, keepdim=True, unbiased=False)
    scores = _median_filter((weights - mean) / deviation, 7).mean(0)[len(task) : -1]
    rows, times = _dynamic_time_warping(-scores.double().numpy())
    return column(times[np.pad(np.diff(rows), (1, 0), constant_values=1).astype(bool)])


# ---- The tiny models ----

POSITIONS = 100
MERGES = [("Ġ", letter) for letter in "abcdefghijkl"]
SPECIAL = ["endoftext", "startoftranscript", "en", "de", "ja", "translate", "transcribe"]
SPECIAL += ["startoflm", "startofprev", "nospeech", "notimestamps"]
END = 256 + len(MERGES)
IDS = {name: END + i for i, name in enumerate(SPECIAL)}
PROMPT = "the cat"


def make_tokenizer() -> Any:
    texts = [*sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, MERGES)]
    tokenizer = Tokenizer(models.BPE({text: i for i, text in enumerate(texts)}, MERGES))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens([f"<|{name}|>" for name in SPECIAL])
    (DATA / "tokenizer.json").write_text(tokenizer.to_str() + "\n", "utf-8")
    return tokenizer


def tiny_checkpoint(tokenizer: Any, bands: int) -> Checkpoint:
    """It may write only a few tokens, so that its end token has a chance."""
    allowed = [*range(256, END + 1), *tokenizer.encode("xyz.,").ids]
    options: dict[str, Any] = {
        "vocab_size": END + len(SPECIAL) + POSITIONS + 1,
        "num_mel_bins": bands,
        "d_model": 48,
        "encoder_layers": 2,
        "encoder_attention_heads": 2,
        "encoder_ffn_dim": 80,
        "decoder_layers": 3,
        "decoder_attention_heads": 3,
        "decoder_ffn_dim": 64,
        "max_source_positions": POSITIONS,
        "max_target_positions": 96,
        "pad_token_id": END,
        "bos_token_id": END,
        "eos_token_id": END,
        "decoder_start_token_id": IDS["startoftranscript"],
    }
    config = saved_config(WhisperConfig(**options))
    config["suppress_tokens"] = [i for i in range(IDS["notimestamps"]) if i not in allowed]
    config["begin_suppress_tokens"] = [END]
    gains = {"embed_tokens": 4.0, "embed_positions": 12.0, "q_proj": 2.0, "conv": 0.6}
    return Checkpoint(f"mel{bands}", WhisperForConditionalGeneration, config, gains)


def tiny_rules(checkpoint: Checkpoint) -> Any:
    """mel80 has a generation_config.json. mel128 has none, and so gets the maker's defaults."""
    stored: dict[str, Any] = {
        "is_multilingual": True,
        "alignment_heads": [[0, 2], [2, 0], [2, 1]],
        "max_initial_timestamp_index": 10,
    }
    if checkpoint.name == "mel80":
        (DATA / "mel80.generation_config.json").write_text(json.dumps(stored) + "\n", "utf-8")
        stored["lang_to_id"] = {f"<|{code}|>": IDS[code] for code in ("en", "de", "ja")}
        stored["task_to_id"] = {task: IDS[task] for task in ("transcribe", "translate")}
    else:
        heads = [[layer, head] for layer in (1, 2) for head in range(3)]
        stored = {"is_multilingual": False, "alignment_heads": heads}
        stored["max_initial_timestamp_index"] = 50
    shared = {key: value for key, value in checkpoint.config.items() if "_token" in key}
    stored |= {
        "no_timestamps_token_id": IDS["notimestamps"],
        "prev_sot_token_id": IDS["startofprev"],
        "max_length": checkpoint.config["max_target_positions"],
    }
    return GenerationConfig(**shared, **stored)


def bursts(count: int) -> Array:
    """As bursts() in tests/whisper/listening.c: noise that is loudest at its start."""
    time = np.arange(count)
    gain = np.where(time // 2400 % 2, 1 / 32, np.where(time < 2400, 1, 1 / 2))
    return Generator(31).draw((count,), 0, 1) * gain.astype(np.float32)


def make_tiny(tokenizer: Any, bands: int, seed: int) -> None:
    checkpoint = tiny_checkpoint(tokenizer, bands)
    lines = checkpoints.manifest(checkpoint, seed)
    model = checkpoints.load(checkpoint, lines)
    model.generation_config = tiny_rules(checkpoint)
    sound = bursts(80000)
    mel = features(model, sound)
    text = tokenizer.encode(" a big cat fled, ducking each jab.").ids
    ids = [*task_tokens(model, mel), *text]
    output = model(first_window(model, mel), decoder_input_ids=torch.tensor([ids]))
    prompt = torch.tensor([IDS["startofprev"], *tokenizer.encode(" " + PROMPT).ids])
    stages = {
        "mel": first_window(model, mel)[0].T[::11].numpy(),
        "audio": output.encoder_last_hidden_state[0, ::11].numpy(),
        "ids": column(ids),
        "logits": output.logits[0, ::4].numpy(),
        "times": token_times(model, mel, text, 70),
        "tokens": column(joined(greedy_segments(model, sound))),
        "prompted": column(joined(greedy_segments(model, sound, prompt_ids=prompt))),
    }
    if model.generation_config.is_multilingual:
        translated = greedy_segments(model, sound, language="de", task="translate")
        stages["translated"] = column(joined(translated))
    print(checkpoint.name, stages["tokens"].ravel().astype(int), stages["times"].ravel())
    checkpoints.save(checkpoint, lines, DATA)
    write_stages(DATA / f"{checkpoint.name}.stages", stages)


# ---- The published models ----


def german() -> Array:
    """As german() in tests/whisper/real.c: espeak-ng 1.51's samples, at their nearest to 16 kHz."""
    command = ["espeak-ng", "-v", "de", "-s", "140", "--stdout", "-f", str(DATA / "german.txt")]
    samples = np.frombuffer(subprocess.check_output(command)[44:], "<i2")
    nearest = np.arange(len(samples) * RATE // 22050) * 22050 // RATE
    return np.asarray(samples[nearest] / 32768, np.float32)


def spoken(clip: str) -> Array:
    """As spoken() in tests/whisper/real.c."""
    command = [str(ROOT / "build/utter"), "say", "-q", "--raw", "--phonemes", "--precision=f32"]
    command += ["--set=noise_scale=0", "--set=noise_w=0", "--format=pcm", "--sample-format=f32"]
    parts = []
    for line in (DATA / f"{clip}.ipa").read_text("utf-8").splitlines():
        pcm = subprocess.check_output([*command, f"--rate={RATE}", "-o", "-", line])
        parts += [np.frombuffer(pcm, "<f4"), np.zeros(RATE // 2, np.float32)]
    return np.concatenate(parts)


def make_real(size: str, sounds: dict[str, Array]) -> None:
    repo = f"openai/whisper-{size}"
    model: Any = WhisperForConditionalGeneration.from_pretrained(
        repo, dtype="float32", attn_implementation="eager"
    )
    tokenizer, stages = Tokenizer.from_pretrained(repo), {}
    for number, sound in enumerate(sounds.values()):
        mel, segments = features(model, sound), greedy_segments(model, sound)
        print(size, [tokenizer.decode(segment) for segment in segments], flush=True)
        ids = [*task_tokens(model, mel), *joined(segments)][:48]
        logits = model(first_window(model, mel), decoder_input_ids=torch.tensor([ids])).logits[0]
        top = logits.topk(8)
        stages[f"mel{number}"] = first_window(model, mel)[0].T[::97].numpy()
        stages[f"tokens{number}"] = column(joined(segments))
        stages[f"ids{number}"] = column(ids)
        stages[f"top_ids{number}"] = top.indices.float().numpy()
        stages[f"top_logits{number}"] = top.values.numpy()
    translated = greedy_segments(model, sounds["german"], task="translate")
    print(size, [tokenizer.decode(segment) for segment in translated], flush=True)
    stages["translated"] = column(joined(translated))
    write_stages(DATA / f"{size}.stages", stages)


def main() -> None:
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    if "real" not in sys.argv:
        tokenizer = make_tokenizer()
        make_tiny(tokenizer, 80, 1)
        make_tiny(tokenizer, 128, 2)
    if "tiny" not in sys.argv:
        sounds = {"short": spoken("short"), "long": spoken("long"), "german": german()}
        for size in ("tiny", "base"):
            make_real(size, sounds)


if __name__ == "__main__":
    main()
