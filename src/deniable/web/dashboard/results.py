"""A collection's results and downloads, as the owner sees them."""

from typing import Annotated

from fastapi import APIRouter, Depends, Response
from fastapi.responses import RedirectResponse
from markupsafe import Markup
from starlette.datastructures import UploadFile

from deniable.collector.analysis.archive import Archive
from deniable.collector.analysis.results import analyse
from deniable.collector.analysis.trends import trace
from deniable.collector.api import admin as admin_api
from deniable.collector.api.requests import NamedArchive
from deniable.collector.errors import Refusal
from deniable.collector.kinds import kind_of
from deniable.files.rappor.maps import parse_candidates
from deniable.files.text import split_lines
from deniable.web.dashboard.sign_in import FormToken, OwnForm
from deniable.web.pages import get_text, render

router = APIRouter()
router.get("/c/{name}/export")(admin_api.download)


def _draw(archive: Archive, csrf: str, period: str | None, by: str | None) -> Markup:
    results = analyse(archive, period, by)
    questions = archive.definition.questions
    page = render(
        "results.html",
        csrf=csrf,
        archive=archive,
        results=results,
        by=by,
        trends=trace(archive).questions if len(archive.periods) > 1 else {},
        hashed=[name for name, question in questions.items() if kind_of(question).takes_candidates],
        downloads=_list_downloads(archive, results.period),
    )
    return Markup(bytes(page.body).decode())


async def _choose_view(
    archive: NamedArchive, csrf: FormToken, period: str | None = None, by: str | None = None
) -> Markup:
    return await archive.collector.aside.run(_draw, archive, csrf, period, by)


ChosenView = Annotated[Markup, Depends(_choose_view)]  # the results' part of a collection's page


def _list_downloads(archive: Archive, period: str) -> list[tuple[str, dict[str, str]]]:
    downloads = [("Results", {"format": "results"})]
    if archive.has_rows(period):
        downloads.append(("All responses", {"format": "rows"}))
    for name, question in archive.definition.questions.items():
        kind = kind_of(question)
        for form in kind.formats:
            if form != "map" or not kind.takes_candidates or archive.read_candidates(question):
                downloads.append((f"{name}: {form}", {"format": form, "question": name}))
    return [(label, query | {"period": period}) for label, query in downloads]


@router.post("/c/{name}/candidates")
def replace_candidates(archive: NamedArchive, form: OwnForm) -> Response:
    if not isinstance(upload := form.get("file"), UploadFile):
        raise Refusal("choose a file with one candidate a line")
    listed = parse_candidates("the file", split_lines("the file", [upload.file.read()]))
    archive.write_candidates(archive.choose_question(get_text(form, "question")), listed)
    return RedirectResponse(f"/dashboard/c/{archive.definition.name}", 303)
