"""Times live text on `utter serve`, beside wyoming-piper, on the cores that the client uses."""

import argparse
import json
import re
import socket
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

from library import BUILD
from measures import use_cores
from piper_engines import voice_path
from server_clients import HERE, PARAGRAPH, SENTENCES, serving
from websockets.sync.client import ClientConnection, connect
from wyoming.event import read_event, write_event
from wyoming.tts import Synthesize

REST = 0.1  # seconds, in which idle threads stop spinning


def tell(link: ClientConnection, kind: str, **more: str) -> None:
    link.send(json.dumps({"type": kind, **more}))


def read_until(link: ClientConnection, kind: str) -> None:
    while isinstance(message := link.recv(), bytes) or json.loads(message)["type"] != kind:
        pass


def wait_after_words(link: ClientConnection, sentence: str, flushes: bool) -> float:
    """The words come first. The clock starts at the stop that ends them, or at a Flush."""
    for word in re.findall(r" ?\S+", sentence[:-1]):
        tell(link, "Speak", text=word)
    time.sleep(REST)
    start = time.perf_counter()
    if flushes:
        tell(link, "Flush")
    else:
        tell(link, "Speak", text=sentence[-1] + " ")
    if not isinstance(message := link.recv(), bytes):
        sys.exit(f"There was no sound: {message}")
    wait = time.perf_counter() - start
    if not flushes:
        tell(link, "Flush")
    read_until(link, "Flushed")
    return wait


def wait_for_clear(link: ClientConnection, delay: float) -> float:
    """The server answers once the work has stopped. The client reads all along, to keep it busy."""
    tell(link, "Speak", text=PARAGRAPH * 20)
    end = time.perf_counter() + delay
    while time.perf_counter() < end:
        link.recv()
    start = time.perf_counter()
    tell(link, "Clear")
    read_until(link, "Cleared")
    return time.perf_counter() - start


def wait_by_wyoming(port: int, sentence: str) -> float:
    """With a connection for each request, as from Home Assistant."""
    time.sleep(REST)
    start, wait = time.perf_counter(), 0.0
    with socket.create_connection(("127.0.0.1", port)) as client, client.makefile("rb") as file:
        with client.makefile("wb") as request:
            write_event(Synthesize(sentence).event(), request)
        while (event := read_event(file)) and event.type != "audio-stop":
            if event.type == "audio-chunk" and not wait:
                wait = time.perf_counter() - start
    return wait or sys.exit(f"There was no sound from port {port}.")


def kilobytes(pid: int, file: str, name: str) -> int:
    return int(Path(f"/proc/{pid}/{file}").read_text().partition(f"\n{name}:")[2].split()[0])


def descendants(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(word) for file in lists for word in file.read_text().split()]
    return children + [later for child in children for later in descendants(child)]


def megabytes(pid: int) -> float:
    """The peak of the process, and the present share of espeak-ng's processes."""
    helpers = sum(kilobytes(child, "smaps_rollup", "Pss") for child in descendants(pid))
    return (kilobytes(pid, "status", "VmHWM") + helpers) * 1024 / 1e6


def start_peers(stack: ExitStack, voice: Path, threads: int) -> dict[str, tuple[int, int]]:
    """The voice gets a name that is not in the peer's list, so that nothing is downloaded."""
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    (folder / "voice.onnx").symlink_to(voice)
    (folder / "voice.onnx.json").symlink_to(f"{voice}.json")
    starts: dict[str, list[str | Path]] = {
        "wyoming-piper as it comes": ["-m"],
        "wyoming-piper at onnxruntime's best": [HERE / "server_piper.py", str(threads)],
    }
    options: list[str | Path] = ["wyoming_piper", "--voice", "voice", "--data-dir", folder]
    address = "--uri tcp://127.0.0.1:{}"
    return {
        name: stack.enter_context(serving([sys.executable, *start, *options], address))
        for name, start in starts.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--voice", default="en_US-ljspeech-medium")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--sentences", type=int, default=30)
    options = parser.parse_args()

    use_cores(options.threads)
    voice = voice_path(options.voice)
    waits: dict[str, list[float]] = defaultdict(list)
    with ExitStack() as stack:
        command: list[str | Path] = [BUILD / "utter", "serve", "-m", voice]
        port, _ = stack.enter_context(serving(command))
        # A second process has just the peers' load, so that their memory can be compared.
        servers = {"utter": stack.enter_context(serving(command, "--port 0 --wyoming {}"))}
        servers |= start_peers(stack, voice, options.threads)
        link = stack.enter_context(connect(f"ws://127.0.0.1:{port}/v1/speak", proxy=None))
        read_until(link, "Metadata")
        for turn, sentence in enumerate(SENTENCES[: 1 + options.sentences]):
            waits["a sentence's last byte"].append(wait_after_words(link, sentence, False))
            waits["Flush"].append(wait_after_words(link, sentence, True))
            waits["Clear"].append(wait_for_clear(link, 0.1 + 0.007 * turn))
            for name, (number, _) in servers.items():
                waits[name].append(wait_by_wyoming(number, sentence))
        memory = {name: megabytes(process) for name, (_, process) in servers.items()}

    medians = {name: statistics.median(values[1:]) for name, values in waits.items()}
    for name, values in waits.items():  # The first turn only warms up.
        line = f"{name}: median {1e3 * medians[name]:.1f} ms, worst {1e3 * max(values[1:]):.1f} ms"
        if name in servers:
            line += f", {memory[name]:.0f} MB; utter has {medians['utter'] / medians[name]:.2f} of "
            line += f"the wait and {memory['utter'] / memory[name]:.2f} of the memory"
        print(line)


if __name__ == "__main__":
    main()
