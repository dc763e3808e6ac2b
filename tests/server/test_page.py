"""The page, in headless Chromium."""

import itertools
import re
import struct
import wave

import pytest
from browser import chromium
from harness import DIA, NEOX, PATIENCE, PIPER, SPEAKERS, SPEECH, tone, wait_until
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


def seed_of(page):
    expect(page.locator("#status")).to_contain_text("Seed")
    return int(re.search(r"Seed (\d+)", page.locator("#status").inner_text())[1])


def test_by_keyboard_what_is_heard_and_saved_is_what_was_sent(serve, visit):
    server = serve(*NEOX, *PIPER, *SPEAKERS)
    page = visit(server)
    expect(page.locator("#text")).to_be_focused()
    expect(page.locator("#model option")).to_have_text(["medium", "speakers"])
    text = "Left at the mill. Right."
    page.keyboard.type(text)
    tab_to(page, page.locator("#model"))
    page.keyboard.press("ArrowDown")
    expect(page.locator("#voice option")).to_have_text(["Default", "ash", "birch", "cedar"])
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
    expect(page.locator("#model option")).to_have_text("<u>medium")
    page.get_by_text("Settings").click()
    page.get_by_label("seed").fill("5")
    speak(page, f"Type `{markup}` here.")
    assert seed_of(page) == 5
    expect(page.locator("#caption")).to_contain_text(markup)
    expect(page.locator("main img, main u")).to_have_count(0)


def test_it_asks_for_the_key(serve, visit):
    page = visit(serve(*PIPER, "--api-key", "sesame"))
    expect(page.locator("#key")).to_be_focused()
    page.locator("#key").fill("clé 音")
    page.keyboard.press("Enter")
    expect(page.locator("#status")).to_contain_text("not this server's key")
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
        expect(page.locator("#voice")).to_have_value(name)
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
    page.get_by_label(re.compile("^max_tokens")).fill("60")
    with page.expect_request(f"**{SPEECH}") as sent:
        speak(page, "Hi.")
    assert sent.value.post_data_json["voice"] == "Zoë"
    expect(button(page, "Download")).to_be_enabled()

    page.on("dialog", lambda dialog: dialog.accept())
    button(page, "Delete Zoë").click()
    expect(page.locator("#voice option")).to_have_text(["Default", "Mine"])


def test_it_fits_a_phone(serve, visit):
    screen = {"width": 320, "height": 568}
    page = visit(serve(*PIPER, *DIA), viewport=screen, is_mobile=True, has_touch=True)
    page.locator("#text").fill("A" + "h" * 100)
    button(page, "Speak").tap()
    expect(page.locator("#caption")).to_contain_text("Ahh")
    page.locator("#model").select_option("dia")
    for summary in page.locator("summary").all():
        summary.tap()
    assert page.evaluate("document.documentElement.scrollWidth") == screen["width"]
    controls = page.locator("button, input, select, summary, textarea").filter(visible=True).all()
    assert len(controls) > 15
    for control in controls:
        box = control.bounding_box()
        assert min(box["width"], box["height"]) >= 44, control
