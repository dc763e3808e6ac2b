"""Times utter beside llama.cpp on the same GGUF files, taking turns on the same cores."""

import argparse
import ctypes
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import llama_cpp
from library import BUILD, Model
from measures import machine_limits, medians, peak_megabytes, start_benchmark
from neox_files import FILE_TYPES, SHAPES, bytes_per_token, random_file
from summary import Row, record

PROMPT_TOKENS, STEPS = 512, 64
WORD, WORD_ID = b" the", 253


class CompleteOptions(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_uint32),
        ("flags", ctypes.c_uint32),
        ("seed", ctypes.c_uint64),
        ("settings", ctypes.POINTER(ctypes.c_char_p)),
    )


class Utter(Model):
    """The time covers the whole pipeline: a new cache, tokenizing, sampling and decoding."""

    def seconds(self, prompt_tokens: int, steps: int) -> float:
        start = time.perf_counter()
        limits = [b"%s_tokens=%d" % (limit, steps) for limit in (b"min", b"max")]
        settings = (ctypes.c_char_p * 3)(*limits, None)
        options = CompleteOptions(ctypes.sizeof(CompleteOptions), 0, 1, settings)
        completion, text, size = ctypes.c_void_p(), ctypes.c_char_p(), ctypes.c_size_t(1)
        self.call(
            "utter_completion_open", self.model, ctypes.byref(options), ctypes.byref(completion)
        )
        prompt = WORD * prompt_tokens
        self.call("utter_completion_write", completion, prompt, ctypes.c_size_t(len(prompt)))
        while size.value:
            self.call("utter_completion_read", completion, ctypes.byref(text), ctypes.byref(size))
        seconds = time.perf_counter() - start
        self.library.utter_completion_free(completion)
        return seconds


class Llama:
    """The time covers llama_decode() alone, with logits for the last token only."""

    def __init__(self, path: Path, threads: int, flash: bool) -> None:
        self.llama = llama_cpp.Llama(
            str(path),
            n_ctx=1024,
            n_threads=threads,
            n_threads_batch=threads,
            flash_attn=flash,
            verbose=False,
        )

    def seconds(self, prompt_tokens: int, steps: int) -> float:
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(self.llama.ctx), False)
        tokens = (llama_cpp.llama_token * prompt_tokens)(*[WORD_ID] * prompt_tokens)
        start = time.perf_counter()
        for step in range(steps):
            batch = llama_cpp.llama_batch_get_one(tokens, 1 if step else prompt_tokens)
            if llama_cpp.llama_decode(self.llama.ctx, batch):
                raise RuntimeError("llama_decode() failed")
        return time.perf_counter() - start

    def close(self) -> None:
        self.llama.close()


def rates(
    engines: dict[str, Utter | Llama], prompt: int, steps: int, rounds: int
) -> tuple[float, float]:
    """Tokens a second: ours, and llama.cpp's at its better setting."""
    turns: dict[str, Callable[[], float]] = {
        name: partial(e.seconds, prompt, steps) for name, e in engines.items()
    }
    seconds = medians(turns, rounds)
    return prompt * steps / seconds.pop("utter"), prompt * steps / min(seconds.values())


def report(size: str, file_type: str, path: Path, threads: int, rounds: int) -> Row:
    engines: dict[str, Utter | Llama] = {
        "utter": Utter(path, threads),
        "flash": Llama(path, threads, flash=True),
        "plain": Llama(path, threads, flash=False),
    }
    limits = machine_limits(threads)
    decode, their_decode = rates(engines, 1, STEPS, rounds)
    prompt, their_prompt = rates(engines, PROMPT_TOKENS, 1, rounds)
    for engine in engines.values():
        engine.close()

    shape = SHAPES[size]
    bandwidth = decode * bytes_per_token(path) / 1e9
    gflops = prompt * 24 * shape.layers * shape.width**2 / 1e9
    arithmetic = (
        f"{gflops / limits['16-bit']:.0%} of {limits['16-bit']:.0f}" if limits["16-bit"] else ""
    )
    command = [BUILD / "utter", "complete", "-m", path, "-t", threads, "-n", STEPS]
    peak = peak_megabytes([*command, "--set", f"min_tokens={STEPS}"], WORD.decode() * PROMPT_TOKENS)
    cache = (PROMPT_TOKENS + STEPS) * shape.layers * shape.width * 2 * 4
    print(
        f"| {size} {file_type} | {decode:.1f} / {their_decode:.1f} = {decode / their_decode:.2f} "
        f"| {bandwidth / limits['memory']:.0%} of {limits['memory']:.0f} "
        f"| {prompt:.0f} / {their_prompt:.0f} = {prompt / their_prompt:.2f} | {arithmetic} "
        f"| {peak:.0f} MB = {peak * 1e6 / (path.stat().st_size + cache):.2f} |",
        flush=True,
    )
    job, share = f"Pythia-{size}, {file_type}", bandwidth / limits["memory"]
    speed = f"{decode:.0f} tokens a second"
    return Row(job, speed, "llama.cpp", decode / their_decode, share, megabytes=peak)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", default=["410m", "1.4b"], choices=SHAPES)
    parser.add_argument("--types", nargs="+", default=list(FILE_TYPES), choices=FILE_TYPES)
    parser.add_argument("--folder", type=Path, default=BUILD / "bench" / "neox", help="needs 7 GB")
    args = start_benchmark(parser, rounds=5)

    files = [(s, t, random_file(args.folder, s, t)) for s in args.sizes for t in args.types]
    print(
        "| File | Decoding, tokens/s | Of memory's GB/s | Prompt, tokens/s "
        "| Of 16-bit GFLOP/s | Peak, to file + cache |"
    )
    print("|---|---|---|---|---|---|")
    for size, file_type, path in files:
        record(args, report(size, file_type, path, args.threads, args.rounds))


if __name__ == "__main__":
    main()
