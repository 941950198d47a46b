import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.toolchains import require

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    require("chromium")
    with sync_playwright() as playwright:
        # Chromium's sandbox does not start as root.
        has_sandbox = os.geteuid() != 0
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=FLAGS, chromium_sandbox=has_sandbox
        )


@pytest.fixture
def visit(browser):
    """Every test that uses it also shows that its page asks for nothing else and logs no error."""
    contexts, complaints = [], []

    def open_page(path, place="", **device):
        contexts.append(browser.new_context(offline=True, **({"viewport": {"width": 1280, "height": 800}} | device)))
        page = contexts[-1].new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: request.url.startswith(path.as_uri()) or complaints.append(request.url))
        page.goto(path.as_uri() + place)
        page.complaints = complaints
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert complaints == []
