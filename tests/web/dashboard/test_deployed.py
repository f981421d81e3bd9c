"""The dashboard and a survey as they are deployed: behind nginx with https, and on two replicas."""

import pytest
from playwright.sync_api import expect

from benchmarks.services import run_nginx
from tests.web.surveys import (
    ANSWERED,
    MODES,
    answer,
    expect_text,
    expect_thanks,
    expect_uncounted,
    open_survey,
    open_tab,
    press,
    sign_in,
)


def write_survey(owner):
    owner.get_by_label("Title").fill("Exams")
    owner.get_by_label("Question text").fill("Have you cheated?")


def delete_survey(owner):
    owner.get_by_label("To erase all its data").fill("exams")
    press(owner, "Delete it")
    expect_text(owner, "There is nothing here yet")


def test_sign_in_the_share_link_and_deletion_behind_https(visit, start):
    with run_nginx(start(proxies=["127.0.0.1"]).url) as site:
        owner = sign_in(visit(f"{site}/dashboard/new", ignore_https_errors=True))
        write_survey(owner)
        press(owner, "Launch the survey")
        link = owner.locator("#link").inner_text()
        assert link == f"{site}/s/exams" and link.startswith("https://")
        for mode in MODES:
            respondent = answer(open_survey(visit, link, mode, ignore_https_errors=True))
            expect_thanks(respondent)
        assert [cookie["secure"] for page in (owner, respondent) for cookie in page.context.cookies()] == [
            True
        ] * 2
        expect(owner.locator("#count")).to_have_text("3 responses")
        delete_survey(owner)
        respondent.goto(link)
        expect_uncounted(respondent, "It may have been deleted")


@pytest.mark.parametrize("db", ["postgresql"], indirect=True)
def test_sign_in_the_share_link_and_deletion_on_two_replicas(visit, start):
    """Cookies ignore the port, so to a browser the two are one site, as behind a load balancer."""
    one, two = start().url, start().url
    owner = sign_in(visit(f"{one}/dashboard/new"))
    write_survey(owner)
    expect(owner.locator("#saving")).to_have_text("Saved as a draft.")
    owner.goto(owner.url.replace(one, two))
    press(owner, "Launch the survey")
    assert owner.locator("#link").inner_text() == f"{two}/s/exams"

    first = open_survey(visit, f"{one}/s/exams", "no script")
    second = open_tab(first, f"{two}/s/exams", "no script")
    expect_thanks(answer(first))
    first.context.clear_cookies()  # so that only the database can know
    expect_uncounted(answer(second), ANSWERED)
    expect(owner.locator("#count")).to_have_text("1 response")

    midway = open_survey(visit, f"{one}/s/exams")
    delete_survey(owner)
    expect_uncounted(answer(midway), "It may have been deleted")
    press(owner, "Sign out")
    owner.goto(f"{one}/dashboard")
    expect(owner.get_by_label("Admin token")).to_be_visible()
