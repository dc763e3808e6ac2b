"""Starts a server on loopback, and plays its clients."""

import http.client
import json
import math
import socket
import subprocess
import sys
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

HERE = Path(__file__).parent
PARAGRAPH = (HERE / "paragraph.txt").read_text(encoding="utf-8")
SENTENCES = (HERE / "sentences.txt").read_text(encoding="utf-8").splitlines()
BYTES_A_SECOND = {"pcm": 48000, "mp3": 8000}  # MP3 has a constant rate.

Request = tuple[int, str, dict[str, object]]  # port, path, body


class RefusedError(Exception):
    def __init__(self, status: int, body: str) -> None:
        super().__init__(body)
        self.status = status


@contextmanager
def serving(
    command: list[str | Path], options: str = "--host 127.0.0.1 --port {}"
) -> Iterator[tuple[int, int]]:
    """Gives the port, which goes into the options, and the process's id."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = options.format(port).split()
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
            yield port, server.pid
        finally:
            server.terminate()


def receive(request: Request, size: int = 1 << 20) -> Generator[bytes, None, None]:
    port, path, body = request
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("POST", path, json.dumps(body), {"Content-Type": "application/json"})
        reply = connection.getresponse()
        if reply.status != 200:
            raise RefusedError(reply.status, reply.read().decode())
        yield from iter(partial(reply.read1, size), b"")


def metric(port: int, name: str) -> float:
    """The sum over its labels."""
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/metrics")
        lines = connection.getresponse().read().decode().splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(name))


@dataclass
class Listening:
    status: int = 200
    first_audio: float = math.nan  # seconds after the request; or until the refusal
    gaps: float = 0  # seconds without sound, for a player that starts at the first byte
    length: float = 0


def listen(
    port: int,
    body: dict[str, object],
    arrival: float,
    ahead: float = math.inf,
    patience: float = math.inf,
) -> Listening:
    """Reads up to `ahead` seconds before it plays them, and leaves after `patience` seconds."""
    time.sleep(max(0, arrival - time.perf_counter()))
    heard = Listening()
    try:
        with closing(receive((port, "/v1/audio/speech", body))) as parts:
            for part in parts:
                now = time.perf_counter() - arrival
                if heard.length == 0:
                    heard.first_audio = now
                heard.gaps = max(heard.gaps, now - heard.first_audio - heard.length)
                heard.length += len(part) / BYTES_A_SECOND[str(body["response_format"])]
                if now > patience:
                    break
                time.sleep(max(0, heard.first_audio + heard.length - ahead - now))
    except RefusedError as refusal:
        return Listening(refusal.status, time.perf_counter() - arrival)
    return heard
