"""The OpenAPI file and the manual, beside what the server does."""

import json
import re
import subprocess

import jsonschema
from harness import (
    BUILD,
    COMPLETIONS,
    DIA,
    NEOX,
    PIPER,
    ROOT,
    SPEECH,
    TRANSCRIPTIONS,
    TRANSLATIONS,
    VOICES,
    WHISPER,
    form_of,
    tone,
    voice_form,
)

MANUAL = (ROOT / "docs/server.md").read_text(encoding="utf-8")
SAY = {"input": "Go on.", "voice": {"id": "nova"}, "speed": 2, "seed": 1}
USAGE = {"include_usage": True}
VERBOSE = {"response_format": b"verbose_json", "timestamp_granularities[]": b"word"}
REQUESTS = [
    *(("POST", SPEECH, SAY | {"response_format": form}) for form in ("opus", "flac", "wav", "pcm")),
    ("POST", SPEECH, SAY),
    ("POST", SPEECH, SAY | {"stream_format": "sse", "marks": True}),
    ("POST", SPEECH, SAY | {"voice": "nobody"}),
    ("POST", SPEECH, SAY | {"response_format": "mulaw"}),
    ("POST", "/v1/speak", {"text": "Go on."}),
    ("POST", COMPLETIONS, {"prompt": ["A", "B"], "stop": "x"}),
    ("POST", COMPLETIONS, {"prompt": "A", "stream": True, "stream_options": USAGE}),
    ("POST", TRANSCRIPTIONS, *form_of(file=tone(0.9), **VERBOSE)),
    ("POST", TRANSCRIPTIONS, *form_of(file=tone(0.9), stream=b"true")),
    ("POST", TRANSLATIONS, *form_of(file=tone(0.9), response_format=b"vtt")),
    ("POST", "/v1/documents", *form_of(file=b"# One\n\nGo on.", markup=b"markdown")),
    ("GET", "/v1/audio/models"),
    ("GET", "/v1/models"),
    ("GET", "/v1/models/{id}"),
    ("POST", VOICES, *voice_form("parallel", tone())),
    ("GET", VOICES),
    ("DELETE", VOICES + "/{id}"),
    ("GET", "/health"),
    ("GET", "/metrics"),
]


def closed(node):
    """A schema that also refuses the fields that it does not list."""
    if isinstance(node, list):
        return [closed(item) for item in node]
    if not isinstance(node, dict):
        return node
    extra = {"additionalProperties": False} if node.get("type") == "object" else {}
    return {key: closed(value) for key, value in node.items()} | extra


def values_in(body, media):
    if media == "text/event-stream":
        return [json.loads(line) for line in re.findall(rb"^data: ({.*)$", body, re.MULTILINE)]
    return [json.loads(body) if media == "application/json" else body.decode()]


def test_every_operation_answers_as_the_file_says(serve):
    server = serve(*PIPER, *DIA, *WHISPER, *NEOX)
    spec = closed(json.loads(server.body_of("/openapi.json")))
    root = jsonschema.Draft202012Validator(spec)
    answered = set()
    for method, path, *body in REQUESTS:
        operation = spec["paths"][path][method.lower()]
        if len(body) == 1:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            root.evolve(schema=schema).validate(body[0])
        reply = server.call(path.format(id="parallel"), *body, method=method)
        error = spec["components"]["responses"]["Error"]
        promise = operation["responses"]["200"] if reply.status == 200 else error
        for name, header in promise.get("headers", {}).items():
            assert reply.getheader(name) or header.get("required") is False
        media = reply.getheader("Content-Type").partition(";")[0]
        if schema := promise["content"][media].get("schema"):
            values = values_in(reply.body, media)
            root.evolve(schema={"minItems": 1, "items": schema}).validate(values)
        if reply.status == 200:
            answered.add((method, path))
    assert answered == {(m.upper(), path) for path, item in spec["paths"].items() for m in item}
    assert all(f"`{method} {path}`" in MANUAL for method, path in answered)


def test_the_manual_has_every_limit_and_metric(serve):
    usage = subprocess.check_output([BUILD / "utter", "serve", "--help"], text=True)
    limits = re.findall(r"^  (\w+)=(\d+)$", usage, re.MULTILINE)
    assert limits and all(f"| `{name}` | {int(value):,} |" in MANUAL for name, value in limits)
    names = re.findall(r"# TYPE (\w+)", serve(*PIPER).body_of("/metrics").decode())
    assert names and all(f"`{name}`" in MANUAL for name in names)
