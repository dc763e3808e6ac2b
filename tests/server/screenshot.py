"""Draws docs/page.png again, with two of Piper's voices and Whisper."""

import tempfile
from pathlib import Path

from browser import chromium
from harness import ROOT, Server

MODELS = ("-m", "en_US-ljspeech-medium", "-m", "en_GB-cori-high", "-m", "whisper-base")

with tempfile.TemporaryDirectory() as folder, chromium() as browser:
    server = Server([*MODELS, "--voices", folder], folder, Path(folder) / "log")
    try:
        page = browser.new_page(viewport={"width": 800, "height": 600})
        page.goto(server.url)
        page.get_by_role("button", name="Speak", exact=True).click()
        page.locator("#download:enabled").wait_for()
        page.get_by_role("button", name="Pause").click()
        while page.locator("mark").all_inner_texts() != ["$3.40,"]:
            page.get_by_label("Position").press("ArrowRight")
        page.locator("h1").click()
        # The times in the status line would be those of whatever machine drew the picture.
        page.locator("#status").evaluate("(line) => (line.hidden = true)")
        page.screenshot(path=ROOT / "docs/page.png", full_page=True)
    finally:
        server.stop()
