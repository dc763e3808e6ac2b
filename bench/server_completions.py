"""Tokens a second from `utter serve` for one client, for several, and for one request's choices."""

import argparse
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from server_clients import HERE, SENTENCES, receive, serving

TOKENS = 128


def complete(port: int, prompt: str, seed: int, choices: int) -> None:
    body = {"prompt": prompt, "n": choices, "seed": seed, "stream": True}
    lengths = {"max_tokens": TOKENS, "min_tokens": TOKENS}
    for _ in receive((port, "/v1/completions", body | lengths)):
        pass


def rate(port: int, prompts: list[str], choices: int = 1) -> float:
    """With a client for each prompt. Prompts count in the time, and not in the tokens."""
    start = time.perf_counter()
    with ThreadPoolExecutor(len(prompts)) as pool:
        list(pool.map(lambda i: complete(port, prompts[i], i, choices), range(len(prompts))))
    return len(prompts) * choices * TOKENS / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", help="names or paths")
    parser.add_argument("--utter", type=Path, default=HERE.parent / "build" / "utter")
    parser.add_argument("--threads", default="2")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    loads = [(SENTENCES[:clients], 1) for clients in (1, 2, 4, 8)] + [(SENTENCES[:1], 8)]
    print("| Model | 1 client | 2 | 4 | 8 | 1 with `n` = 8 |\n|---|---|---|---|---|---|")
    for model in args.models:
        with serving([args.utter, "serve", "-m", model, "-t", args.threads]) as (port, _):
            rounds = [[rate(port, *load) for load in loads] for _ in range(args.rounds)]
        rates = [statistics.median(column) for column in zip(*rounds, strict=True)]
        cells = [f"{rates[0]:.0f}", *(f"{r:.0f} = {r / rates[0]:.1f}" for r in rates[1:])]
        print(f"| {Path(model).name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
