"""The Chromium on PATH, driven by Playwright, and a watch on what its pages do."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

WIDE = {"width": 1280, "height": 800}
NARROW = {"width": 375, "height": 740}
_PATIENCE_MS = 60_000
_OFFLINE_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    program = shutil.which("chromium")
    assert program, "Chromium is not on PATH. Install the packages in tools/system-packages.txt."
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_OFFLINE_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def tab(browser, url, token=None, **options):
    """A page with cookies of its own. A script error, a breach of the policy or an outside request fails the test."""
    faults = []

    def note_breach(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def note_outsider(request):
        if not request.url.startswith((f"{url}/", "data:")):  # A player's own controls are data: URLs.
            faults.append(request.url)

    with browser.new_context(base_url=url, **{"viewport": WIDE} | options) as context:
        context.set_default_timeout(_PATIENCE_MS)
        if token:
            context.request.get("/console/login", params={"token": token}, max_redirects=0)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", note_breach)
        page.on("request", note_outsider)
        yield page
    assert not faults
