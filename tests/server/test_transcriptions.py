"""OpenAI's own package against the two routes that listen, beside the command."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from harness import BUILD, PIPER, TRANSCRIPTIONS, WHISPER, form_of, noise, wait_until

# The tiny model is unsure of everything, so each window would get all of its tries.
ONE_TRY = "temperature_increment_on_fallback"
ASK = {"model": "whisper-1", "extra_body": {ONE_TRY: 0}}
CLIP = ("clip.wav", noise(5))


def audio_of(server):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused", max_retries=0).audio


@pytest.fixture
def heard(models, tmp_path):
    """The command's subtitles, in the format of an extension."""

    def run(extension, *options):
        clip, subtitles = tmp_path / "clip.wav", tmp_path / f"clip.{extension}"
        clip.write_bytes(CLIP[1])
        command = ["transcribe", *WHISPER, clip, f"--set={ONE_TRY}=0", "--subtitles", subtitles]
        subprocess.check_output([BUILD / "utter", *command, *options], cwd=models)
        return subtitles.read_text("utf-8")

    return run


def texts(subtitles):
    return [sentence["text"] for sentence in json.loads(subtitles)["sentences"]]


def test_every_format_has_the_commands_words(serve, heard):
    server = serve(*PIPER, *WHISPER)
    create = audio_of(server).transcriptions.create
    timed = ASK | {"file": CLIP, "timestamp_granularities": ["segment", "word"]}
    verbose = create(**timed, response_format="verbose_json")
    sentences = json.loads(heard("json"))["sentences"]
    assert [s.text.strip() for s in verbose.segments] == [s["text"] for s in sentences] != []
    assert [(w.word, w.start, w.end) for w in verbose.words] == [
        (w["text"], w["start"], w["end"]) for s in sentences for w in s["words"]
    ]
    assert verbose.text == "".join(s.text for s in verbose.segments)
    assert verbose.duration == 5 and verbose.language in ("english", "german", "japanese")
    type(verbose).model_validate(verbose.to_dict())

    plain = create(**ASK, file=CLIP)
    assert plain.text == verbose.text and plain.usage.seconds == 5
    assert create(**ASK, file=CLIP, response_format="text") == verbose.text + "\n"
    assert create(**ASK, file=CLIP, response_format="verbose_json").words is None
    for kind in "srt", "vtt":
        assert create(**timed, response_format=kind) == heard(kind)
    *deltas, done = create(**ASK, file=CLIP, stream=True)
    assert [event.delta for event in deltas] == [s.text for s in verbose.segments]
    assert (done.type, done.text) == ("transcript.text.done", verbose.text)
    assert server.metric('utter_audio_seconds_total{model="ears"}') == 7 * 5


def test_language_prompt_and_translation(serve, heard):
    audio = audio_of(serve(*WHISPER))
    verbose = ASK | {"file": CLIP, "response_format": "verbose_json", "prompt": "a cat"}
    german = audio.transcriptions.create(**verbose, language="de")
    assert german.language == "german"
    assert [s.text.strip() for s in german.segments] == texts(heard("json", "-lde", "-p", "a cat"))
    english = audio.translations.create(**verbose)
    assert (english.language, english.task) == ("english", "translate")
    want = texts(heard("json", "--translate", "-p", "a cat"))
    assert [s.text.strip() for s in english.segments] == want
    for kind, start in ("text", ""), ("srt", "1\n00:00:0"), ("vtt", "WEBVTT\n\n00:00:0"):
        reply = audio.translations.create(**ASK, file=CLIP, response_format=kind)
        assert reply.startswith(start) and reply.strip()
    assert audio.translations.create(**verbose, temperature=0.5).segments[0].temperature == 0.5


def test_odd_recordings_and_mistakes(serve):
    create = audio_of(serve(*WHISPER, "--limit", "upload_bytes=400000")).transcriptions.create
    assert create(**ASK, file=("silence.wav", noise(5, gain=0))).text == ""
    for fields, param, words in [
        ({"file": ("a.wav", b"")}, "file", "empty"),
        ({"file": ("a.wav", noise(0))}, "file", "the recording holds no audio"),
        ({"file": ("a.wav", CLIP[1][:100000])}, "file", "the recording is cut short"),
        ({"file": ("a.wav", b"words")}, "file", "the recording is not audio"),
        ({"language": "xx"}, "language", "one of en, de, ja"),
        ({"temperature": 3}, "temperature", "0 to 1"),
        ({"response_format": "diarized_json"}, "response_format", "verbose_json"),
        ({"timestamp_granularities": ["letter"]}, "timestamp_granularities", "word or segment"),
        ({"include": ["logprobs"]}, "include", "does not support"),
        ({"stream": True, "response_format": "srt"}, "stream", "only text"),
    ]:
        with pytest.raises(openai.BadRequestError, match=words) as refusal:
            create(**ASK | {"file": CLIP} | fields)
        assert refusal.value.param == param
    with pytest.raises(openai.APIStatusError, match="upload_bytes"):
        create(**ASK, file=("long.wav", noise(20)))
    with pytest.raises(openai.BadRequestError, match="cannot transcribe"):
        audio_of(serve(*PIPER)).transcriptions.create(**ASK, file=CLIP)


def test_requests_share_the_queue_and_stop_with_their_clients(serve):
    server = serve(*WHISPER, "--limit=large_streams=1", "--limit=queue=3", "--limit=uploads=0")
    create = audio_of(server).transcriptions.create
    want = create(**ASK, file=CLIP).text
    with ThreadPoolExecutor(3) as pool:
        endless = form_of(file=noise(780), logprob_threshold=b"0", **{ONE_TRY: b"0.01"})
        with server.send(TRANSCRIPTIONS, *endless):
            wait_until(lambda: server.metric("utter_requests_active") == 1)
            waiting = [pool.submit(create, **ASK, file=CLIP) for _ in range(3)]
            wait_until(lambda: server.metric("utter_requests_queued") == 3)
            with pytest.raises(openai.InternalServerError, match="3 waiting"):
                create(**ASK, file=CLIP)
        assert [request.result().text for request in waiting] == [want] * 3
    wait_until(lambda: server.metric(f'utter_requests_total{{route="{TRANSCRIPTIONS}",status="499'))
