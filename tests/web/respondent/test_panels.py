"""Panel ids and invitations: they do their job, and are never stored or logged."""

import csv
import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import parse_qs, urlencode, urlsplit

import httpx
import pytest
from playwright.sync_api import expect
from sqlalchemy import MetaData, select

from deniable.collector.errors import Unavailable
from deniable.collector.storage.invitations import count_unused, make_invitations
from tests.browsers import find_barriers
from tests.servers import EXAMS, make_report, on_both_databases
from tests.web.surveys import (
    MODES,
    answer,
    choose_mode,
    expect_text,
    expect_thanks,
    expect_uncounted,
    open_survey,
    read_form,
)

MARK = "marked-id"
PANELS = {  # the parameters of its link, its address for completes, and what must come back
    "Prolific": (
        {"PROLIFIC_PID": MARK, "STUDY_ID": "1", "SESSION_ID": "2"},
        "/submissions/complete?cc=C0DE&pid={PROLIFIC_PID}",
        {"cc": ["C0DE"], "pid": [MARK]},
    ),
    "SONA": (
        {"id": MARK},
        "/webstudy_credit.aspx?experiment_id=12&credit_token=ab&survey_code={id}",
        {"experiment_id": ["12"], "credit_token": ["ab"], "survey_code": [MARK]},
    ),
    "Cint": (
        {"rid": f"{MARK} &RIS=20#é+/\"'<{{rid}}"},
        "/s/ClientCallBack.aspx?RIS=10&RID={rid}",
        {"RIS": ["10"], "RID": [f"{MARK} &RIS=20#é+/\"'<{{rid}}"]},
    ),
}
ANSWER = {"answer-cheated": "1", "confirm": "on"}


def dump(server, db):
    """Every row of every table, the export, and with SQLite the very bytes of its files."""
    tables = MetaData()
    with server.collector.database.reading() as connection:
        tables.reflect(connection)
        rows = [connection.execute(select(table)).all() for table in tables.tables.values()]
    files = [] if "://" in db else [file.read_bytes() for file in Path(db).parent.glob("collector.db*")]
    return f"{rows} {files} {server.get('exams/export').text} {server.http.get('/metrics').text}"


def post(url, form):
    return httpx.post(url, data=form | ANSWER, headers={"Accept": "application/json"}).json()["state"]


def invite(server, count):
    return make_invitations(server.collector.database, server.collector.find("exams").id, count)


@pytest.mark.parametrize("mode", MODES[::2])
@pytest.mark.parametrize("style", PANELS)
def test_a_panel_gets_its_id_back(visit, launch, panel, count, style, mode):
    link, address, expected = PANELS[style]
    url = launch(redirect=panel.url + address, information="A study.")
    page = open_survey(visit, f"{url}?{urlencode(link)}", mode)
    assert "lacks the id" not in page.inner_text("main")
    page.get_by_role("button", name="I agree").click()
    with page.expect_request(f"{panel.url}/**") as onward:
        answer(page)
    expect(page.get_by_text("Welcome back")).to_be_visible()
    assert parse_qs(urlsplit(panel.requests[0][0]).query) == expected
    assert ("referer" in onward.value.headers, count()) == (False, 1)


def test_a_link_without_the_id_is_pointed_out_and_the_statement_says_who_sees_it(visit, launch, panel):
    page = open_survey(visit, launch(redirect=f"{panel.url}/complete?RID={{rid}}"))
    expect_text(page, "This link lacks the id")
    page.get_by_role("link", name="Full privacy statement").click()
    expect_text(page, "The running server sees that id")


@on_both_databases
def test_neither_a_panel_id_nor_an_invitation_is_stored_or_logged(
    visit, launch, server, db, caplog, monkeypatch
):
    url = launch(redirect="https://panel.example.org/complete?{rid}", closing="Goodbye.", invitations=True)
    (code,) = invite(server, 1)
    link = f"{url}?invitation={code}&rid={MARK}"
    caplog.set_level(logging.INFO)
    expect_thanks(answer(open_survey(visit, link)))
    expect_uncounted(visit(link), "already been used")
    monkeypatch.setattr("deniable.web.respondent.flow.admit", lambda *given: int(f"{given} {link}"))
    expect_uncounted(visit(link), "Something went wrong")
    assert "ValueError" in caplog.text
    for mark in (MARK, code):
        assert mark not in caplog.text + dump(server, db)
    with server.collector.database.reading() as connection:
        assert connection.exec_driver_sql("SELECT * FROM invitations").all() == []


@pytest.mark.parametrize("mode", MODES[::2])
def test_each_downloaded_invitation_counts_once(visit, launch, owner, server, count, mode):
    url = launch(invitations=True, closing="Goodbye.")
    owner.goto(f"{server.url}/dashboard/c/exams")
    assert find_barriers(owner) == []
    owner.get_by_label("Number of new links").fill("3")
    with owner.expect_download() as download:
        owner.get_by_role("button", name="Make and download").click()
    links = [row["link"] for row in csv.DictReader(download.value.path().read_text().splitlines())]
    assert len(set(links)) == 3

    first, copy = (open_survey(visit, links[0], mode) for _ in range(2))
    expect_thanks(answer(first))
    expect_uncounted(answer(copy), "already been used")
    for link in (url, links[1][:-1]):
        first.goto(link)
        expect_uncounted(first, "only be answered with a personal invitation")
    first.goto(links[1])  # someone else, at the same computer
    expect_thanks(answer(choose_mode(first, mode)))
    assert server.upload([make_report("once", cheated="yes")], "exams").json()["accepted"] == 0
    assert count() == 2
    expect(owner.locator("#unused")).to_have_text("1")


@pytest.mark.parametrize("db", ["postgresql"], indirect=True)
def test_an_invitation_counts_once_across_replicas(start):
    replicas = [start(), start()]
    replicas[0].create(EXAMS, page={"invitations": True})
    links = [
        f"{each.url}/s/exams?invitation={code}" for code in invite(replicas[0], 5) for each in replicas * 2
    ]
    form = read_form(httpx, links[0])
    forms = [form | {"id": make_report()["id"]} for _ in links]

    def post_until_answered(link, form):
        while (
            reply := httpx.post(link, data=form | ANSWER, headers={"Accept": "application/json"})
        ).is_error:
            assert reply.status_code == 503
        return reply.json()["state"]

    with ThreadPoolExecutor(len(links)) as pool:
        states = list(pool.map(post_until_answered, links, forms))
    assert [sorted(states[i : i + 4]) for i in range(0, 20, 4)] == [["counted", "used", "used", "used"]] * 5
    assert replicas[1].describe("exams")["reports"] == 5


@on_both_databases
def test_an_invitation_is_spent_in_the_commit_that_counts_its_answer(launch, server, count, monkeypatch):
    def fail(*_):
        raise Unavailable("the disk is full")

    link = f"{launch(invitations=True)}?invitation={invite(server, 1)[0]}"
    form, database, key = read_form(httpx, link), server.collector.database, server.collector.find("exams").id
    with monkeypatch.context() as patch:
        patch.setattr("deniable.collector.storage.counting.add_rows", fail)
        assert httpx.post(link, data=form | ANSWER).status_code == 503
    assert (count(), count_unused(database, key)) == (0, 1)
    assert [post(link, form), post(link, form)] == ["counted", "counted"]
    assert (count(), count_unused(database, key)) == (1, 0)
