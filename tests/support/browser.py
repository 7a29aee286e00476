"""Chromium, with no traffic of its own."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright


@contextmanager
def browser_page(viewport):
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium") or shutil.which("google-chrome"),
            args=["--disable-background-networking", "--disable-component-update", "--disable-quic"],
            env={**os.environ, "LD_LIBRARY_PATH": ""},
        )
        page = browser.new_page(viewport=viewport)
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        browser.close()
    assert not errors
