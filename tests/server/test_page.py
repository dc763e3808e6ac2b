"""The page, in headless Chromium."""

import io
import itertools
import json
import re
import struct
import wave
import zipfile

import pytest
from browser import chromium
from harness import (
    DIA,
    NEOX,
    PATIENCE,
    PIPER,
    SPEAKERS,
    SPEECH,
    TRANSCRIPTIONS,
    TRANSLATIONS,
    WHISPER,
    form_of,
    noise,
    tone,
    wait_until,
)
from playwright.sync_api import expect

expect.set_options(timeout=1000 * PATIENCE / 4)

# Notes each block that goes to the loudspeaker, as [its first frame, its samples].
EAR = """
window.heard = [];
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (when) {
  const samples = Array.from(this.buffer.getChannelData(0), (sample) => sample * 32768);
  heard.push([Math.round(when * this.context.sampleRate), samples]);
  start.call(this, when);
};
"""
INKED_SHARE = """(canvas) => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return data.filter((value, at) => at % 4 === 3 && value).length / (data.length / 4);
}"""
DROP = """([name, bytes]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
ENDLESS = "Keep rowing. " * 7000


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser, serve):
    """Opens a server's page, which must throw nothing and fetch nothing from elsewhere."""
    faults = []

    def open_page(server, **device):
        page = browser.new_context(**device).new_page()
        own = server.url, "blob:", "data:"
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line))
        page.add_init_script(EAR)
        page.goto(server.url)
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert not faults


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def speak(page, text):
    page.locator("#text").fill(text)
    button(page, "Speak").click()


def tab_to(page, target):
    for _ in range(30):
        if target.evaluate("(element) => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab does not reach {target}")


def download(page):
    expect(button(page, "Download")).to_be_enabled()
    tab_to(page, button(page, "Download"))
    with page.expect_download() as started:
        page.keyboard.press("Enter")
    return started.value.path()


def drop(page, name, content):
    expect(page.locator("[role=tabpanel]").filter(visible=True)).to_be_visible()
    page.evaluate(DROP, [name, list(content)])


def request_of(page, name):
    """The fields that a button sends."""
    with page.expect_request(f"**{SPEECH}") as sent:
        button(page, name).click()
    return sent.value.post_data_json


def epub(*bodies):
    names = [f"{i}.html" for i in range(len(bodies))]
    items = "".join(f'<item id="{n}" href="{n}" media-type="text/html"/>' for n in names)
    spine = "".join(f'<itemref idref="{n}"/>' for n in names)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr(
            "META-INF/container.xml",
            '<container><rootfiles><rootfile full-path="a.opf"/></rootfiles></container>',
        )
        book.writestr(
            "a.opf",
            "<package><metadata><title>&lt;u>Tides</title></metadata>"
            f"<manifest>{items}</manifest><spine>{spine}</spine></package>",
        )
        for name, body in zip(names, bodies, strict=True):
            book.writestr(name, f"<html><body>{body}</body></html>")
    return file.getvalue()


def seed_of(page):
    expect(page.locator("#status")).to_contain_text("Take number")
    return int(re.search(r"number (\d+)", page.locator("#status").inner_text())[1])


def test_by_keyboard_what_is_heard_and_saved_is_what_was_sent(serve, visit):
    server = serve(*NEOX, *PIPER, *SPEAKERS)
    page = visit(server)
    expect(page.locator("#text")).to_be_focused()
    names = [re.compile(f"^{name}") for name in ("Medium", "Ash", "Birch", "Cedar")]
    expect(page.locator("#voice option")).to_have_text(names)
    text = "Left at the mill. Right."
    page.keyboard.press("Control+a")
    page.keyboard.type(text)
    tab_to(page, page.locator("#voice"))
    page.keyboard.type("b")
    page.keyboard.press("Control+Enter")

    request = {"model": "speakers", "voice": "birch", "input": text, "seed": seed_of(page)}
    sound = server.body_of(SPEECH, request | {"response_format": "pcm", "sample_rate": 16000})
    expect(page.locator("#caption")).to_have_text("Right.")
    expect(button(page, "Play")).to_be_visible()
    heard = [sample for _, block in page.evaluate("heard") for sample in block]
    assert struct.pack(f"<{len(heard)}h", *heard) == sound
    assert page.locator("#waveform").evaluate(INKED_SHARE) > 0.02

    with wave.open(str(download(page))) as file:
        assert (file.getframerate(), file.readframes(file.getnframes())) == (16000, sound)
    tab_to(page, page.locator("#format"))
    page.keyboard.press("ArrowDown")
    assert download(page).read_bytes() == server.body_of(SPEECH, request)

    tab_to(page, page.locator("#position"))
    page.keyboard.press("Home")
    expect(page.locator("#caption")).to_have_text("Left at the mill.")
    for _ in range(10):
        page.keyboard.press("ArrowRight")
    expect(page.locator("#caption mark")).to_have_text("Left")

    page.evaluate("heard.length = 0")
    button(page, "Play").press("Space")
    wait_until(lambda: page.evaluate("heard.length") > 1)
    for (start, block), (after, _) in itertools.pairwise(page.evaluate("heard")):
        assert after == start + len(block)


def test_it_plays_while_the_rest_is_made_and_escape_stops_the_work(serve, visit):
    server = serve(*PIPER)
    page = visit(server)
    speak(page, ENDLESS)
    expect(page.locator("#caption mark")).to_be_visible()
    wait_until(lambda: float(page.locator("#position").input_value()) > 0)
    assert server.metric("utter_requests_active") == 1
    page.keyboard.press("Escape")
    expect(page.locator("#status")).to_have_text("Stopped.")
    wait_until(lambda: server.metric(f'utter_requests_total{{route="{SPEECH}",status="499"}}'))


def test_failures_are_shown(serve, visit):
    server = serve(*PIPER)
    page = visit(server)
    speak(page, "  ")
    expect(page.locator("#status")).to_contain_text("there is no input")
    speak(page, ENDLESS)
    expect(page.locator("#caption")).to_have_text("Keep rowing.")
    server.kill()
    expect(page.locator("#status")).to_contain_text("the connection broke")
    expect(button(page, "Download")).to_be_disabled()


def test_markup_stays_text(serve, visit):
    markup = "<img src=x onerror=alert(1)>"
    page = visit(serve("-m", "<u>medium=medium.onnx"))
    expect(page.locator("#only-voice")).to_contain_text("<u>medium")
    page.get_by_text("Settings").click()
    page.get_by_label("Take number").fill("5")
    speak(page, f"Type `{markup}` here.")
    assert seed_of(page) == 5
    expect(page.locator("#caption")).to_contain_text(markup)
    expect(page.locator("main img, main u")).to_have_count(0)


def test_it_asks_for_the_key(serve, visit):
    page = visit(serve(*PIPER, "--api-key", "sesame"))
    expect(page.locator("#key")).to_be_focused()
    page.locator("#key").fill("clé 音")
    page.keyboard.press("Enter")
    expect(page.locator("#page-status")).to_contain_text("not this server's key")
    page.locator("#key").fill("sesame")
    page.keyboard.press("Enter")
    expect(page.locator("#text")).to_be_focused()
    page.reload()
    speak(page, "Open.")
    expect(page.locator("#caption")).to_have_text("Open.")


def test_voices_are_recorded_uploaded_and_deleted(serve, visit, tmp_path):
    page = visit(serve(*DIA))
    page.get_by_text("Add a voice").click()

    def save(name):
        expect(page.locator("#preview")).to_be_visible()
        page.get_by_label("Words in the recording").fill("[S1] Ah.")
        page.get_by_label("Name").fill(name)
        page.keyboard.press("Enter")
        expect(page.locator("#voice-status")).to_contain_text(f"{name} is saved")
        expect(page.locator("#voice :checked")).to_have_text(f"{name} (cloned)")
        assert (tmp_path / f"voices/dia/{name}.voice").exists()

    button(page, "Record").click()
    expect(page.locator("#voice-status")).to_have_text("Recording…")
    page.wait_for_timeout(1000)
    button(page, "Stop recording").click()
    save("Mine")
    file = {"name": "a.WAV", "mimeType": "audio/wav", "buffer": tone()}
    page.locator("#clip").set_input_files(file)
    save("Zoë")

    page.get_by_text("Settings").click()
    page.get_by_label("Longest piece").fill("60")
    page.locator("#text").fill("Hi.")
    assert request_of(page, "Speak")["voice"] == "Zoë"
    expect(button(page, "Download")).to_be_enabled()

    page.on("dialog", lambda dialog: dialog.accept())
    button(page, "Delete Zoë").click()
    expect(page.locator("#voice option")).to_have_text([re.compile("^A new"), "Mine (cloned)"])


def test_it_opens_with_a_sample_and_remembers_the_users_choices(serve, visit):
    page = visit(serve("-m", "en_GB-ann_lee-x_low=medium.onnx", *SPEAKERS))
    expect(page.locator("#voice :checked")).to_have_text(
        re.compile(r"Ann lee \(.*very low quality")
    )
    first = request_of(page, "Speak")
    assert first["input"].startswith("The ferry") and "noise_w" not in first

    page.locator("#text").fill("My own.")
    page.locator("#voice").select_option(index=3)
    page.get_by_label("Speed").press("ArrowRight")
    page.get_by_text("Settings").click()
    page.get_by_label("Rhythm").press("Home")
    page.reload()
    choices = {"voice": "cedar", "speed": 1.1, "noise_w": 0}
    sample = request_of(page, "Hear a sample")
    assert sample.items() >= choices.items() and sample["input"].startswith("Hello")
    wait_until(lambda: page.evaluate("heard.length"))
    assert request_of(page, "Speak").items() >= (choices | {"input": "My own."}).items()

    page.get_by_text("Settings").click()
    button(page, "Restore the defaults").click()
    restored = request_of(page, "Speak")
    assert restored["speed"] == 1 and "noise_w" not in restored


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        (PIPER, {"speaking"}),
        (SPEAKERS + WHISPER, {"tabs", "speaking", "voice"}),
        (DIA, {"speaking", "cloning"}),
        (WHISPER + NEOX, {"transcribing"}),
        (NEOX, {"page-status"}),
    ],
)
def test_it_shows_only_what_the_models_can_do(serve, visit, options, shown):
    page = visit(serve(*options))
    for part in shown:
        expect(page.locator(f"#{part}")).to_be_visible()
    for part in {"tabs", "speaking", "voice", "cloning", "transcribing", "page-status"} - shown:
        expect(page.locator(f"#{part}")).to_be_hidden()


def test_dropped_documents_are_read(serve, visit):
    page = visit(serve(*PIPER))
    text, status = page.locator("#text"), page.locator("#status")
    drop(page, "a.TXT", "\ufeffZoë rows.\r\n".encode())
    expect(text).to_have_value("Zoë rows.\n")
    drop(page, "b.txt", "Zoë sails.".encode("utf-16"))
    expect(text).to_have_value("Zoë sails.")

    unseen = "<img src=x><script>alert(1)</script><span hidden=''> unseen</span>"
    long = "<h1>Flood</h1><div>" + "<p>It rose and rose.</p>" * 2000 + "<p>High.</p></div>"
    drop(page, "c.epub", epub(f"<h1>Ebb</h1><p>It fell{unseen}.</p>", long))
    expect(text).to_have_value("Ebb\n\nIt fell.")
    expect(page.locator("#book")).to_have_text("<u>Tides")
    assert request_of(page, "Speak")["markup"] == "html"
    expect(page.locator("#caption")).to_have_text("It fell.")
    words = ""
    for part in 1, 2:
        page.locator("#chapter").select_option(index=part)
        words += text.input_value()
    assert words.count("It rose and rose.") == 2000 and words.endswith("High.")
    text.fill("Edited.")
    assert request_of(page, "Speak")["input"] == "Edited."
    seed_of(page)

    drop(page, "d.rtf", b"{\\rtf1 A}")
    expect(status).to_contain_text("the document is RTF")
    drop(page, "e.wav", tone())
    expect(page.locator("#page-status")).to_contain_text("no model that listens")
    expect(text).to_have_value("Edited.")


def test_recordings_are_transcribed(serve, visit):
    server = serve(*PIPER, *WHISPER)
    page = visit(server)
    status, clip = page.locator("#transcript-status"), noise(2)
    drop(page, "talk.wav", clip)
    expect(status).to_have_text("Done.")
    words = json.loads(server.body_of(TRANSCRIPTIONS, *form_of(file=clip)))["text"]
    assert page.locator("#transcript").input_value().split() == words.split() != []
    page.locator("#transcript-format").select_option("srt")
    with page.expect_download() as started:
        button(page, "Download").click()
    assert started.value.suggested_filename == "talk.srt"
    assert b" --> " in started.value.path().read_bytes()
    with page.expect_request(f"**{TRANSLATIONS}"):
        page.get_by_label("Translate into English").check()

    drop(page, "bad.mp3", b"no sound")
    expect(status).to_contain_text("Failed: ")
    button(page, "Record").click()
    expect(status).to_have_text("Recording…")
    page.wait_for_timeout(500)
    button(page, "Stop recording").click()
    expect(status).to_have_text(re.compile("Done|No words"))
    page.get_by_role("tab", selected=True).press("ArrowLeft")
    expect(page.locator("#text")).to_be_visible()


def test_it_fits_a_phone(serve, visit):
    screen = {"width": 320, "height": 568}
    page = visit(serve(*PIPER, *DIA, *WHISPER), viewport=screen, is_mobile=True, has_touch=True)
    page.locator("#text").fill("A" + "h" * 100)
    button(page, "Speak").tap()
    expect(page.locator("#caption")).to_contain_text("Ahh")
    page.locator("#voice").select_option(index=1)
    for summary in page.locator("summary").all():
        summary.tap()
    assert page.evaluate("document.documentElement.scrollWidth") == screen["width"]
    controls = page.locator("button, input, select, summary, textarea").filter(visible=True).all()
    assert len(controls) > 15
    for control in controls:
        box = control.bounding_box()
        assert min(box["width"], box["height"]) >= 44, control
