"""Headless Chromium, for the tests of pages."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def open_page(browser):
    """Opens an address in a new tab. No page may fail, or be refused anything by its own policy."""
    context, complaints = browser.new_context(viewport={"width": 1280, "height": 800}), []
    context.set_default_timeout(60_000)

    def opened(address):
        page = context.new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.goto(address)
        return page

    yield opened
    context.close()
    assert [one for one in complaints if "net::ERR_CONNECTION" not in one] == []  # some tests stop the server
