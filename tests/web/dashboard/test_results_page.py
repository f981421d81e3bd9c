"""A collection's results on the dashboard, in real Chromium."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browsers import find_barriers
from tests.fleets import LIGHT_BUCKETS, OS, START, TEXT, Fleet, read_csv, spread
from tests.layouts import find_cuts
from tests.servers import EXAMS, make_report

MARKUP = "</title></textarea>\"'><img class=planted src=x onerror=alert(1)>{{7*7}}"


@pytest.fixture
def owner(owner):
    owner.set_viewport_size({"width": 390, "height": 800})
    owner.set_default_timeout(120_000)
    return owner


def download(page, name):
    with page.expect_download() as started:
        page.get_by_role("link", name=name, exact=True).click()
    return started.value.suggested_filename, read_csv(started.value.path().read_text())


def check_layout(page):
    assert find_barriers(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert find_cuts(page) == []


def test_subgroups_and_their_downloads(owner, server):
    server.create(EXAMS)
    rows = (
        [("yes", "First")] * 7 + [("no", "First")] * 13 + [("yes", "=Second")] * 14 + [("no", "=Second")] * 6
    )
    server.upload([make_report("once", cheated=x, year=year) for x, year in rows * 3] + [7], "exams")
    server.http.post("/v1/collections/exams/close")
    owner.goto(f"{server.url}/dashboard/c/exams")
    expect(owner.locator("#expiry")).to_contain_text("erased after 2027-01-07")
    owner.get_by_label("Subgroups").select_option(label="Which year?")
    owner.get_by_role("button", name="Update the results").click()
    expect(owner.locator("#result-cheated")).to_contain_text("It differs by “Which year?”")
    expect(owner.locator("#refusals")).to_contain_text("1 time: It is not in the form")
    check_layout(owner)

    _, results = download(owner, "Results")
    assert [row["group"] for row in results if row["text"] == "Have you cheated?"] == [
        "First",
        "'=Second",
        "",
    ]
    name, responses = download(owner, "All responses")
    command = f"deniable survey estimate {name} --column cheated --design two-coin --by year"
    expect(owner.locator("#downloads")).to_contain_text(command)
    assert len(responses) == 120 and download(owner, "Codebook")[1][0]["command"] == command


def test_windows_changes_subgroups_trends_and_candidates(owner, server):
    minutes = {"range": [0, 600], "buckets": LIGHT_BUCKETS}
    questions = {"version": TEXT, "start_ms": START, "minutes": minutes, "os": OS | {"text": MARKUP}}
    names = {"version": ["older", MARKUP]}
    fleet = Fleet(server, 600, questions, names, ask=1, together=[["version", "start_ms"]])
    server.http.put("/v1/collections/tool/candidates?question=version", json={"candidates": []})
    for day, new in ((27, 0), (28, 30), (29, 200), (30, 400)):
        starts = np.r_[spread(600 - new, 0.2, 0.6, 0.2), spread(new, 0, 0.1, 0.3, 0.6)]
        versions = (np.arange(600) >= 600 - new).astype(int)
        fleet.report(day, version=versions, start_ms=starts, minutes=spread(600, 0.7, 0.3))
    fleet.report(31, range(3), version=versions)

    owner.goto(f"{server.url}/dashboard/c/tool?period=nonsense")
    expect(owner.get_by_role("alert")).to_contain_text("the period must be")
    owner.get_by_label("Candidates for version").set_input_files(
        {"name": "list.txt", "mimeType": "text/plain", "buffer": f"older\r\n{MARKUP}\r\n".encode("utf-16")}
    )
    owner.get_by_role("button", name="Look for these").click()
    expect(owner.locator("#result-version tbody tr").first).to_contain_text(MARKUP)
    expect(owner.locator("#trend-version tbody tr").last).to_contain_text("2026-12-31 (unfinished)")

    owner.get_by_label("Pooled back to").first.select_option("2026-12-29")
    owner.get_by_label("Compared with").select_option("previous")
    owner.get_by_label("Subgroups").select_option("version")
    owner.get_by_role("button", name="Update the results").click()
    expect(owner.locator("#result-version h2")).to_contain_text("2026-12-29..2026-12-30, 1,200 answers")
    expect(owner.locator("#result-version .finding")).to_contain_text("from 2026-12-27..2026-12-28")
    expect(owner.locator("#result-start_ms")).to_contain_text("Everyone")
    assert owner.locator(".planted").count() == 0
    check_layout(owner)
    row = download(owner, "Results")[1][0]
    assert (row["period"], row["versus"]) == ("2026-12-29..2026-12-30", "2026-12-27..2026-12-28")
    assert len({row["period"] for row in download(owner, "Trends")[1]}) == 5
