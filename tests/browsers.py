"""The system's Chromium, driven by Playwright."""

import shutil
import sys
from pathlib import Path

import pytest

AXE = Path(sys.prefix) / "axe/node_modules/axe-core/axe.min.js"  # `make setup` installs it where npm is
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def without_cookies(browser, tmp_path):
    """A page in a profile whose owner has blocked all cookies, which blocks sites' storage too."""
    (settings := tmp_path / "profile/Default").mkdir(parents=True)
    (settings / "Preferences").write_text('{"profile": {"default_content_setting_values": {"cookies": 2}}}')
    contexts = []

    def open_page(url, **options):
        contexts.append(
            browser.browser_type.launch_persistent_context(
                settings.parent, executable_path=CHROMIUM, **options
            )
        )
        page = contexts[-1].new_page()
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()


@pytest.fixture
def visit(browser):
    """Opens a URL as a new person. A script error or a breach of the page's policy fails the test."""
    contexts, faults = [], []

    def open_page(url, before=None, **options):
        """`before` is a script that runs ahead of each page's own."""
        contexts.append(browser.new_context(**options))
        if before:
            contexts[-1].add_init_script(before)
        page = contexts[-1].new_page()
        page.set_default_timeout(20_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "console",
            lambda message: "Content Security Policy" in message.text and faults.append(message.text),
        )
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


def find_barriers(page):
    """What axe-core finds wrong with the page as it stands."""
    if not AXE.exists():
        pytest.skip("axe-core is not installed: make test needs npm for it")
    page.evaluate(AXE.read_text())
    return [(fault["id"], fault["nodes"][0]["html"]) for fault in page.evaluate("axe.run()")["violations"]]
