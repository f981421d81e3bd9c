"""A respondent's view, in real Chromium."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from deniable.collector.wording import DEFAULTS
from tests.browsers import find_barriers
from tests.servers import EXAMS, NOISE

THANKS = "Thank you"


@pytest.fixture
def url(server):
    server.create(EXAMS)
    return f"{server.url}/s/exams"


def wait_for_script(page):
    page.wait_for_selector("body[data-ready]")
    return page


def choose(page, answer, question="Have you cheated?"):
    page.get_by_role("group", name=question).get_by_role("radio", name=answer).check()


def submit(page):
    if (box := page.get_by_role("checkbox")).count():
        box.check()
    page.get_by_role("button", name="Submit").click()


def expect_thanks(page):
    expect(page.get_by_role("heading", name=THANKS)).to_be_visible()


def script_coins(page, byte):
    page.evaluate(
        "(byte) => { crypto.getRandomValues = (bytes) => bytes.fill(bytes.length > 1 ? 7 : byte); }", byte
    )


def test_no_request_store_or_screen_depends_on_the_true_answer(visit, url, monkeypatch):
    """With the coins fixed to say "no", a true yes and a true no must leave the very same traces."""
    monkeypatch.setattr(
        "deniable.web.respondent.routes.secrets", SimpleNamespace(token_hex=lambda size: "07" * size)
    )
    traces = []
    for truth in ("Yes", "No"):
        requests, page = [], visit("about:blank")
        page.context.on(
            "request",
            lambda x, seen=requests: seen.append((x.method, x.url, x.post_data, sorted(x.headers.items()))),
        )
        page.goto(url)
        script_coins(wait_for_script(page), 0)
        before = len(requests)
        for answer in ("No", "Yes", truth):
            choose(page, answer)
        assert len(requests) == before
        submit(page)
        expect_thanks(page)
        assert page.locator("input:checked:not([name=mode])").count() == 0
        stored = page.context.storage_state(indexed_db=True)
        traces.append(
            (
                sorted(requests),
                stored["origins"],
                [x["value"] for x in stored["cookies"]],
                page.inner_text("body"),
            )
        )
    assert traces[0] == traces[1]
    (body,) = [body for method, _, body, _ in traces[0][0] if method == "POST"]
    assert json.loads(body)["reports"][0]["answers"] == {"cheated": "no"}
    assert all(address.startswith(url.removesuffix("/s/exams")) for _, address, _, _ in traces[0][0])


def test_a_lost_response_and_a_reload_send_the_same_report_and_count_once(visit, url, server):
    page, bodies = wait_for_script(visit(url)), []

    def lose_the_response(route):
        bodies.append(route.request.post_data)
        route.fetch()
        route.abort()

    page.route("**/reports", lose_the_response)
    choose(page, "Yes")
    submit(page)
    expect(page.get_by_role("button", name="Try again")).to_be_visible()
    assert not re.search(r"\b(yes|no)\b", page.locator("[data-state=waiting]").inner_text(), re.IGNORECASE)
    page.unroute("**/reports")
    page.on("request", lambda request: request.post_data and bodies.append(request.post_data))
    page.reload()
    expect_thanks(page)
    page.context.clear_cookies()
    page.reload()
    expect_thanks(page)
    assert len(bodies) > 1
    assert (len(set(bodies)), server.describe("exams")["reports"]) == (1, 1)


@pytest.mark.parametrize("script", [True, False])
def test_going_back_after_ones_own_coin_does_not_count_twice(visit, url, server, script):
    page = visit(url, java_script_enabled=script)
    if script:
        choose(wait_for_script(page), "Yes")
        page.get_by_role("radio", name="My own coin").check()
        assert (
            page.locator("input:checked:not([name=mode])").count() == 0
        )  # the true answer did not come along
    else:
        assert (
            page.get_by_role("radio", name="This device").count()
            == page.locator("input[name^=true-]").count()
            == 0
        )
    expect(page.get_by_role("group", name="Have you cheated?")).to_contain_text("toss a coin twice")
    choose(page, "No")
    submit(page)
    expect_thanks(page)
    page.reload()
    page.go_back()
    if not script and page.get_by_role("button", name="Submit").count():
        choose(page, "Yes")
        submit(page)
    expect_thanks(page)
    assert server.get("exams/export").text.splitlines()[1:] == ['"no",""']


def test_an_answer_is_not_counted_unless_the_steps_are_confirmed(server, url):
    form = dict(re.findall(r'type="hidden" name="(\w+)" value="(\w+)"', server.http.get(url).text)) | {
        "answer-cheated": "1"
    }
    assert "Nothing was counted" in server.http.post(url, data=form).text
    for _ in range(2):
        server.http.cookies.clear()
        assert server.http.post(url, data=form | {"confirm": "on"}).status_code == 303
    assert server.describe("exams")["reports"] == 1


def test_it_explains_itself_and_practice_sends_nothing(visit, url):
    page, requests = wait_for_script(visit(url)), []
    page.on("request", requests.append)
    expect(page.locator("#device")).to_contain_text("differs from the true one 25% of the time")
    expect(page.locator("#device")).to_contain_text("at most 75% sure")
    expect(page.get_by_role("group", name="Which year?")).to_contain_text("Not protected")
    for byte, outcome in ((0, 'changed your answer. "No"'), (3, 'kept your answer. "Yes"')):
        script_coins(page, byte)
        page.get_by_role("button", name="Flip the coins").click()
        expect(page.locator("#flipped")).to_contain_text(outcome)
    submit(page)
    expect(page.get_by_role("alert")).to_contain_text("at least one")
    assert not requests


@pytest.mark.parametrize("script", [True, False])
def test_wording_is_translated_and_a_panel_gets_its_redirect(visit, server, scripted, script):
    scripted.reply = lambda *_: (200, "done", {})
    wording = {
        "yes": "Ja",
        "steps_cheated": "Wirf zweimal.\nSag es niemandem.",
        "reveals_text": "Höchstens {belief} {belief.real}",
    }
    server.create(
        EXAMS, page={"language": "de", "redirect": f"{scripted.url}/complete?code=A1", "wording": wording}
    )
    page = visit(f"{server.url}/s/exams", java_script_enabled=script)
    assert page.get_attribute("html", "lang") == "de"
    assert "Höchstens 75% {belief.real}" in page.content() and "<li>Wirf zweimal.</li>" in page.content()
    choose(wait_for_script(page) if script else page, "Ja")
    submit(page)
    page.wait_for_url(f"{scripted.url}/complete?code=A1")
    assert server.describe("exams")["reports"] == 1


def test_an_answer_in_each_mode_counts_once(visit, url, server):
    page = wait_for_script(visit(url))
    form = {name: page.input_value(f"input[name={name}]") for name in ("id", "fingerprint")}
    server.http.post("/s/exams", data=form | {"answer-cheated": "1", "confirm": "on"})  # its reply is lost
    assert server.describe("exams")["reports"] == 1
    page.reload()
    choose(wait_for_script(page), "Yes")
    submit(page)
    expect_thanks(page)
    assert server.describe("exams")["reports"] == 1


def test_a_mistyped_wording_is_refused(server):
    refused = server.http.put("/v1/collections/exams", json=EXAMS | {"page": {"wording": {"submitt": "Los"}}})
    assert refused.status_code == 400 and "Did you mean submit?" in refused.text


def test_the_docs_list_every_wording():
    listed = (Path(__file__).parents[3] / "docs/hosted-surveys.md").read_text()
    assert [key for key in DEFAULTS if f"`{key}`" not in listed] == []


def test_a_closed_survey_says_so_and_software_has_no_page(visit, url, server):
    page = wait_for_script(visit(url))
    server.http.post("/v1/collections/exams/close")
    choose(page, "Yes")
    submit(page)
    for shown in (page, visit(url)):
        expect(shown.get_by_text("This survey is closed")).to_be_visible()
    server.create(EXAMS, name="app", questions={"on": {"rappor": {"k": 1, **NOISE}}})
    assert server.http.get("/s/app").status_code == 404


def test_it_works_by_keyboard_on_a_phone_and_axe_finds_no_barrier(visit, url, server):
    page = wait_for_script(visit(url, viewport={"width": 320, "height": 640}))
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    for key in ("Tab", "ArrowDown"):
        page.keyboard.press(key)
    expect(page.locator("#own")).to_be_visible()
    assert find_barriers(page) == []
    for key in ("ArrowUp", "Tab", "Tab", "Tab", "Space"):
        page.keyboard.press(key)
    assert find_barriers(page) == []
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("heading", name=THANKS)).to_be_focused()
    assert find_barriers(page) == []
    assert server.get("exams/results").json()["questions"]["cheated"]["n"] == 1
