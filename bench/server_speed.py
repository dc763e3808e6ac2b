"""Loads `utter serve` and Piper's own HTTP server in turns, on the cores that the clients use."""

import argparse
import http.client
import json
import math
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from library import BUILD
from measures import medians, use_cores
from piper_engines import voice_path

HERE = Path(__file__).parent
PARAGRAPH = (HERE / "paragraph.txt").read_text(encoding="utf-8")
SENTENCES = (HERE / "sentences.txt").read_text(encoding="utf-8").splitlines()
WAV_HEADER = 44
BYTES_A_SECOND = {"pcm": 48000, "mp3": 8000}  # MP3 has a constant rate.

Request = tuple[int, str, dict[str, object]]  # port, path, body


@contextmanager
def serving(command: list[str | Path]) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = ["--host", "127.0.0.1", "--port", str(port)]
    hidden = subprocess.DEVNULL
    with subprocess.Popen([*command, *address], stdout=hidden, stderr=hidden) as server:
        try:
            while True:
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                if server.poll() is not None:
                    sys.exit(f"This did not start: {' '.join(map(str, command))}")
                time.sleep(0.1)
            yield port
        finally:
            server.terminate()


def receive(request: Request) -> Generator[bytes, None, None]:
    port, path, body = request
    connection = http.client.HTTPConnection("127.0.0.1", port)
    try:
        connection.request("POST", path, json.dumps(body), {"Content-Type": "application/json"})
        reply = connection.getresponse()
        if reply.status != 200:
            raise RuntimeError(reply.read().decode())
        yield from iter(partial(reply.read1, 1 << 20), b"")
    finally:
        connection.close()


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
        "Piper, tuned": [HERE / "server_piper.py", str(options.threads)],
        "Piper, tuned, a thread a request": [HERE / "server_piper.py", "1"],
    }
    with ExitStack() as servers:
        for name, command in peers.items():
            peer = servers.enter_context(serving([sys.executable, *command, "-m", voice]))
            loads[name] = [(peer, "/synthesize", {"text": text}) for text in texts]
        turns = {name: partial(throughput, load, options.clients) for name, load in loads.items()}
        speeds = medians(dict(turns), options.rounds)
    print(f"Throughput with {options.clients} clients:")
    for name, speed in speeds.items():
        print(f"  {name:34}{speed:6.1f} times real time; utter has {speeds['utter'] / speed:.2f}x")


@dataclass
class Listening:
    first_audio: float  # seconds after the request
    gaps: float  # seconds without sound, for a player that starts at the first byte
    length: float


def listen(port: int, form: str, arrival: float) -> Listening:
    time.sleep(max(0, arrival - time.perf_counter()))
    heard = Listening(math.nan, 0, 0)
    for part in receive((port, "/v1/audio/speech", {"input": PARAGRAPH, "response_format": form})):
        now = time.perf_counter() - arrival
        if heard.length == 0:
            heard.first_audio = now
        heard.gaps = max(heard.gaps, now - heard.first_audio - heard.length)
        heard.length += len(part) / BYTES_A_SECOND[form]
    return heard


def report_listeners(port: int, form: str, count: int, spread: float) -> None:
    start = time.perf_counter() + 0.2
    arrivals = [start + spread * i / count for i in range(count)]
    with ThreadPoolExecutor(count) as pool:
        heard = list(pool.map(partial(listen, port, form), arrivals))
    speed = sum(h.length for h in heard) / (time.perf_counter() - start)
    firsts = sorted(1e3 * h.first_audio for h in heard)
    print(
        f"{count} listeners over {spread:g} s, {heard[0].length:.0f} s of {form} each:\n"
        f"  first audio in {statistics.median(firsts):.0f} ms at the median, and "
        f"{firsts[math.ceil(0.95 * count) - 1]:.0f} ms at the 95th percentile\n"
        f"  {sum(h.gaps > 0 for h in heard)} heard a gap, the worst "
        f"{1e3 * max(h.gaps for h in heard):.0f} ms in all; {speed:.1f} times real time together"
    )


def is_working(port: int) -> bool:
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/metrics")
        lines = connection.getresponse().read().splitlines()
    return any(line.startswith(b"utter_requests_active") and line[-2:] != b" 0" for line in lines)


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
        while is_working(port):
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
    with serving([BUILD / "utter", "serve", "-m", options.voice]) as port:
        if options.rounds:
            report_throughput(voice_path(options.voice), port, options)
        for form in options.formats:
            report_listeners(port, form, options.listeners, options.spread)
        if options.trials:
            report_interruptions(port, options.trials)


if __name__ == "__main__":
    main()
