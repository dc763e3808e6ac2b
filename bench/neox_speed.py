"""Times utter beside ik_llama.cpp on the same GGUF files, taking turns on the same cores."""

import argparse
import ctypes
import json
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import server_completions
from library import BUILD, PRECISIONS, Model
from measures import machine_limits, medians, peak_megabytes, start_benchmark
from neox_files import FILE_TYPES, SHAPES, bytes_per_token, random_file
from server_clients import serving
from summary import Row, record

PROMPT_TOKENS, LATE_POSITION, STEPS = 512, 1900, 64
CLIENTS, CLIENT_PROMPT_TOKENS = 8, 8
WORD = " the"  # one token
JOBS = {
    "prompt": f"A prompt of {PROMPT_TOKENS} tokens",
    "decode": "Decoding",
    "late": f"Decoding at position {LATE_POSITION:,}",
    "clients": f"{CLIENTS} clients through the server",
}

Rate = Callable[[], float]  # tokens a second


class CompleteOptions(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_uint32),
        ("flags", ctypes.c_uint32),
        ("seed", ctypes.c_uint64),
        ("settings", ctypes.POINTER(ctypes.c_char_p)),
    )


class Utter(Model):
    """The times cover the whole pipeline: a new cache, tokenizing, sampling and decoding."""

    def complete(self, prompt_tokens: int, tokens: int) -> tuple[float, float]:
        """Seconds until the first token, and from the first token to the last."""
        limits = [b"%s_tokens=%d" % (limit, tokens) for limit in (b"min", b"max")]
        settings = (ctypes.c_char_p * 3)(*limits, None)
        options = CompleteOptions(ctypes.sizeof(CompleteOptions), 0, 1, settings)
        completion, text, size = ctypes.c_void_p(), ctypes.c_char_p(), ctypes.c_size_t(1)
        prompt, times = WORD.encode() * prompt_tokens, [time.perf_counter()]
        self.call(
            "utter_completion_open", self.model, ctypes.byref(options), ctypes.byref(completion)
        )
        self.call("utter_completion_write", completion, prompt, ctypes.c_size_t(len(prompt)))
        while size.value:
            self.call("utter_completion_read", completion, ctypes.byref(text), ctypes.byref(size))
            times.append(time.perf_counter())
        self.library.utter_completion_free(completion)
        return times[1] - times[0], times[-1] - times[1]

    def prompt_rate(self) -> float:
        return PROMPT_TOKENS / self.complete(PROMPT_TOKENS, 1)[0]

    def decode_rate(self, position: int) -> float:
        return STEPS / self.complete(position, 1 + STEPS)[1]


class Peer:
    """ik_llama.cpp's own benchmarks. Their times cover llama_decode() alone, with no sampling."""

    def __init__(self, programs: Path, path: Path, threads: int) -> None:
        self.programs, self.options = programs, ["-m", path, "-t", threads]

    def run(self, program: str, *options: object) -> str:
        command = map(str, [self.programs / program, *self.options, *options])
        done = subprocess.run(list(command), capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise RuntimeError(f"{program} failed:\n{done.stderr[-2000:]}")
        return done.stdout + done.stderr

    def bench(self, *options: object) -> float:
        """The rate of the last repetition."""
        output = self.run("llama-bench", "-rtr", 1, "-fa", 1, "-o", "json", *options)
        tests, _ = json.JSONDecoder().raw_decode(output, output.index("[\n"))
        return float(tests[0]["samples_ts"][-1])

    def prompt_rate(self) -> float:
        return self.bench("-p", PROMPT_TOKENS, "-n", 0, "-r", 2)  # The first touches new memory.

    def decode_rate(self, position: int) -> float:
        return self.bench("-p", 0, "-n", 0, "-gp", f"{position},{STEPS}", "-r", 1)

    def batched_rate(self) -> float:
        """Prompts count in the time and not in the tokens, as they do for the server."""
        steps = server_completions.TOKENS
        sizes = "-npp", CLIENT_PROMPT_TOKENS, "-ntg", steps, "-npl", CLIENTS
        output = self.run("llama-batched-bench", "-rtr", "-fa", "on", "-c", 2048, *sizes)
        row = [line for line in output.splitlines() if line.startswith("|")][-1]
        return CLIENTS * steps / float(row.split("|")[-3])  # the column "T s"


def measure(path: Path, args: argparse.Namespace) -> dict[str, float]:
    """Tokens a second, by "JOB" for utter and "JOB peer". "client" is one client alone."""
    peer = Peer(args.peer, path, args.threads)
    with ExitStack() as stack:
        ours = stack.enter_context(closing(Utter(path, args.threads, args.precision)))
        print(f"{path.name}, as {ours.types}", flush=True)
        pairs: dict[str, tuple[Rate, Rate]] = {
            "prompt": (ours.prompt_rate, peer.prompt_rate),
            "decode": (partial(ours.decode_rate, 1), partial(peer.decode_rate, 1)),
            "late": (
                partial(ours.decode_rate, LATE_POSITION),
                partial(peer.decode_rate, LATE_POSITION),
            ),
        }
        turns: dict[str, Rate] = {}
        if "clients" in args.jobs:
            options = ["-m", str(path), "-t", str(args.threads), "--precision", args.precision]
            port, _ = stack.enter_context(serving([BUILD / "utter", "serve", *options]))
            prompts = [f" {i}" + WORD * (CLIENT_PROMPT_TOKENS - 1) for i in range(CLIENTS)]
            pairs["clients"] = partial(server_completions.rate, port, prompts), peer.batched_rate
            turns["client"] = partial(server_completions.rate, port, prompts[:1])
        for job in args.jobs:
            turns[job], turns[f"{job} peer"] = pairs[job]
        ours.complete(CLIENT_PROMPT_TOKENS, 2)  # The peer's programs warm up likewise.
        return medians(turns, args.rounds, warm_up=False)


def peak_memory(path: Path, args: argparse.Namespace) -> float:
    options = "-m", path, "-t", args.threads, "--precision", args.precision, "-n", STEPS
    command = [BUILD / "utter", "complete", *options, "--set", f"min_tokens={STEPS}"]
    return peak_megabytes(command, WORD * PROMPT_TOKENS)


def report(size: str, file_type: str, args: argparse.Namespace) -> None:
    path, shape = random_file(args.folder, size, file_type), SHAPES[size]
    rates, limits = measure(path, args), machine_limits(args.threads)
    print("\n| Tokens a second | utter | ik_llama.cpp | Ratio | |\n|---|---|---|---|---|")
    for job in args.jobs:
        ours, theirs, note = rates[job], rates[f"{job} peer"], ""
        if job == "prompt" and limits["8-bit"]:
            gflops = ours * 24 * shape.layers * shape.width**2 / 1e9
            note = f"{gflops / limits['8-bit']:.0%} of {limits['8-bit']:.0f} GFLOP/s in 8 bits"
        if job == "clients":
            note = f"{ours / rates['client']:.1f} times one client's {rates['client']:.1f}"
        if job == "decode":
            share = ours * bytes_per_token(path) / 1e9 / limits["memory"]
            name, speed = f"Pythia-{size}, {file_type}", f"{ours:.0f} tokens a second"
            peak = peak_memory(path, args)
            note = f"{share:.0%} of {limits['memory']:.0f} GB/s; a peak of {peak:.0f} MB"
            record(args, Row(name, speed, "ik_llama.cpp", ours / theirs, share, megabytes=peak))
        print(f"| {JOBS[job]} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.2f} | {note} |")
    print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path, help="has llama-bench and llama-batched-bench")
    parser.add_argument("--sizes", nargs="+", default=["410m", "1.4b"], choices=SHAPES)
    parser.add_argument("--types", nargs="+", default=list(FILE_TYPES), choices=FILE_TYPES)
    parser.add_argument("--jobs", nargs="+", default=list(JOBS), choices=JOBS)
    parser.add_argument("--precision", default="auto", choices=PRECISIONS)
    parser.add_argument("--folder", type=Path, default=BUILD / "bench" / "neox", help="needs 3 GB")
    args = start_benchmark(parser, rounds=3)

    for size in args.sizes:
        for file_type in args.types:
            report(size, file_type, args)


if __name__ == "__main__":
    main()
