"""The routes that need the admin token."""

import asyncio
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from enum import StrEnum
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse, StreamingResponse
from prometheus_client import CONTENT_TYPE_LATEST

from deniable.collector.analysis import results
from deniable.collector.analysis.archive import Archive, list_archives
from deniable.collector.analysis.exports import export
from deniable.collector.api.public import document_json
from deniable.collector.api.requests import NamedArchive, get_collector, parse_json, read_body, require_token
from deniable.collector.errors import Refusal
from deniable.collector.kinds.base import Format
from deniable.collector.limits import DEFAULT_TREND_PERIODS, MAX_CANDIDATES_BYTES, MAX_TREND_PERIODS, MIB
from deniable.mechanisms.collection.definition import Definition
from deniable.report.html import render_page
from deniable.report.untyped import Result

router = APIRouter(tags=["admin"], dependencies=[Depends(require_token)])

_DEFINITION = {
    "name": {"type": "string"},
    "period": {"enum": ["day", "week", "once"]},
    "questions": {"type": "object"},
}
_CANDIDATES = {"candidates": {"type": "array", "items": {"type": "string"}}}


class View(StrEnum):
    JSON = "json"
    TEXT = "text"
    HTML = "html"


@router.get("/v1/collections")
def list_collections(request: Request) -> dict[str, Any]:
    """Each collection, with its reports by period and its refusals by reason."""
    return {"collections": [archive.describe() for archive in list_archives(get_collector(request))]}


@router.put("/v1/collections/{name}", openapi_extra={"requestBody": document_json(_DEFINITION)})
async def create_collection(request: Request, name: str) -> Response:
    """201 if it is new, 200 if identical, and 409 if it differs: a definition never changes."""
    definition = await asyncio.to_thread(Definition.from_mapping, parse_json(await read_body(request)))
    if definition.name != name:
        raise Refusal(f"the definition is called {definition.name}, unlike the address")
    created = await asyncio.to_thread(get_collector(request).create, definition)
    described = {
        "name": name,
        "created": created,
        "fingerprint": definition.fingerprint,
        "privacy": definition.privacy(),
    }
    return JSONResponse(described, 201 if created else 200)


@router.post("/v1/collections/{name}/close")
def close_collection(request: Request, name: str) -> dict[str, bool]:
    """Refuse reports from now on, for good."""
    get_collector(request).close(name)
    return {"closed": True}


@router.delete("/v1/collections/{name}")
def delete_collection(request: Request, name: str) -> dict[str, bool]:
    """Erase the collection and all its data."""
    get_collector(request).delete(name)
    return {"deleted": True}


@router.put("/v1/collections/{name}/candidates", openapi_extra={"requestBody": document_json(_CANDIDATES)})
async def replace_candidates(
    request: Request, archive: NamedArchive, question: str | None = None
) -> dict[str, int]:
    """The values that results look for. An empty list removes them."""
    given = parse_json(await read_body(request, MAX_CANDIDATES_BYTES))
    if not isinstance(given, dict) or not isinstance(listed := given.get("candidates"), list):
        raise Refusal('the body must be {"candidates": ["...", "..."]}')
    await asyncio.to_thread(archive.write_candidates, archive.choose_question(question), listed)
    return {"candidates": len(listed)}


@router.get("/v1/collections/{name}/results")
def read_results(
    archive: NamedArchive, period: str | None = None, by: str | None = None, view: View = View.JSON
) -> Response:
    """Each question's analysis for one period, by default the latest. `by` names a direct question."""
    label = archive.choose_period(period)
    return _render(archive, results.analyse(archive, label, by), view, period=label)


@router.get("/v1/collections/{name}/trend")
def read_trend(
    archive: NamedArchive,
    periods: Annotated[int, Query(ge=1, le=MAX_TREND_PERIODS)] = DEFAULT_TREND_PERIODS,
    view: View = View.JSON,
) -> Response:
    """Each question's shares in each of the latest periods. Periods are never pooled."""
    return _render(archive, results.trace(archive, periods), view)


def _render(archive: Archive, found: Mapping[str, Result], view: View, **more: str) -> Response:
    definition = archive.definition
    titled = [
        replace(x, title=f"{definition.questions[name].text or name} · {x.title}")
        for name, x in found.items()
    ]
    if view is View.TEXT:
        return PlainTextResponse("\n\n\n".join(result.summary() for result in titled))
    if view is View.HTML:
        return HTMLResponse(render_page(definition.title or definition.name, titled))
    return JSONResponse({**more, "questions": {name: result.to_dict() for name, result in found.items()}})


@router.get("/v1/collections/{name}/export")
def download(
    archive: NamedArchive,
    period: str | None = None,
    format: Format | None = None,
    question: str | None = None,
) -> Response:
    """One period's data as CSV, in an order that says nothing of arrival."""
    label = archive.choose_period(period)
    # Written out first, so that a slow download holds no transaction open and a failure is no short file.
    spool = tempfile.SpooledTemporaryFile(16 * MIB)  # noqa: SIM115
    for piece in export(archive, label, format, question):
        spool.write(piece.encode())

    def drain() -> Iterator[bytes]:
        with spool:
            spool.seek(0)
            yield from iter(lambda: spool.read(MIB), b"")

    known = question if question in archive.definition.questions else None
    name = "-".join(filter(None, (archive.definition.name, known, label, format)))
    headers = {
        "Content-Disposition": f'attachment; filename="{name}.csv"',
        "Content-Length": str(spool.tell()),
    }
    return StreamingResponse(drain(), headers=headers, media_type="text/csv")


@router.get("/metrics")
def read_metrics(request: Request) -> Response:
    """This replica's counters, for Prometheus."""
    return Response(get_collector(request).metrics.render(), media_type=CONTENT_TYPE_LATEST)
