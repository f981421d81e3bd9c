"""Retakes docs/images/pages.png from a real collector with made-up answers: `python -m tools.screenshot`."""

import io
import secrets
import shutil
import tempfile
import tomllib
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
from PIL import Image
from playwright.sync_api import sync_playwright

from benchmarks.services import TOKEN
from deniable.examples import write_examples
from tests.servers import Server

TARGET = Path(__file__).parent.parent / "docs/images/pages.png"
HEIGHT, PHONE, DESKTOP, GAP = 900, 390, 900, 12


def fill(server, folder):
    write_examples(folder)
    server.create(tomllib.loads((folder / "exams.toml").read_text()))
    students = pd.read_csv(folder / "students.csv")
    reports = [
        {"id": secrets.token_hex(16), "period": "once", "answers": {"cheated": cheated.lower(), "year": year}}
        for cheated, year in zip(students.cheated, students.year, strict=True)
    ]
    for start in range(0, len(reports), 1000):
        server.upload(reports[start : start + 1000], "exams")


def take_survey(browser, url):
    page = browser.new_page(viewport={"width": PHONE, "height": HEIGHT})
    page.goto(f"{url}/s/exams")
    for answer in page.get_by_label("Yes", exact=True).all():
        if answer.is_visible():
            answer.check()
    page.get_by_role("button", name="Flip the coins").click()
    page.get_by_role("heading", name="a practice question").evaluate(
        "x => (x.scrollIntoView(), scrollBy(0, -28))"
    )
    return page.screenshot()


def take_results(browser, url):
    page = browser.new_page(viewport={"width": DESKTOP, "height": HEIGHT})
    page.goto(f"{url}/dashboard/c/exams")
    page.locator("input[type=password]").fill(TOKEN)
    page.keyboard.press("Enter")
    page.get_by_text("Sign out").wait_for()
    page.goto(f"{url}/dashboard/c/exams?by=year", wait_until="networkidle")
    page.evaluate("scrollBy(0, 60)")
    return page.screenshot()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        server = Server(f"{folder}/deniable.db", lambda: datetime.now(UTC))
        try:
            fill(server, Path(folder))
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            survey, results = take_survey(browser, server.url), take_results(browser, server.url)
        finally:
            server.stop()
    picture = Image.new("RGB", (PHONE + GAP + DESKTOP, HEIGHT), "white")
    picture.paste(Image.open(io.BytesIO(survey)), (0, 0))
    picture.paste(Image.open(io.BytesIO(results)), (PHONE + GAP, 0))
    picture.quantize(256).save(TARGET, optimize=True)
