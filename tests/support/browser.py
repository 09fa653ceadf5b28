"""Opens a report in Chromium."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@contextmanager
def opened(path, **options):
    """Gives the page, and a list of all that it requested or complained of."""
    chromium = shutil.which("chromium")
    assert chromium, "this needs chromium on PATH"
    with sync_playwright() as playwright:
        page, events = (
            playwright.chromium.launch(executable_path=chromium, args=_OFFLINE).new_page(**options),
            [],
        )
        page.on("request", lambda request: events.append(request.url))
        for kind in ("console", "pageerror"):
            page.on(kind, lambda message: events.append(str(message)))
        page.goto(path.resolve().as_uri())
        yield page, events
