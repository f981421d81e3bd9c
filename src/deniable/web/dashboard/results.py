"""A collection's results and downloads, as the owner sees them."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import UploadFile

from deniable.collector.analysis import results
from deniable.collector.analysis.archive import Archive
from deniable.collector.api import admin as admin_api
from deniable.collector.api.requests import NamedArchive
from deniable.collector.errors import Refusal
from deniable.collector.kinds import kind_of
from deniable.files.rappor.maps import parse_candidates
from deniable.files.text import split_lines
from deniable.report.untyped import Result
from deniable.web.dashboard.sign_in import OwnForm
from deniable.web.pages import get_text

router = APIRouter()
router.get("/c/{name}/export")(admin_api.download)


@dataclass(frozen=True)
class View:
    """What templates/results.html shows."""

    period: str
    by: str | None
    results: dict[str, Result]
    trends: dict[str, Result]
    hashed: list[str]
    downloads: list[tuple[str, dict[str, str]]]


def _choose_view(archive: NamedArchive, period: str | None = None, by: str | None = None) -> View:
    label = archive.choose_period(period)
    return View(
        label,
        by,
        results.analyse(archive, label, by),
        results.trace(archive) if len(archive.periods) > 1 else {},
        [name for name, x in archive.definition.questions.items() if kind_of(x).takes_candidates],
        _list_downloads(archive, label),
    )


ChosenView = Annotated[View, Depends(_choose_view)]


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
