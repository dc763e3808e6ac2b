"""Debian's headless Chromium, with a made-up microphone and no way off this machine."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

OPTIONS = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
]


@contextmanager
def chromium():
    with sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path="/usr/bin/chromium-headless-shell", args=OPTIONS
        )
