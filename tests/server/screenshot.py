"""Draws docs/page.png again, with the default voice."""

import tempfile
from pathlib import Path

from browser import chromium
from harness import ROOT, Server

TEXT = (
    "The ferry left the harbour at 6:15, while the town was still asleep. A ticket cost $3.40, "
    "and nobody on board said much. Would they reach the island before the rain?"
)

with tempfile.TemporaryDirectory() as folder, chromium() as browser:
    server = Server(["--voices", folder], folder, Path(folder) / "log")
    try:
        page = browser.new_page(viewport={"width": 800, "height": 600})
        page.goto(server.url)
        page.get_by_label("Text").fill(TEXT)
        page.get_by_role("button", name="Speak").click()
        page.locator("#download:enabled").wait_for()
        page.get_by_role("button", name="Pause").click()
        while page.locator("mark").all_inner_texts() != ["$3.40,"]:
            page.get_by_label("Position").press("ArrowRight")
        page.locator("h1").click()
        page.screenshot(path=ROOT / "docs/page.png", full_page=True)
    finally:
        server.stop()
