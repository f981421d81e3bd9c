"""The owner's view, in real Chromium."""

import pytest
from playwright.sync_api import expect

from benchmarks.services import TOKEN
from deniable import survey
from deniable.collector.wording import DEFAULTS
from tests.browsers import find_barriers
from tests.collector.analysis.test_results import LIGHT, collect
from tests.servers import EXAMS, PAGES, make_report
from tests.statistical import assert_rate
from tests.web.respondent.test_survey_page import choose, expect_thanks, submit, wait_for_script

MARKUP = "</title></textarea>\"'><img class=planted src=x onerror=alert(1)>{{7*7}}"


@pytest.fixture
def owner(visit, server):
    page = visit(f"{server.url}/dashboard")
    for token in ("wrong", TOKEN):
        page.get_by_label("Admin token").fill(token)
        page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("heading", name="Your collections")).to_be_visible()
    return page


def answer(visit, link, people, script):
    """One browser, emptied for each person."""
    page = visit("about:blank", java_script_enabled=script)
    devtools = page.context.new_cdp_session(page)
    for chosen in people:
        devtools.send(
            "Storage.clearDataForOrigin",
            {"origin": link.partition("/s/")[0], "storageTypes": "cookies,indexeddb"},
        )
        page.goto(link)
        choose(wait_for_script(page) if script else page, chosen)
        submit(page)
        expect_thanks(page)


def test_a_survey_from_its_creation_to_its_deletion(owner, visit, server, tmp_path):
    owner.get_by_role("link", name="New survey").click()
    owner.get_by_label("Title").fill("Exam habits")
    owner.get_by_label("Question text").fill("Have you cheated?")
    expect(owner.locator("#forecast-0")).to_contain_text("ε = 1.0987")
    expect(owner.locator("#forecast-0")).to_contain_text("1,399 responses")
    owner.get_by_label("Design").select_option("coin:truth=1/3")
    expect(owner.locator("#forecast-0")).to_contain_text("ε = 0.6932")
    expect(owner.locator("#forecast-0")).to_contain_text("3,320 responses")
    owner.get_by_role("button", name="Add a question").click()
    owner.get_by_label("Question text").nth(1).fill("Which year?")
    owner.get_by_label("Design").nth(1).select_option("direct")
    owner.get_by_role("textbox", name="Choices").nth(1).fill("First\nSecond")
    assert find_barriers(owner) == []
    owner.get_by_role("button", name="Create the survey").click()
    link = owner.locator("#link").inner_text()
    assert link == f"{server.url}/s/exam-habits"
    expect(owner.get_by_alt_text("QR code of the link")).to_be_visible()

    def count_yes():
        return server.get("exam-habits/export").text.count('"yes"')

    answer(visit, link, ["Yes"] * 12 + ["No"] * 8, script=False)
    assert count_yes() == 12
    answer(visit, link, ["Yes"] * 60, script=True)
    assert_rate(count_yes() - 12, 60, 2 / 3)  # had the true answers been sent, 60 of 60 would fail this
    expect(owner.locator("#count")).to_have_text("80 responses", timeout=10_000)
    owner.reload()
    share = (count_yes() / 80 - 1 / 3) * 3
    expect(owner.locator("#result-q1 .finding")).to_contain_text(f"estimated at {share:.2%}")
    assert find_barriers(owner) == []
    with owner.expect_download() as download:
        owner.get_by_role("link", name="All responses").click()
    assert survey.estimate(download.value.path(), "q1", design="coin:truth=1/3").estimates[
        0
    ].share == pytest.approx(share)

    owner.get_by_role("checkbox").check()
    owner.get_by_role("button", name="Close it").click()
    expect(owner.get_by_role("heading", level=1)).to_contain_text("Closed")
    owner.get_by_label("To erase all its data").fill("exam-habits")
    owner.get_by_role("button", name="Delete it").click()
    expect(owner.get_by_text("There is nothing here yet")).to_be_visible()


def test_subgroups_trends_candidates_and_refusals(owner, server):
    server.create(EXAMS)
    server.upload(
        [make_report("once", cheated=x, year=year) for x, year in [("yes", "First"), ("no", "=Second")] * 20]
        + [7],
        "exams",
    )
    owner.goto(f"{server.url}/dashboard/c/exams")
    owner.get_by_label("Subgroups").select_option("year")
    owner.get_by_role("button", name="Update the results").click()
    expect(owner.locator("#result-cheated")).to_contain_text("It differs by year")
    expect(owner.locator("#refusals")).to_contain_text("1 time: It is not in the form")

    definition = PAGES | {
        "questions": {"page": {"rappor": {"k": 32, "h": 1, "m": 8, "hash": "sha256", **LIGHT}}}
    }
    for day, value in (("2026-12-30", "older"), ("2026-12-31", MARKUP)):
        collect(server, definition, [{"page": value}] * 200, day)
    owner.goto(f"{server.url}/dashboard/c/pages")
    owner.get_by_label("Candidates for page").set_input_files(
        {"name": "list.txt", "mimeType": "text/plain", "buffer": f"older\r\n{MARKUP}\r\n".encode("utf-16")}
    )
    owner.get_by_role("button", name="Look for these").click()
    expect(owner.locator("#result-page tbody tr").first).to_contain_text(MARKUP)
    expect(owner.locator("#trend-page tbody tr")).to_have_count(2)
    assert owner.locator(".planted").count() == 0
    assert find_barriers(owner) == []


def test_markup_in_every_text_field_stays_text(owner, visit, server):
    questions = {
        "a": {"text": MARKUP, "design": "two-coin"},
        "b": {"text": MARKUP, "design": "direct", "categories": [MARKUP, "x"]},
    }
    settings = {
        "redirect": f"{server.url}/livez?\"'><img/class=planted>",
        "wording": dict.fromkeys([*DEFAULTS, "steps_a"], MARKUP),
    }
    server.create(EXAMS, title=MARKUP, questions=questions, page=settings)
    server.upload([make_report("once", a="yes", b=MARKUP)] * 1, "exams")

    def check(page):
        assert MARKUP in page.inner_text("main")
        assert page.locator(".planted").count() == 0

    respondent = wait_for_script(visit(f"{server.url}/s/exams"))
    respondent.click("#flip")
    respondent.click("#submit")
    check(respondent)
    assert respondent.title() == MARKUP
    for path in ("/dashboard", "/dashboard/c/exams", "/dashboard/c/exams?by=b", "/s/exams/privacy"):
        owner.goto(server.url + path)
        check(owner)
    owner.goto(f"{server.url}/dashboard/new")
    owner.get_by_text("Another design").click()
    for box in owner.locator("form[data-follow] :is(input:not([type]), textarea)").all():
        box.fill(MARKUP)
    expect(owner.locator("#forecast-0")).to_contain_text("yes or no")
    owner.get_by_role("button", name="Create the survey").click()
    expect(owner.get_by_role("alert")).to_contain_text("It was not created")
    assert {
        box.input_value() for box in owner.locator("form[data-follow] :is(input:not([type]), textarea)").all()
    } == {MARKUP}
    assert owner.locator(".planted").count() == 0


def test_a_page_on_another_origin_cannot_act_as_the_owner(owner, server, scripted):
    server.create(EXAMS)
    csrf = owner.locator("input[name=csrf]").first.input_value()
    form = f'<form method=post action="{server.url}/dashboard/c/exams/delete"><input name=confirm value=exams><input name=csrf value={csrf}><button>Go'
    scripted.reply = lambda *_: (200, form, {"Content-Type": "text/html"})
    owner.goto(scripted.url)
    owner.get_by_role("button").click()
    expect(owner.get_by_text("sent from another site")).to_be_visible()
    assert server.describe("exams")
