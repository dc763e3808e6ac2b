"""Many clients at once, and many requests in a row."""

import json
import random
import socket
import time
from concurrent.futures import ThreadPoolExecutor

from harness import (
    BRIEF,
    COMPLETIONS,
    DIA,
    NEOX,
    PIPER,
    SPEECH,
    VOICES,
    assert_flat,
    tone,
    voice_form,
    wait_until,
)

CLIP = tone(0.07)
FORMS = "mp3", "opus", "flac", "wav", "pcm"
SEEDED = [
    *((SPEECH, {"seed": 7, "input": "Up. On.", "response_format": form}) for form in FORMS),
    (SPEECH, {"seed": 7, "input": "$3.", "stream_format": "sse", "marks": True}),
    (COMPLETIONS, {"prompt": "The ferry", "seed": 7}),
]
CLONED = SPEECH, {"input": "Hi.", "seed": 7, "voice": "shared", "max_tokens": 32}
# Silence is the cheapest way to fill the sockets, so that the server has to wait for its reader.
BULKY = SPEECH, {"seed": 7, "input": "Go. On.", "response_format": "wav", "sentence_silence": 10}
LONG = SPEECH, {"input": "Keep rowing. " * 200, "response_format": "wav"}


def result_of(request, body):
    return json.loads(body)["choices"] if request[0] == COMPLETIONS else body


class Crowd:
    """Each public method is one kind of client."""

    def __init__(self, server):
        self.server = server
        server.body_of(VOICES, *voice_form("shared", CLIP))
        self.alone = [result_of(request, server.body_of(*request)) for request in SEEDED]
        self.bulky, self.cloned = server.body_of(*BULKY), server.body_of(*CLONED)

    def _insist(self, request, read=lambda reply: reply.read()):
        while True:
            with self.server.send(*request) as connection:
                reply = connection.getresponse()
                if reply.status != 503:
                    assert reply.status == 200, reply.read()
                    return read(reply)
                assert reply.getheader("Retry-After") == "1"
            time.sleep(0.5)

    def listens(self, turn):
        request = SEEDED[turn % len(SEEDED)]
        assert result_of(request, self._insist(request)) == self.alone[turn % len(SEEDED)]

    def hears_the_voice(self, turn):
        assert self._insist(CLONED) == self.cloned

    def reads_slowly(self, turn):
        def sip(reply):
            return b"".join(iter(lambda: time.sleep(0.03) or reply.read(16384), b""))

        assert self._insist(BULKY, sip) == self.bulky

    def leaves_in_mid_stream(self, turn):
        assert len(self._insist(LONG, lambda reply: reply.read(1000))) == 1000

    def leaves_unanswered(self, turn):
        with self.server.send(*(LONG if turn % 6 else CLONED)):
            time.sleep(0.02 * turn)

    def leaves_in_mid_request(self, turn):
        body, headers = voice_form("never", CLIP)
        with self.server.send(VOICES, body[:5000], headers | {"Content-Length": str(len(body))}):
            time.sleep(0.1)
        socket.create_connection(("127.0.0.1", self.server.port)).close()

    def replaces_the_voice(self, turn):
        self._insist((VOICES, *voice_form("shared", CLIP)))

    def checks_health(self, turn):
        for path in ("/health", "/metrics", VOICES) * 3:
            self.server.body_of(path)
            time.sleep(0.1)


def test_a_crowd_under_thread_sanitizer(serve_sanitized):
    server = serve_sanitized(*BRIEF, *DIA, *NEOX, "--limit", "streams=12", "--threads", "2")
    crowd = Crowd(server)
    shares = {
        crowd.listens: 48,
        crowd.hears_the_voice: 2,
        crowd.reads_slowly: 12,
        crowd.leaves_in_mid_stream: 12,
        crowd.leaves_unanswered: 12,
        crowd.leaves_in_mid_request: 6,
        crowd.replaces_the_voice: 2,
        crowd.checks_health: 6,
    }
    clients = [(kind, turn) for kind, count in shares.items() for turn in range(count)]
    random.Random(1).shuffle(clients)
    assert len(clients) == 100
    try:
        with ThreadPoolExecutor(len(clients)) as pool:
            list(pool.map(lambda client: client[0](client[1]), clients))
        wait_until(lambda: server.metric("utter_requests_active") == 0)
        for status in 200, 499, 503:
            assert server.metric(f'utter_requests_total{{route="{SPEECH}",status="{status}"}}')
    finally:
        server.stop()  # A report makes it fail.


def test_a_long_request_does_not_hold_up_a_short_one(serve):
    server = serve(*PIPER)
    with server.send(SPEECH, {"input": "Keep rowing. " * 7000}) as connection:
        reply = connection.getresponse()
        with ThreadPoolExecutor(1) as pool:
            reading = pool.submit(reply.read)
            server.body_of(SPEECH, {"input": "Done."})
            assert server.metric("utter_requests_active") == 1
            connection.sock.shutdown(socket.SHUT_RDWR)
            assert reading.exception()


def test_memory_is_flat_over_texts_of_many_lengths(serve):
    server = serve(*BRIEF, "--quiet")

    def send(turn):
        server.body_of(SPEECH, {"input": "tick " * (1 + turn % 30), "response_format": "wav"})

    assert_flat(server, send, warm=60, total=300, clients=1)


def test_memory_is_flat_over_ten_thousand_requests(serve):
    server = serve(*BRIEF, *NEOX, "--quiet")
    say = {"input": "A", "speed": 4, "response_format": "wav"}
    requests = [
        *[(200, SPEECH, say)] * 90,
        *((200, SPEECH, say | {"response_format": form}) for form in FORMS),
        (200, SPEECH, say | {"stream_format": "sse", "marks": True}),
        (200, COMPLETIONS, {"prompt": "A", "max_tokens": 2}),
        (200, COMPLETIONS, {"prompt": "A", "max_tokens": 2, "stream": True}),
        (400, SPEECH, say | {"voice": "nobody"}),
        (None, *LONG),
    ]

    def send(turn):
        status, *request = requests[turn % len(requests)]
        if status:
            assert server.call(*request).status == status
        else:
            with server.send(*request) as connection:
                connection.getresponse()

    assert_flat(server, send, warm=1000, total=10000, clients=4)
