"""OpenAI's own package, given nothing but a base URL and a key."""

import asyncio
import base64
import json
import subprocess

import openai
import pytest
from harness import BUILD, DIA, NEOX, PIPER, SPEECH, tone, wait_until

TEXT = "Left. Right. Straight on."
SAY = {"model": "tts-1", "voice": "nova", "input": TEXT, "extra_body": {"seed": 7}}
LONG = {"input": "Keep rowing. " * 200, "response_format": "wav", "sentence_silence": 10}


def client_of(server, kind=openai.OpenAI, api_key="unused", **options):
    return kind(base_url=f"{server.url}/v1", api_key=api_key, **options)


@pytest.fixture
def command(models):
    return lambda *words: subprocess.check_output([BUILD / "utter", *words], cwd=models)


@pytest.fixture
def said(command):
    return lambda *options: command("say", *PIPER, TEXT, "--seed", "7", "-o", "-", *options)


def test_speech_is_the_commands(serve, said, tmp_path):
    speech = client_of(serve(*PIPER)).audio.speech
    reply = speech.create(**SAY)
    reply.write_to_file(tmp_path / "speech.mp3")
    assert reply.response.headers["Content-Type"] == "audio/mpeg"
    assert (tmp_path / "speech.mp3").read_bytes() == said("--format", "mp3")
    for form in "flac", "wav":
        assert speech.create(**SAY, response_format=form).content == said("--format", form), form
    assert b"OpusHead" in speech.create(**SAY, response_format="opus").content[:50]

    other = SAY | {"model": "gpt-4o-mini-tts", "voice": {"id": "marin"}, "instructions": "Calmly."}
    assert speech.create(**other, speed=2, response_format="wav").content == said("--speed", "2")


def test_speech_streams(serve, said):
    server = serve(*PIPER)
    create = client_of(server).audio.speech.with_streaming_response.create
    want = said("--format", "pcm", "--rate", "24000")
    with create(**SAY, response_format="pcm") as reply:
        assert b"".join(reply.iter_bytes()) == want

    with create(**SAY, response_format="pcm", stream_format="sse") as reply:
        *deltas, done = (json.loads(line[len("data:") :]) for line in reply.iter_lines() if line)
    assert b"".join(base64.b64decode(delta["audio"]) for delta in deltas) == want
    assert done["type"] == "speech.audio.done"

    with create(**SAY | {"extra_body": LONG}) as reply:
        parts = reply.iter_bytes(1000)
        assert next(parts).startswith(b"RIFF")
        assert server.metric("utter_requests_active") == 1
    wait_until(lambda: server.metric("utter_requests_active") == 0)

    async def listen():
        async with (
            client_of(server, openai.AsyncOpenAI) as client,
            client.audio.speech.with_streaming_response.create(
                **SAY, response_format="pcm"
            ) as reply,
        ):
            return b"".join([part async for part in reply.iter_bytes()])

    assert asyncio.run(listen()) == want


@pytest.mark.filterwarnings("ignore:deprecated")
def test_completions(serve, command):
    prompt = "The ferry left"
    want = command("complete", *NEOX, "-p", prompt, "-n", "16", "--temp", "0").decode()
    client = client_of(serve(*NEOX))
    ask = {"model": "gpt-3.5-turbo-instruct", "prompt": prompt, "temperature": 0}
    whole = client.completions.create(**ask)
    assert (whole.choices[0].text, whole.usage.completion_tokens) == (want, 16)

    *parts, last = client.completions.create(
        **ask, stream=True, stream_options={"include_usage": True}
    )
    assert "".join(part.choices[0].text for part in parts) == want
    assert (parts[-1].choices[0].finish_reason, last.usage) == ("length", whole.usage)

    # Prompts start together, so a long one is refused before the stream opens.
    with pytest.raises(openai.BadRequestError, match="context of 160"):
        client.completions.create(**ask | {"prompt": ["A", "x " * 200]}, stream=True)


def test_models_and_voices(serve):
    client = client_of(serve(*PIPER, *DIA))
    assert [model.id for model in client.models.list()] == ["medium", "dia"]
    assert client.models.retrieve("tts-1").id == "medium"
    voice = client.audio.voices.create(
        name="Zoë", audio_sample=("a.wav", tone()), consent="yes", extra_body={"text": "[S1] Ah."}
    )
    reply = client.audio.speech.create(
        model="tts-1", voice={"id": voice.id}, input="Hi.", extra_body={"max_tokens": 60}
    )
    assert reply.response.headers["X-Utter-Model"] == "dia" and reply.content


def test_errors_become_its_exceptions(serve):
    server = serve(*PIPER, "--api-key", "sesame")
    with pytest.raises(openai.AuthenticationError) as caught:
        client_of(server).models.list()
    assert caught.value.code == "invalid_api_key"
    client = client_of(server, api_key="sesame")
    with pytest.raises(openai.BadRequestError, match="wma") as caught:
        client.audio.speech.create(**SAY, response_format="wma")
    assert (caught.value.type, caught.value.param) == ("invalid_request_error", "response_format")
    with pytest.raises(openai.NotFoundError):
        client.models.retrieve("other")


def test_it_retries_a_busy_server(serve, said):
    server = serve(*PIPER, "--limit", "streams=1", "--limit", "queue=0")
    with server.send(SPEECH, LONG) as holder:
        held = holder.getresponse()
        hooks = {"response": [lambda reply: (statuses.append(reply.status_code), holder.close())]}
        statuses = []
        client = client_of(server, http_client=openai.DefaultHttpxClient(event_hooks=hooks))
        assert client.audio.speech.create(**SAY, response_format="wav").content == said()
    assert (held.status, statuses) == (200, [503, 200])


def test_a_stream_that_breaks_raises(serve):
    server = serve(*PIPER, "--limit", "drain_seconds=0")
    create = client_of(server).audio.speech.with_streaming_response.create
    with create(**SAY | {"extra_body": LONG}) as reply:
        server.process.terminate()
        with pytest.raises(Exception, match="incomplete chunked read|reset"):
            reply.read()
    assert server.process.wait() == 1
