"""Runs `utter serve` on a free loopback port, and talks to it in plain HTTP."""

import http.client
import io
import json
import math
import os
import random
import struct
import subprocess
import time
import wave
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("UTTER_BUILD", ROOT / "build"))
PATIENCE = 60  # seconds; only a hang takes this long

SPEECH = "/v1/audio/speech"
COMPLETIONS = "/v1/completions"
VOICES = "/v1/audio/voices"
TRANSCRIPTIONS = "/v1/audio/transcriptions"
TRANSLATIONS = "/v1/audio/translations"

# The tiny models, in the folder that servers start in.
PIPER = ("-m", "medium.onnx", "--precision", "f32")  # the fastest for so few channels
BRIEF = ("-m", "brief.onnx", "--precision", "f32")
SPEAKERS = ("-m", "speakers.onnx")
NEOX = ("-m", "parallel")
DIA = ("-m", "dia", "--part", "codec=dac")
WHISPER = ("-m", "ears", "--precision", "f32")  # as with PIPER, since a server has one precision


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def tone(seconds=0.3, rate=44100):
    """As a WAV file."""
    samples = [
        round(16384 * math.sin(2 * math.pi * 440 * i / rate)) for i in range(int(seconds * rate))
    ]
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, rate, 0, "NONE", ""))
        writer.writeframes(struct.pack(f"<{len(samples)}h", *samples))
    return file.getvalue()


def noise(seconds, gain=16000):
    """A WAV file that rises and falls, which the tiny Whisper takes for speech."""
    draw = random.Random(1)
    second = [int(draw.uniform(-gain, gain) / (30 if i // 2000 % 2 else 1)) for i in range(16000)]
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, 16000, 0, "NONE", ""))
        writer.writeframes(struct.pack("<16000h", *second) * seconds)
    return file.getvalue()


def voice_form(name, clip):
    return form_of(name=name.encode(), text=b"[S1] Ah.", replace=b"true", audio_sample=clip)


def form_of(**fields):
    """A body and its headers."""
    start = b'--edge\r\nContent-Disposition: form-data; name="%s"\r\n\r\n'
    parts = [start % key.encode() + value + b"\r\n" for key, value in fields.items()]
    return b"".join(parts) + b"--edge--\r\n", {"Content-Type": "multipart/form-data; boundary=edge"}


class Address:
    def __init__(self, port):
        self.port = port
        self.url = f"http://127.0.0.1:{port}"

    @contextmanager
    def send(self, path, body=None, headers=None, method=None):
        """Gives the connection, with the reply unread. A dict goes as JSON."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, PATIENCE)) as connection:
            data = json.dumps(body).encode() if isinstance(body, dict) else body
            connection.request(method or ("POST" if body else "GET"), path, data, headers or {})
            yield connection

    def call(self, *request, **more):
        """The reply, with all of its `body`. A broken one raises an exception."""
        with self.send(*request, **more) as connection:
            reply = connection.getresponse()
            reply.body = reply.read()
            return reply

    def body_of(self, *request, **more):
        reply = self.call(*request, **more)
        assert reply.status == 200, reply.body
        return reply.body

    def metric(self, start):
        """The sum of the lines that start so."""
        lines = self.body_of("/metrics").decode().splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(start))


class Server(Address):
    def __init__(self, options, folder, log, build=BUILD):
        command = [build / "utter", "serve", "--port", "0", *options]
        self.log = log
        with log.open("wb") as errors:
            self.process = subprocess.Popen(
                command, cwd=folder, stdout=subprocess.PIPE, stderr=errors
            )
        with self.process.stdout as output:
            line = output.readline().decode()
            assert line.startswith("Listening on http://127.0.0."), log.read_text()
            if "--wyoming" in options:
                self.wyoming_url = output.readline().decode().split()[-1]
                self.wyoming_port = int(self.wyoming_url.rpartition(":")[2])
        super().__init__(int(line.rpartition(":")[2]))

    def count(self, kind):
        """Of "fd" or "task"."""
        return len(os.listdir(f"/proc/{self.process.pid}/{kind}"))

    def stop(self):
        """It must end well."""
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0, self.log.read_text()[-20000:]

    def kill(self):
        self.process.kill()
        self.process.wait()


def holdings(server):
    """Bytes, descriptors and threads, when all clients have gone."""
    wait_until(lambda: server.metric("utter_connections") == 1)
    memory = server.metric("process_resident_memory_bytes")
    time.sleep(0.2)  # for the end of that request's thread
    return memory, server.count("fd"), server.count("task")


def assert_flat(server, send, warm, total, clients):
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(send, range(warm)))
        memory, *counts = holdings(server)
        list(pool.map(send, range(warm, total)))
    later_memory, *later_counts = holdings(server)
    print(f"{memory / 1e6:.1f} MB after {warm} requests, {later_memory / 1e6:.1f} after {total}")
    assert later_memory <= 1.05 * memory and later_counts == counts
