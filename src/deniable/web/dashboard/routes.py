"""The owner's pages."""

from typing import Any

import segno
from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import UploadFile

from deniable.collector.analysis import results
from deniable.collector.analysis.archive import Archive, list_archives, takes_candidates
from deniable.collector.api import admin as admin_api
from deniable.collector.api.requests import NamedArchive, get_collector
from deniable.collector.errors import Refusal
from deniable.collector.uploads import REASONS
from deniable.files.rappor.maps import parse_candidates
from deniable.files.text import split_lines
from deniable.files.toml import parse_toml
from deniable.mechanisms.collection.definition import MAX_QUESTIONS, Definition, RapporQuestion
from deniable.mechanisms.errors import InputError
from deniable.web.dashboard.sign_in import FormToken, OwnForm, require_session
from deniable.web.dashboard.survey_form import DESIGNS, QuestionFields, SurveyFields
from deniable.web.pages import get_text, render
from deniable.web.respondent.routes import has_page

router = APIRouter(prefix="/dashboard", dependencies=[Depends(require_session)])
router.get("/c/{name}/export")(admin_api.download)


def _go_to(name: str) -> Response:
    return RedirectResponse(f"/dashboard/c/{name}", 303)


@router.get("")
def list_collections(request: Request, csrf: FormToken) -> Response:
    return render("collections.html", archives=list_archives(get_collector(request)), csrf=csrf)


def _show_form(csrf: str, fields: SurveyFields, problem: str = "", toml: str = "") -> Response:
    return render(
        "new.html",
        400 if problem else 200,
        csrf=csrf,
        fields=fields,
        designs=DESIGNS,
        problem=problem,
        toml=toml,
    )


@router.get("/new")
def start_survey(csrf: FormToken) -> Response:
    return _show_form(csrf, SurveyFields())


@router.post("/new")
def edit_survey(request: Request, csrf: FormToken, form: OwnForm) -> Response:
    action, toml = get_text(form, "action"), get_text(form, "toml")
    fields = SurveyFields() if action == "toml" else SurveyFields.read(form)
    if action == "add" and len(fields.questions) < MAX_QUESTIONS:
        fields.questions.append(QuestionFields())
    if action not in ("create", "toml"):
        return _show_form(csrf, fields)
    try:
        definition = (
            fields.to_definition() if action == "create" else Definition.from_mapping(parse_toml(toml))
        )
        get_collector(request).create(definition)
    except InputError as error:
        return _show_form(csrf, fields, str(error), toml)
    return _go_to(definition.name)


@router.get("/c/{name}")
def show_collection(
    request: Request, archive: NamedArchive, csrf: FormToken, period: str | None = None, by: str | None = None
) -> Response:
    definition, label = archive.definition, archive.choose_period(period)
    link = f"{request.base_url}s/{definition.name}" if has_page(definition) else None
    return render(
        "collection.html",
        csrf=csrf,
        archive=archive,
        definition=definition,
        period=label,
        by=by,
        link=link,
        code=link and segno.make(link, error="m", micro=False).svg_data_uri(scale=5, light="#fff"),
        is_local=request.url.hostname in ("127.0.0.1", "localhost", "::1"),
        results=results.analyse(archive, label, by),
        trends=results.trace(archive) if len(archive.periods) > 1 else {},
        hashed=[name for name, question in definition.questions.items() if takes_candidates(question)],
        downloads=_list_downloads(archive, label),
        refusals=[(REASONS.get(reason, reason), count) for reason, count in archive.read_refusals().items()],
    )


def _list_downloads(archive: Archive, period: str) -> list[tuple[str, dict[str, Any]]]:
    downloads = [("Results", {"format": "results"})]
    if archive.has_rows(period):
        downloads.append(("All responses", {"format": "rows"}))
    for name, question in archive.definition.questions.items():
        if isinstance(question, RapporQuestion):
            has_map = question.params.is_basic or archive.read_candidates(question)
            forms = ["counts", "params", *["map"] * bool(has_map)]
        else:
            forms = [] if archive.has_rows(period) else ["rows"]
        downloads += [(f"{name}: {form}", {"format": form, "question": name}) for form in forms]
    return [(label, query | {"period": period}) for label, query in downloads]


@router.get("/c/{name}/count")
def show_count(archive: NamedArchive) -> Response:
    return render("count.html", archive=archive)


@router.post("/c/{name}/candidates")
def replace_candidates(archive: NamedArchive, form: OwnForm) -> Response:
    if not isinstance(upload := form.get("file"), UploadFile):
        raise Refusal("choose a file with one candidate a line")
    listed = parse_candidates("the file", split_lines("the file", [upload.file.read()]))
    archive.write_candidates(archive.choose_question(get_text(form, "question")), listed)
    return _go_to(archive.definition.name)


@router.post("/c/{name}/close")
def close_collection(request: Request, name: str, form: OwnForm) -> Response:
    if not get_text(form, "confirm"):
        raise Refusal("closing cannot be undone, so tick the box to confirm it")
    get_collector(request).close(name)
    return _go_to(name)


@router.post("/c/{name}/delete")
def delete_collection(request: Request, name: str, form: OwnForm) -> Response:
    if get_text(form, "confirm") != name:
        raise Refusal("nothing was deleted: type the collection's name to confirm")
    get_collector(request).delete(name)
    return RedirectResponse("/dashboard", 303)
