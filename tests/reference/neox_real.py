"""Stores what transformers gives in f32 for two published Pythia models.

A position keeps its likeliest tokens, and all the others as one. Merging outcomes never raises a
KL divergence, so one computed from these stages is a lower bound on the true one.
tests/support/reference.h describes the stages.
"""

import torch
from fixtures import column, write_stages
from neox_runs import DATA, PROSE, greedy, logits_of, next_logprobs
from transformers import AutoTokenizer, GPTNeoXForCausalLM

MODELS = ("pythia-70m", "pythia-160m")
KEPT = 48
NEW_TOKENS = 32
PROMPTS = ("The ferry left early that morning, and", "def mean(values):\n    total", "In 1874, the")


def make(name: str) -> None:
    repo = f"EleutherAI/{name}"
    tokenizer = AutoTokenizer.from_pretrained(repo)
    model = GPTNeoXForCausalLM.from_pretrained(repo, dtype="float32", attn_implementation="eager")

    ids = tokenizer.encode(PROSE)
    logits = logits_of(model, ids)
    logprobs = logits.double().log_softmax(-1)
    top = logprobs.topk(KEPT)
    stages = {
        "ids": column(ids),
        "top_ids": top.indices.float().numpy(),
        "top_logprobs": top.values.float().numpy(),
        "rest_logprob": column(logprobs.scatter(1, top.indices, -torch.inf).logsumexp(-1).numpy()),
        "logprobs": next_logprobs(logits, ids),
    }
    for index, text in enumerate(PROMPTS):
        prompt = tokenizer.encode(text)
        tokens, margins = greedy(model, prompt, NEW_TOKENS)
        stages[f"prompt{index}"] = column(prompt)
        stages[f"greedy{index}"] = column(tokens)
        stages[f"margins{index}"] = column(margins)
        print(f"{name}: {tokenizer.decode(tokens)!r}, least margin {min(margins):.3f}")
    write_stages(DATA / f"{name}.stages", stages)

    exact = logits_of(model.double(), ids).log_softmax(-1)
    divergence = (exact.exp() * (exact - logprobs)).sum(-1).mean()
    print(f"{name}: {len(ids)} tokens, mean KL from f64 {divergence:.1e}")


def main() -> None:
    torch.set_num_threads(1)
    with torch.no_grad():
        for name in MODELS:
            make(name)


if __name__ == "__main__":
    main()
