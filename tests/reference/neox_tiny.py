"""Makes the tiny models of tests/data/neox, and their tokenizer, with transformers' own classes.

tests/support/tiny_checkpoint.h describes the models and their stages.
"""

import json
from typing import Any

import checkpoints
import torch
from checkpoints import Checkpoint, Line, saved_config
from fixtures import column, write_stages
from neox_runs import DATA, PROSE, greedy, logits_of, next_logprobs
from tokenizers import AddedToken, Tokenizer, decoders, models, normalizers, processors, trainers
from tokenizers.pre_tokenizers import ByteLevel
from transformers import GPTNeoXConfig, GPTNeoXForCausalLM

CONTEXT = 160
LENGTH = 150
POSITIONS = [0, 1, 2, 15, 16, 31, 63, 64, 65, 100, 128, LENGTH - 1]
PROMPT = "The ferry left"
NEW_TOKENS = 20
SPECIAL = ["<|endoftext|>", "<|padding|>"]

COMMON = {
    "architectures": ["GPTNeoXForCausalLM"],
    "bos_token_id": 0,
    "eos_token_id": 0,
    "max_position_embeddings": CONTEXT,
    "num_attention_heads": 2,
}
SHARP = {"query_key_value": 1.5}  # so that a wrong position shows
UNTIED = SHARP | {"embed_in": 8.0, "embed_out": 2.0}


def legacy_buffers(layer: int, mask_type: str) -> list[Line]:
    prefix = f"gpt_neox.layers.{layer}.attention"
    frequencies = [float(f"{10000 ** (-i / 8):.6g}") for i in range(8)]
    return [
        ["mask", f"{prefix}.bias", mask_type, CONTEXT],
        ["tensor", f"{prefix}.masked_bias", -1e9, 0],
        ["values", f"{prefix}.rotary_emb.inv_freq", *frequencies],
    ]


def new_config(**fields: Any) -> dict[str, Any]:
    return saved_config(GPTNeoXConfig(**COMMON, **fields))


PARALLEL = COMMON | {  # with the keys that Pythia's files have
    "hidden_act": "gelu",
    "hidden_size": 128,
    "intermediate_size": 192,
    "layer_norm_eps": 1e-5,
    "model_type": "gpt_neox",
    "num_hidden_layers": 2,
    "rotary_emb_base": 10000,
    "rotary_pct": 0.25,
    "tie_word_embeddings": False,
    "torch_dtype": "float32",
    "use_parallel_residual": True,
    "vocab_size": 320,
}
SEQUENTIAL = new_config(
    hidden_act="gelu_fast",
    hidden_size=160,
    intermediate_size=200,
    layer_norm_eps=1e-2,
    num_hidden_layers=2,
    rope_parameters={"rope_type": "default", "rope_theta": 500.0, "partial_rotary_factor": 1.0},
    use_parallel_residual=False,
    vocab_size=301,
)
WIDE = new_config(
    attention_bias=False,
    hidden_size=512,
    intermediate_size=256,
    num_hidden_layers=1,
    tie_word_embeddings=True,
    vocab_size=304,
)
CHECKPOINTS = (
    Checkpoint(
        "parallel",
        GPTNeoXForCausalLM,
        PARALLEL,
        UNTIED,
        legacy_buffers(0, "U8") + legacy_buffers(1, "BOOL"),
    ),
    Checkpoint("sequential", GPTNeoXForCausalLM, SEQUENTIAL, UNTIED),
    Checkpoint("wide", GPTNeoXForCausalLM, WIDE, SHARP | {"embed_in": 2.0}),
)


def make_tokenizer() -> Any:
    """Like Pythia's, it lacks the 13 bytes that UTF-8 never holds, and has two tokens for "  "."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.pre_tokenizer = ByteLevel(add_prefix_space=False)
    tokenizer.post_processor = processors.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()

    impossible = {0xC0, 0xC1, *range(0xF5, 0x100)}
    alphabet = [letter for letter in ByteLevel.alphabet() if ord(letter) not in impossible]
    trainer = trainers.BpeTrainer(
        vocab_size=295, special_tokens=SPECIAL, initial_alphabet=alphabet, show_progress=False
    )
    rarities = ["é", "日", "  ", "\n\n\n", " \n", "'s", "'ll", "00", "..", "aaaa"]
    tokenizer.train_from_iterator([PROSE, *rarities * 20], trainer)
    tokenizer.add_tokens([AddedToken(" " * count, normalized=True) for count in (5, 4, 3, 2)])
    return tokenizer


def tokenizer_text(tokenizer: Any) -> str:
    fields = json.loads(tokenizer.to_str())
    lines = (f'  "{key}": {json.dumps(value, ensure_ascii=False)}' for key, value in fields.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def is_telling(tokens: list[int], margins: list[float], tokenizer: Any) -> bool:
    """The tokens vary, are far from ties, and all have text that a generator would print."""
    return (
        len(set(tokens)) >= NEW_TOKENS * 2 // 3
        and min(margins) > 0.05
        and all(len(SPECIAL) <= token < tokenizer.get_vocab_size() for token in tokens)
    )


def make(checkpoint: Checkpoint, tokenizer: Any) -> None:
    prompt = tokenizer.encode(PROMPT).ids
    for seed in range(1, 1000):
        lines = checkpoints.manifest(checkpoint, seed)
        model = checkpoints.load(checkpoint, lines)
        tokens, margins = greedy(model, prompt, NEW_TOKENS)
        if is_telling(tokens, margins, tokenizer):
            break
    else:
        raise RuntimeError(f"no seed gives {checkpoint.name} a telling run")

    ids = tokenizer.encode(PROSE).ids[:LENGTH]
    logits = logits_of(model, ids)
    stages = {
        "ids": column(ids),
        "positions": column(POSITIONS),
        "logits": logits[POSITIONS].numpy(),
        "logprobs": next_logprobs(logits, ids),
        "prompt": column(prompt),
        "greedy": column(tokens),
    }
    checkpoints.save(checkpoint, lines, DATA)
    write_stages(DATA / f"{checkpoint.name}.stages", stages)
    error = (logits_of(model.double(), ids) - logits).abs().max()
    print(f"{checkpoint.name}: logits up to {logits.abs().max():.1f}, {error:.1e} from f64")


def main() -> None:
    torch.set_num_threads(1)
    tokenizer = make_tokenizer()
    (DATA / "tokenizer.json").write_text(tokenizer_text(tokenizer), "utf-8")
    with torch.no_grad():
        for checkpoint in CHECKPOINTS:
            make(checkpoint, tokenizer)


if __name__ == "__main__":
    main()
