"""Makes tests/data/llama with transformers' own classes: two tiny models, their tokenizer, and what
the published SmolLM2-135M-Instruct computes in f32. tests/llama describes the stages.
"""

from typing import Any

import checkpoints
import neox_runs
import torch
from checkpoints import Checkpoint, saved_config
from fixtures import column, write_stages
from neox_runs import PROSE, greedy, logits_of, next_logprobs
from neox_tiny import POSITIONS, tokenizer_text
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM, Qwen3Config, Qwen3ForCausalLM

DATA = neox_runs.DATA.parent / "llama"
ODD = (DATA / "odd.txt").read_bytes().decode()
REAL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPTS = ["The ferry left", "def mean(values):\n    total", "In 1874, the"]
LLAMA_3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)

COMMON: dict[str, Any] = {
    "bos_token_id": 0,
    "eos_token_id": 1,
    "hidden_size": 96,
    "intermediate_size": 160,
    "max_position_embeddings": 160,
    "num_attention_heads": 6,
    "num_hidden_layers": 2,
    "num_key_value_heads": 2,
    "vocab_size": 424,
}
LLAMA = LlamaConfig(
    **COMMON, attention_bias=True, mlp_bias=True, rope_parameters={"rope_theta": 500.0}
)
QWEN3 = Qwen3Config(**COMMON, head_dim=32, rms_norm_eps=0.01, tie_word_embeddings=True)
CHECKPOINTS = (
    Checkpoint("llama", LlamaForCausalLM, saved_config(LLAMA), {"embed": 8.0, "lm_head": 2.0}),
    Checkpoint("qwen3", Qwen3ForCausalLM, saved_config(QWEN3), {"embed": 2.0}),
)


def make_tokenizer() -> Any:
    """Llama 3's kind. Its merges are learnt across words, so that a wrong split shows."""
    tokenizer = Tokenizer(models.BPE(ignore_merges=True))
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = to_bytes
    trainer = trainers.BpeTrainer(
        vocab_size=420,
        special_tokens=["<|begin|>", "<|end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    pairs = [ODD[i : i + 2] for i in range(len(ODD))]
    tokenizer.train_from_iterator([PROSE, *pairs * 8], trainer)
    split = pre_tokenizers.Split(Regex(LLAMA_3_PATTERN), "isolated")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, to_bytes])
    template = processors.TemplateProcessing("<|begin|> $A", special_tokens=[("<|begin|>", 0)])
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), template])
    tokenizer.decoder = decoders.ByteLevel()

    # No merge makes this token, so only ignore_merges finds it.
    text = tokenizer_text(tokenizer).replace('"vocab": {', '"vocab": {"Ġquay": 420, ')
    (DATA / "tokenizer.json").write_text(text, "utf-8")
    return Tokenizer.from_str(text)


def make_tiny(checkpoint: Checkpoint, tokenizer: Any) -> None:
    lines = checkpoints.manifest(checkpoint, 1)
    model = checkpoints.load(checkpoint, lines)
    ids = tokenizer.encode(PROSE).ids[: POSITIONS[-1] + 1]
    stages = {
        "ids": column(ids),
        "positions": column(POSITIONS),
        "logits": logits_of(model, ids)[POSITIONS].numpy(),
        "odd": column(tokenizer.encode(ODD).ids),
    }
    checkpoints.save(checkpoint, lines, DATA)
    write_stages(DATA / f"{checkpoint.name}.stages", stages)


def make_real() -> None:
    tokenizer: Any = AutoTokenizer.from_pretrained(REAL)
    model: Any = LlamaForCausalLM.from_pretrained(REAL, dtype="float32")
    ids = tokenizer.encode(PROSE)
    stages = {
        "ids": column(ids),
        "logprobs": next_logprobs(logits_of(model, ids), ids),
        "odd": column(Tokenizer.from_pretrained(REAL).encode(ODD).ids),
    }
    for i, prompt in enumerate(PROMPTS):
        tokens, margins = greedy(model, tokenizer.encode(prompt), 16)
        print(f"{prompt + tokenizer.decode(tokens)!r}: margins from {min(margins):.3f}")
        stages[f"greedy{i}"] = column(tokens)
    write_stages(DATA / "smollm2.stages", stages)


def main() -> None:
    torch.set_num_threads(1)
    tokenizer = make_tokenizer()
    with torch.no_grad():
        for checkpoint in CHECKPOINTS:
            make_tiny(checkpoint, tokenizer)
        make_real()


if __name__ == "__main__":
    main()
