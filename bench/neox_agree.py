"""Perplexity of one text from the same GGUF files, under llama.cpp and under utter."""

import argparse
import ctypes
from pathlib import Path

import llama_cpp
import numpy as np
from library import Model

TEXT = (Path(__file__).resolve().parent.parent / "tests/data/neox/prose.txt").read_bytes()


def with_llama(path: Path) -> tuple[list[int], float]:
    llama = llama_cpp.Llama(
        str(path), n_threads=2, logits_all=True, type_k=0, type_v=0, verbose=False
    )
    ids = llama.tokenize(TEXT, add_bos=False)
    llama.eval(ids)
    logprobs = llama.logits_to_logprobs(llama.scores[: len(ids) - 1])
    return ids, float(np.exp(-logprobs[np.arange(len(ids) - 1), ids[1:]].mean()))


def with_utter(path: Path) -> tuple[list[int], float]:
    model = Model(path, 2)
    ids, count, size = np.zeros(len(TEXT), np.int32), ctypes.c_size_t(), ctypes.c_size_t(len(TEXT))
    model.call("utter_tokenize", model.model, TEXT, size, 0, ids.ctypes, size, ctypes.byref(count))
    logprobs = np.zeros(count.value - 1, np.float32)
    model.call("utter_score", model.model, ids.ctypes, count, logprobs.ctypes)
    model.close()
    return ids[: count.value].tolist(), float(np.exp(-logprobs.mean()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    print("| File | Same ids | llama.cpp | utter |\n|---|---|---|---|")
    for path in parser.parse_args().files:
        (their_ids, theirs), (our_ids, ours) = with_llama(path), with_utter(path)
        print(f"| {path.name} | {their_ids == our_ids} | {theirs:.2f} | {ours:.2f} |", flush=True)


if __name__ == "__main__":
    main()
