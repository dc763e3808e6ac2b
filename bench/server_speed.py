"""Loads `utter serve` and Piper's own HTTP server in turns, on the cores that the clients use."""

import argparse
import math
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from library import BUILD
from measures import medians, use_cores
from piper_engines import voice_path
from server_clients import (
    BYTES_A_SECOND,
    HERE,
    PARAGRAPH,
    SENTENCES,
    Request,
    listen,
    metric,
    receive,
    serving,
)

WAV_HEADER = 44


def throughput(requests: list[Request], clients: int) -> float:
    """Seconds of speech in a second, from 16-bit WAV replies."""

    def seconds_of(request: Request) -> float:
        wav = b"".join(receive(request))
        return (len(wav) - WAV_HEADER) / 2 / int.from_bytes(wav[24:28], "little")

    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        seconds = sum(pool.map(seconds_of, requests))
    return seconds / (time.perf_counter() - start)


def report_throughput(voice: Path, port: int, options: argparse.Namespace) -> None:
    """Neither side adds silence, which would be speech for free."""
    texts = [PARAGRAPH, *SENTENCES[:24]]
    plain: dict[str, object] = {"response_format": "wav", "sentence_silence": 0}
    loads = {"utter": [(port, "/v1/audio/speech", {"input": text, **plain}) for text in texts]}
    peers: dict[str, list[str | Path]] = {
        "Piper as it comes": ["-m", "piper.http_server"],
        "Piper, tuned": [HERE / "server_piper.py", str(options.threads), "piper.http_server"],
        "Piper, tuned, a thread a request": [HERE / "server_piper.py", "1", "piper.http_server"],
    }
    with ExitStack() as servers:
        for name, command in peers.items():
            peer, _ = servers.enter_context(serving([sys.executable, *command, "-m", voice]))
            loads[name] = [(peer, "/synthesize", {"text": text}) for text in texts]
        turns = {name: partial(throughput, load, options.clients) for name, load in loads.items()}
        speeds = medians(dict(turns), options.rounds)
    print(f"Throughput with {options.clients} clients:")
    for name, speed in speeds.items():
        print(f"  {name:34}{speed:6.1f} times real time; utter has {speeds['utter'] / speed:.2f}x")


def report_listeners(port: int, form: str, count: int, spread: float) -> None:
    start = time.perf_counter() + 0.2
    arrivals = [start + spread * i / count for i in range(count)]
    body: dict[str, object] = {"input": PARAGRAPH, "response_format": form}
    with ThreadPoolExecutor(count) as pool:
        answers = list(pool.map(partial(listen, port, body), arrivals))
    heard = [answer for answer in answers if answer.status == 200]
    speed = sum(h.length for h in heard) / (time.perf_counter() - start)
    firsts = sorted(1e3 * h.first_audio for h in heard)
    print(
        f"{count} listeners over {spread:g} s, {heard[0].length:.0f} s of {form} each:\n"
        f"  first audio in {statistics.median(firsts):.0f} ms at the median, and "
        f"{firsts[math.ceil(0.95 * len(heard)) - 1]:.0f} ms at the 95th percentile\n"
        f"  {count - len(heard)} were refused\n"
        f"  {sum(h.gaps > 0 for h in heard)} heard a gap, the worst "
        f"{1e3 * max(h.gaps for h in heard):.0f} ms in all; {speed:.1f} times real time together"
    )


def report_interruptions(port: int, trials: int) -> None:
    """Long requests keep every thread busy. A short one comes, and then they leave."""
    long: Request = (port, "/v1/audio/speech", {"input": PARAGRAPH * 100})
    short: Request = (port, "/v1/audio/speech", {"input": SENTENCES[0]})
    firsts, stops = [], []
    for trial in range(trials):
        with ExitStack() as clients:
            for _ in range(4):
                next(clients.enter_context(closing(receive(long))))
            time.sleep(0.2 + 0.013 * trial)  # to meet them at any point of their work
            start = time.perf_counter()
            next(clients.enter_context(closing(receive(short))))
            firsts.append(1e3 * (time.perf_counter() - start))
            start = time.perf_counter()
        while metric(port, "utter_requests_active"):
            time.sleep(0.005)
        stops.append(1e3 * (time.perf_counter() - start))
    print(f"Beside four long requests, at the median and the worst of {trials}:")
    for name, times in ("first audio of a short one", firsts), ("work stops after leaving", stops):
        print(f"  {name:34}{statistics.median(times):6.0f} ms{max(times):6.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--voice", default="en_US-ljspeech-medium")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--clients", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=3, help="of throughput; 0 leaves it out")
    parser.add_argument("--listeners", type=int, default=32)
    parser.add_argument("--spread", type=float, default=10, help="seconds over which they arrive")
    parser.add_argument("--formats", nargs="*", choices=BYTES_A_SECOND, default=["pcm", "mp3"])
    parser.add_argument("--trials", type=int, default=20, help="of interruptions")
    options = parser.parse_args()

    use_cores(options.threads)
    with serving([BUILD / "utter", "serve", "-m", options.voice]) as (port, _):
        if options.rounds:
            report_throughput(voice_path(options.voice), port, options)
        for form in options.formats:
            report_listeners(port, form, options.listeners, options.spread)
        if options.trials:
            report_interruptions(port, options.trials)


if __name__ == "__main__":
    main()
