import os
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, Server

os.environ.update(HF_HUB_OFFLINE="1", UTTER_CACHE="off", no_proxy="*", NO_PROXY="*")
os.environ.pop("UTTER_API_KEY", None)


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    subprocess.run([BUILD / "tests/server/server_models", folder], check=True)
    return folder


@pytest.fixture
def serve(models, tmp_path):
    """Starts servers that share a voices folder. Those still running at the end must stop well."""
    started = []

    def start(*options, build=BUILD):
        # With any load allowed, no test depends on the machine's speed.
        any_load = "--limit", "load_percent=100000000"
        options = ["--voices", tmp_path / "voices", "--threads", "1", *any_load, *options]
        started.append(Server(options, models, tmp_path / f"{len(started)}.log", build))
        return started[-1]

    yield start
    try:
        for server in started:
            if server.process.returncode is None:
                server.stop()
    finally:
        for server in started:
            server.kill()


@pytest.fixture
def serve_sanitized(serve, monkeypatch):
    """Starts a server that ThreadSanitizer ends at its first report."""
    if not (build := os.environ.get("UTTER_THREAD_BUILD")):
        pytest.skip("UTTER_THREAD_BUILD names no build with -DUTTER_SANITIZE=thread")
    monkeypatch.setenv("TSAN_OPTIONS", "halt_on_error=1")

    def start(*options):
        server = serve(*options, build=Path(build))
        assert "libtsan" in Path(f"/proc/{server.process.pid}/maps").read_text()
        return server

    return start
