import pytest

from tests.servers import EXAMS
from tests.web.surveys import sign_in


@pytest.fixture
def panel(scripted):
    """Stands in for a panel provider, and keeps the addresses by which people come back."""
    scripted.reply = lambda *_: (200, "Welcome back", {"Content-Type": "text/html"})
    return scripted


@pytest.fixture
def launch(server, panel):
    """Launches the exams survey with these page settings, and gives its link."""

    def create(questions=EXAMS["questions"], **page):
        server.create(EXAMS, questions=questions, page={"redirect": f"{panel.url}/complete"} | page)
        return f"{server.url}/s/exams"

    return create


@pytest.fixture
def url(launch):
    """With a closing page, so that a respondent stays until they follow the panel's link."""
    return launch(closing="Help is at https://help.example.org")


@pytest.fixture
def count(server):
    return lambda: server.describe("exams")["reports"]


@pytest.fixture
def owner(visit, server):
    page = sign_in(visit(f"{server.url}/dashboard"))
    page.wait_for_url("**/dashboard")
    return page
