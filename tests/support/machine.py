"""Programs that a test needs from the machine."""

import os
import shutil
import socket
import time
from contextlib import contextmanager

import pytest


def need(program, path=None):
    """The program's path. Without it the test skips, unless skips are forbidden."""
    found = shutil.which(program) or (path and shutil.which(program, path=path))
    if not found:
        (pytest.fail if os.environ.get("SENTINEL_TEST_NO_SKIPS") else pytest.skip)(f"{program} is not installed")
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, seconds=120):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"nothing after {seconds} s"
        time.sleep(0.25)
    return value


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    executable = need("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=executable,
            args=["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
