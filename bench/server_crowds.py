"""Sends `utter serve`, with its default limits, more than it can hold."""

import argparse
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

from library import BUILD
from measures import use_cores
from server_clients import (
    PARAGRAPH,
    SENTENCES,
    RefusedError,
    Request,
    listen,
    metric,
    receive,
    serving,
)

PIPER = "en_US-ljspeech-medium"
PROSE = " ".join([PARAGRAPH.strip()] * 300)


def crowd(port: int, count: int, ahead: float = math.inf, **fields: object) -> None:
    """They come at once, and listen for up to a minute."""
    body = {"response_format": "pcm", **fields}
    arrivals = [time.perf_counter() + 0.2] * count
    with ThreadPoolExecutor(count) as pool:
        answers = list(pool.map(partial(listen, port, body, ahead=ahead, patience=60), arrivals))
    for status in sorted({answer.status for answer in answers}):
        group = [answer for answer in answers if answer.status == status]
        waits = [answer.first_audio for answer in group]
        gaps = f", with gaps of up to {max(a.gaps for a in group):.2f} s" if status == 200 else ""
        print(f"  {len(group)} got {status} after {min(waits):.2f} to {max(waits):.2f} s{gaps}")


def paused(port: int, count: int) -> None:
    long: Request = (port, "/v1/audio/speech", {"input": PROSE[:9000], "response_format": "pcm"})
    with ExitStack() as clients, ThreadPoolExecutor(count) as pool:
        steady = clients.enter_context(closing(receive(long, 1000)))
        next(steady)
        for reader in [
            pool.submit(next, clients.enter_context(closing(receive(long)))) for _ in range(count)
        ]:
            with suppress(RefusedError):
                reader.result()
        time.sleep(5)
        print(f"  {metric(port, 'utter_requests_active'):.0f} streams are open and unread")
        for name, text in ("a sentence", SENTENCES[0]), ("a chapter", PROSE[:9000]):
            heard = listen(port, long[2] | {"input": text}, time.perf_counter(), patience=0)
            print(f"  {name} got {heard.status} after {1e3 * heard.first_audio:.0f} ms")
        for _ in range(240):
            next(steady)
            time.sleep(0.5)
        size = sum(map(len, steady))
        print(f"  after two minutes at 2 kB a second, a reader got its other {size / 1e6:.0f} MB")


LOADS: dict[str, tuple[str, Callable[[int], None]]] = {
    "paragraphs": ("kokoro", partial(crowd, count=24, input=PARAGRAPH)),
    "players": ("kokoro", partial(crowd, count=24, ahead=0.5, input=PROSE[:3000])),
    "longest": ("kokoro", partial(crowd, count=100, input=PROSE[:100000], speed=0.25)),
    "longest-raw": ("kokoro", partial(crowd, count=100, input=PROSE[:460], speed=0.25, raw=True)),
    "piper-players": (PIPER, partial(crowd, count=100, ahead=0.5, input=PROSE[:3000])),
    "piper-raw": (PIPER, partial(crowd, count=48, input=PROSE[:3500], raw=True)),
    "paused": (PIPER, partial(paused, count=48)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("loads", nargs="*", default=list(LOADS), help=", ".join(LOADS))
    parser.add_argument("--kokoro", default="kokoro", help="its name or file")
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()

    use_cores(options.threads)
    for name in options.loads:
        model, load = LOADS[name]
        command = BUILD / "utter", "serve", "-m", options.kokoro if model == "kokoro" else model
        with serving(list(command)) as (port, process):
            print(f"{name}: {model}, at {metric(port, 'utter_speed'):.1f} times real time")
            load(port)
            status = Path(f"/proc/{process}/status").read_text(encoding="ascii")
            peak = int(status.partition("VmHWM:")[2].split()[0]) / 1024
            budget = metric(port, "utter_memory_budget_bytes") / 2**20
            print(f"  peak memory {peak:.0f} MiB, of a budget of {budget:.0f}", flush=True)


if __name__ == "__main__":
    main()
