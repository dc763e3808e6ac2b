"""Two replicas behind nginx, with the configuration in deploy/."""

import http.client
import json
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from harness import DIA, PIPER, ROOT, SPEECH, VOICES, Address, tone, voice_form, wait_until
from websockets.sync.client import connect

SHORT = {"input": "Left. Right.", "seed": 1, "response_format": "wav"}
# More than the sockets hold, so it lasts until it is read.
LONG = SHORT | {"input": "Go. " * 6, "sentence_silence": 10, "sample_rate": 192000}
ANSWERED = f'utter_requests_total{{route="{SPEECH}",status="200"}}'
ACTIVE = "utter_requests_active"

MAIN = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off;
    client_body_temp_path t; fastcgi_temp_path t; proxy_temp_path t;
    scgi_temp_path t; uwsgi_temp_path t;
    include utter.conf;
}
"""


@pytest.fixture
def replicas(serve):
    return [serve(*PIPER, *DIA, "--limit", "streams=8", "--limit", "queue=0") for _ in range(2)]


@pytest.fixture
def proxy(replicas, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = Address(probe.getsockname()[1])
    site = (ROOT / "deploy/nginx.conf").read_text()
    for port, server in zip((8080, 8081, 8082), (address, *replicas), strict=True):
        assert site.count(f"127.0.0.1:{port}") == 1
        site = site.replace(f"127.0.0.1:{port}", f"127.0.0.1:{server.port}")
    # A receive buffer grows with what is read from it, and could come to hold all of LONG. So nginx
    # must read little for a client that reads nothing.
    listen = f"listen 127.0.0.1:{address.port}"
    assert listen in site
    site = site.replace(listen, f"{listen} sndbuf=200k")
    (tmp_path / "utter.conf").write_text(site)
    (tmp_path / "nginx.conf").write_text(MAIN)
    command = ["/usr/sbin/nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as nginx:
        try:
            wait_until(lambda: nginx.poll() is not None or (tmp_path / "nginx.pid").exists())
            assert nginx.poll() is None
            yield address
        finally:
            nginx.terminate()


def begin(address, stack):
    reply = stack.enter_context(address.send(SPEECH, LONG)).getresponse()
    assert reply.status == 200
    return reply


def test_no_request_is_lost_when_one_stops_under_load(replicas, proxy):
    leaving, staying = replicas
    short, long = staying.body_of(SPEECH, SHORT), staying.body_of(SPEECH, LONG)
    enough = threading.Event()

    def keep_asking():
        while not enough.is_set():
            assert proxy.body_of(SPEECH, SHORT) == short

    def await_answers(server):
        before = server.metric(ANSWERED)
        wait_until(lambda: server.metric(ANSWERED) > before + 30 or any(c.done() for c in clients))

    with ExitStack() as stack, ThreadPoolExecutor(6) as pool:
        streams = [begin(proxy, stack) for _ in replicas]
        assert leaving.metric(ACTIVE) == 1
        clients = [pool.submit(keep_asking) for _ in range(6)]
        try:
            await_answers(leaving)
            leaving.process.terminate()
            await_answers(staying)
            assert leaving.process.poll() is None  # It still has its stream.
            assert all(stream.read() == long for stream in streams)
            assert leaving.process.wait() == 0
            await_answers(staying)
        finally:
            enough.set()
    for client in clients:
        client.result()


def test_a_busy_replica_is_passed_over(replicas, proxy):
    with ExitStack() as stack:
        for _ in range(8):
            begin(replicas[0], stack)
        for _ in range(4):
            proxy.body_of(SPEECH, SHORT)
        assert replicas[0].metric(ANSWERED.replace("200", "503")) > 0


def test_a_crash_is_seen_through_the_proxy(replicas, proxy):
    with ExitStack() as stack:
        stream = begin(proxy, stack)
        for replica in replicas:
            replica.kill()
        with pytest.raises((http.client.IncompleteRead, ConnectionResetError)):
            stream.read()
    reply = proxy.call(SPEECH, SHORT)
    assert (reply.status, reply.getheader("Retry-After")) == (503, "1")
    assert json.loads(reply.body)["error"].keys() == {"message", "type", "param", "code"}


def test_a_websocket_passes_through(proxy):
    with connect(f"ws://127.0.0.1:{proxy.port}/v1/speak", proxy=None) as link:
        link.send(json.dumps({"type": "Speak", "text": "Go on."}))
        link.send(json.dumps({"type": "Close"}))
        *_, sound, last = link
    assert isinstance(sound, bytes) and json.loads(last)["type"] == "Flushed"


def test_a_voice_cloned_on_one_is_on_all(replicas, proxy):
    body, headers = voice_form("Zoë", tone())
    proxy.body_of(VOICES, body, headers | {"Origin": proxy.url})
    request = SHORT | {"voice": "Zoë", "max_tokens": 60}
    assert replicas[0].body_of(SPEECH, request) == replicas[1].body_of(SPEECH, request)
    proxy.body_of(VOICES + "/Zo%C3%AB", method="DELETE")
    assert [replica.call(SPEECH, request).status for replica in replicas] == [400, 400]
