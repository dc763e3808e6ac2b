"""Live text by the packages that assistants use: wyoming, as in Home Assistant, and websockets."""

import asyncio
import io
import json
import random
import socket
import struct
import time
import wave
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from harness import (
    BRIEF,
    PATIENCE,
    PIPER,
    SPEAKERS,
    SPEECH,
    TRANSCRIPTIONS,
    WHISPER,
    assert_flat,
    form_of,
    noise,
    tone,
    wait_until,
)
from websockets.exceptions import ConnectionClosedError
from websockets.sync.client import connect
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncTcpClient
from wyoming.error import Error
from wyoming.event import Event
from wyoming.info import Describe, Info
from wyoming.ping import Ping, Pong
from wyoming.tts import (
    Synthesize,
    SynthesizeChunk,
    SynthesizeStart,
    SynthesizeStop,
    SynthesizeVoice,
)

WYOMING = "--wyoming", "0"
LONG = "Keep rowing. " * 200
FLUSH = json.dumps({"type": "Flush"})


def converse(server, *steps, delay=0):
    """Sends each event, and for each type reads up to such an event. Gives all that were read."""

    async def run():
        events = []
        async with AsyncTcpClient("127.0.0.1", server.wyoming_port) as client:
            for step in steps:
                if not isinstance(step, str):
                    await client.write_event(step if isinstance(step, Event) else step.event())
                    continue
                while event := await client.read_event():
                    events.append(event)
                    await asyncio.sleep(delay)
                    if event.type == step:
                        break
                assert event, events[-1:]
        return events

    return asyncio.run(asyncio.wait_for(run(), PATIENCE))


def sound_of(events):
    assert AudioStart.from_event(events[0]).width == 2
    return b"".join(AudioChunk.from_event(e).audio for e in events if AudioChunk.is_type(e.type))


def streamed(*chunks):
    """As Home Assistant sends a text."""
    parts = [SynthesizeChunk(text) for text in chunks]
    return SynthesizeStart(), *parts, Synthesize("".join(chunks)), SynthesizeStop()


def recording(wav, channels=1, width=2):
    with wave.open(io.BytesIO(wav)) as reader:
        rate, pcm = reader.getframerate(), reader.readframes(reader.getnframes())
    frames = [(bytes(width - 2) + pcm[i : i + 2]) * channels for i in range(0, len(pcm), 2)]
    blocks = (b"".join(frames[i : i + 1024]) for i in range(0, len(frames), 1024))
    chunks = [AudioChunk(rate, width, channels, block) for block in blocks]
    return AudioStart(rate, width, channels), *chunks, AudioStop()


def test_every_voice_that_is_described_speaks(serve):
    server = serve(*PIPER, *SPEAKERS, *WHISPER, *WYOMING)
    described, pong = converse(server, Describe(), "info", Ping("Hello"), "pong")
    assert Pong.from_event(pong).text == "Hello"
    info = Info.from_event(described)
    assert info.tts[0].supports_synthesize_streaming and "en" in info.asr[0].models[0].languages
    voices = [SynthesizeVoice(voice.name) for voice in info.tts[0].voices]
    voices.append(SynthesizeVoice("speakers", speaker=info.tts[0].voices[1].speakers[1].name))
    voices.append(SynthesizeVoice(language=info.tts[0].voices[0].languages[0][:2]))
    assert len(voices) > 5
    for voice in voices:
        assert sound_of(converse(server, Synthesize("Go.", voice), "audio-stop"))
    assert server.metric('utter_first_output_seconds_count{model="medium"}') == 2


def test_streamed_text_is_spoken_once_and_before_its_end(serve):
    server = serve(*PIPER, *WYOMING)
    start, first, *rest = streamed("Let me check. ", "Do", "ne.")
    events = converse(server, start, first, "audio-chunk", *rest, "synthesize-stopped")
    types = [event.type for event in events if event.type != "audio-chunk"]
    assert types == ["audio-start", "audio-stop", "synthesize-stopped"]
    seconds = len(sound_of(events)) / 2 / AudioStart.from_event(events[0]).rate
    assert seconds == pytest.approx(server.metric("utter_audio_seconds_total"))
    assert server.metric('utter_requests_total{route="wyoming:synthesize",status="200"}') == 1


@pytest.mark.parametrize(("channels", "width"), [(1, 2), (2, 4)])
def test_a_recording_gets_the_words_of_its_file(serve, channels, width):
    server = serve(*WHISPER, *WYOMING)
    clip = noise(2)
    form = form_of(file=clip, language=b"en", prompt=b"A, B")
    want = json.loads(server.body_of(TRANSCRIPTIONS, *form))["text"].lstrip(" ")
    ask = Transcribe(language="en-GB", transcript_names=["A"], transcript_terms=["B"])
    (event,) = converse(server, ask, *recording(clip, channels, width), "transcript")
    assert want and Transcript.from_event(event).text == want
    assert not Info.from_event(converse(server, Describe(), "info")[0]).tts


def test_wyoming_stays_on_loopback_whatever_the_host(serve):
    server = serve(*PIPER, *WYOMING, "--host", "127.0.0.2")
    assert server.wyoming_url == f"tcp://127.0.0.1:{server.wyoming_port}"
    assert serve(*PIPER, "--wyoming", "127.0.0.2:0").wyoming_url.startswith("tcp://127.0.0.2:")


@contextmanager
def speaking(server, *words, query="seed=7"):
    url = f"ws://127.0.0.1:{server.port}/v1/speak?{query}"
    times = {"open_timeout": PATIENCE, "close_timeout": 0.1, "ping_interval": None}
    with connect(url, proxy=None, max_queue=2, **times) as link:
        assert json.loads(link.recv(PATIENCE))["type"] == "Metadata"
        for word in words:
            link.send(json.dumps({"type": "Speak", "text": word}))
        yield link


def sound_until(link, kind, delay=0):
    sound = b""
    while isinstance(message := link.recv(PATIENCE), bytes):
        sound += message
        time.sleep(delay)
    assert json.loads(message)["type"] == kind, message
    return sound


class Crowd:
    """Each public method is one kind of client."""

    def __init__(self, server):
        self.server = server
        say = {"seed": 7, "response_format": "pcm"}
        self.brief = server.body_of(SPEECH, say | {"input": "Up, and on"})
        self.bulky = server.body_of(SPEECH, say | {"input": "Go [pause:10s] on"})

    def flushes(self, turn):
        with speaking(self.server, "Up, ", "and ", "on") as link:
            link.send(FLUSH)
            assert sound_until(link, "Flushed") == self.brief

    def sips(self, turn):
        with speaking(self.server, "Go [pause:10s] on") as link:
            link.send(FLUSH)
            assert len(sound_until(link, "Flushed", 0.03)) > len(self.bulky) / 2

    def interrupts(self, turn):
        with speaking(self.server, LONG) as link:
            time.sleep(0.01 * (turn % 5))
            link.send(json.dumps({"type": "Clear"}))
            sound_until(link, "Cleared")
            link.send(json.dumps({"type": "Speak", "text": "Up, and on"}))
            link.send(json.dumps({"type": "Close"}))
            assert sound_until(link, "Flushed") == self.brief

    def vanishes(self, turn):
        with speaking(self.server, LONG if turn % 2 else "Half a") as link:
            if turn % 2:
                link.recv(PATIENCE)
            link.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            link.socket.shutdown(socket.SHUT_RDWR)

    def breaks_a_frame(self, turn):
        unmasked, reserved = b"\x81\x02{}", b"\xf1\x80" + bytes(4)
        oversized = b"\x81\xff" + (1 << (21 + turn % 40)).to_bytes(8, "big") + bytes(5000)
        with speaking(self.server, "Go. ") as link:
            link.socket.sendall((unmasked, reserved, oversized)[turn % 3])
            with pytest.raises(ConnectionClosedError) as closed:
                while True:
                    link.recv(PATIENCE)
            assert closed.value.rcvd.code == (1002, 1002, 1009)[turn % 3]

    def streams(self, turn):
        assert sound_of(converse(self.server, *streamed("Up. ", "On"), "synthesize-stopped"))

    def reads_slowly(self, turn):
        events = converse(self.server, Synthesize("Go [pause:10s] on"), "audio-stop", delay=0.03)
        assert len(sound_of(events)) > 400_000

    def leaves(self, turn):
        halves = [
            (Synthesize(LONG), "audio-chunk"),
            streamed("Half a")[:2],
            recording(tone(0.1))[:3],
        ]
        converse(self.server, *halves[turn % 3])

    def dictates(self, turn):
        converse(self.server, Transcribe(language="en"), *recording(tone(0.1)), "transcript")

    def breaks_an_event(self, turn):
        if turn % 2:
            (event,) = converse(self.server, Event("ping", {"text": "a" * 2**20}), "error")
            assert "json_bytes" in Error.from_event(event).text
            return
        with socket.create_connection(("127.0.0.1", self.server.wyoming_port), PATIENCE) as client:
            client.sendall(random.Random(turn).randbytes(999) + b"\n")
            assert client.makefile("rb").read().startswith(b'{"type":"error"')


def test_a_crowd_under_thread_sanitizer(serve_sanitized):
    patient = [f"--limit={name}_seconds={PATIENCE}" for name in ("header", "stall")]
    server = serve_sanitized(*BRIEF, *WHISPER, *WYOMING, "--threads", "2", *patient)
    crowd = Crowd(server)
    shares = {
        crowd.flushes: 16,
        crowd.sips: 6,
        crowd.interrupts: 10,
        crowd.vanishes: 9,
        crowd.breaks_a_frame: 9,
        crowd.streams: 20,
        crowd.reads_slowly: 6,
        crowd.leaves: 12,
        crowd.dictates: 2,
        crowd.breaks_an_event: 10,
    }
    clients = [(kind, turn) for kind, count in shares.items() for turn in range(count)]
    random.Random(1).shuffle(clients)
    assert len(clients) == 100
    try:
        with ThreadPoolExecutor(len(clients)) as pool:
            list(pool.map(lambda client: client[0](client[1]), clients))
        wait_until(lambda: server.metric("utter_connections") == 1)
        assert server.metric("utter_requests_active") == 0
    finally:
        server.stop()  # A report makes it fail.


def test_memory_is_flat_over_many_sessions(serve):
    server = serve(*BRIEF, *WHISPER, *WYOMING, "--quiet")
    crowd = Crowd(server)
    kinds = [crowd.flushes, crowd.interrupts, crowd.vanishes, crowd.breaks_a_frame]
    kinds += [crowd.streams, crowd.leaves, crowd.breaks_an_event]
    assert_flat(server, lambda turn: kinds[turn % 7](turn), warm=210, total=840, clients=4)
