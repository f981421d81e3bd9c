"""The owner's pages."""

import segno
from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse

from deniable.collector.analysis.archive import list_archives
from deniable.collector.api.requests import NamedArchive, get_collector
from deniable.collector.errors import Refusal
from deniable.collector.uploads import REASONS
from deniable.files.toml import parse_toml
from deniable.mechanisms.collection.definition import MAX_QUESTIONS, Definition
from deniable.mechanisms.errors import InputError
from deniable.web.dashboard import results
from deniable.web.dashboard.sign_in import FormToken, OwnForm, require_session
from deniable.web.dashboard.survey_form import DESIGNS, QuestionFields, SurveyFields
from deniable.web.pages import get_text, render
from deniable.web.respondent.routes import has_page

router = APIRouter(prefix="/dashboard", dependencies=[Depends(require_session)])
router.include_router(results.router)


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
    request: Request, archive: NamedArchive, csrf: FormToken, view: results.ChosenView
) -> Response:
    definition = archive.definition
    link = f"{request.base_url}s/{definition.name}" if has_page(definition) else None
    return render(
        "collection.html",
        csrf=csrf,
        archive=archive,
        definition=definition,
        link=link,
        code=link and segno.make(link, error="m", micro=False).svg_data_uri(scale=5, light="#fff"),
        is_local=request.url.hostname in ("127.0.0.1", "localhost", "::1"),
        view=view,
        refusals=[(REASONS.get(reason, reason), count) for reason, count in archive.read_refusals().items()],
    )


@router.get("/c/{name}/count")
def show_count(archive: NamedArchive) -> Response:
    return render("count.html", archive=archive)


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
