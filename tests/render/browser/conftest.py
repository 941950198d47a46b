import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.render.browser.pages import IN_FIREFOX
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
FIREFOX_PREFERENCES = {
    "app.normandy.enabled": False,
    "app.update.auto": False,
    "browser.region.update.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "extensions.update.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.unified": False,
}
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    program = "firefox-esr" if IN_FIREFOX else "chromium"
    require(program)
    path = shutil.which(program)
    with sync_playwright() as playwright:
        if IN_FIREFOX:
            # This channel drives a stock Firefox, over WebDriver BiDi.
            yield playwright.firefox.launch(
                channel="moz-firefox", executable_path=path, firefox_user_prefs=FIREFOX_PREFERENCES
            )
        else:
            # Chromium's sandbox does not start as root.
            yield playwright.chromium.launch(executable_path=path, args=FLAGS, chromium_sandbox=os.geteuid() != 0)


@pytest.fixture
def visit(browser):
    """Every test that uses it also shows that its page asks for nothing else and logs no error."""
    contexts, complaints = [], []

    def open_page(path, place="", **device):
        contexts.append(browser.new_context(offline=True, **({"viewport": {"width": 1280, "height": 800}} | device)))
        page = contexts[-1].new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error.message))
        page.on("request", lambda request: request.url.startswith(path.as_uri()) or complaints.append(request.url))
        page.goto(path.as_uri() + place)
        page.complaints = complaints
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert complaints == []
