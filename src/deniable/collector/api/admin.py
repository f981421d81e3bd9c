"""The routes that need a token: the admin's, or for those that only give totals, the read-only one."""

import asyncio
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse, PlainTextResponse, StreamingResponse
from prometheus_client import CONTENT_TYPE_LATEST

from deniable.collector.analysis.archive import Archive, list_archives
from deniable.collector.analysis.exports import export
from deniable.collector.analysis.result import CollectionList, Publication
from deniable.collector.analysis.results import analyse
from deniable.collector.analysis.trends import trace
from deniable.collector.api.public import document_json
from deniable.collector.api.requests import (
    NamedArchive,
    get_collector,
    parse_json,
    read_body,
    require_reader,
    require_token,
)
from deniable.collector.errors import Refusal
from deniable.collector.formats import Format
from deniable.collector.limits import DEFAULT_TREND_PERIODS, MAX_CANDIDATES_BYTES, MAX_TREND_PERIODS, MIB
from deniable.collector.wire import pack, unpack
from deniable.mechanisms.collection.definition import Definition
from deniable.report.result import Result

router = APIRouter(tags=["admin"])
_ADMIN = [Depends(require_token)]
_READER = [Depends(require_reader)]

View = Literal["json", "text", "html", "fields"]  # `fields` is for `Admin`, and may change with each version

_DEFINITION = {
    "name": {"type": "string"},
    "period": {"enum": ["day", "week", "once"]},
    "questions": {"type": "object"},
}
_CANDIDATES = {"candidates": {"type": "array", "items": {"type": "string"}}}


def _render(result: Result, view: View, status: int = 200) -> Response:
    if view == "text":
        return PlainTextResponse(result.summary(), status)
    if view == "html":
        return HTMLResponse(result.to_html(), status)
    return Response(
        result.to_json() if view == "json" else pack(result), status, media_type="application/json"
    )


def _compute_and_render(compute: Callable[[], Result], view: View) -> Response:
    return _render(compute(), view)


@router.get("/v1/collections", dependencies=_READER)
def list_collections(request: Request, view: View = "json") -> Response:
    """Each collection, with its reports by period and its refusals by reason."""
    archives = list_archives(get_collector(request))
    return _render(CollectionList(collections=tuple(archive.describe() for archive in archives)), view)


@router.put(
    "/v1/collections/{name}", dependencies=_ADMIN, openapi_extra={"requestBody": document_json(_DEFINITION)}
)
async def create_collection(request: Request, name: str, view: View = "json") -> Response:
    """201 if it is new, 200 if identical, and 409 if it differs: a definition never changes."""
    definition = await asyncio.to_thread(Definition.from_mapping, parse_json(await read_body(request)))
    if definition.name != name:
        raise Refusal(f"the definition is called {definition.name}, unlike the address")
    created = (await asyncio.to_thread(get_collector(request).create, definition)).created
    described = {
        "name": name,
        "created": created,
        "fingerprint": definition.fingerprint,
        "privacy": definition.privacy(),
    }
    return _render(unpack(Publication, described), view, 201 if created else 200)


@router.post("/v1/collections/{name}/close", dependencies=_ADMIN)
def close_collection(request: Request, name: str) -> dict[str, bool]:
    """Refuse reports from now on, for good."""
    get_collector(request).close(name)
    return {"closed": True}


@router.delete("/v1/collections/{name}", dependencies=_ADMIN)
def delete_collection(request: Request, name: str) -> dict[str, bool]:
    """Erase the collection and all its data."""
    get_collector(request).delete(name)
    return {"deleted": True}


@router.put(
    "/v1/collections/{name}/candidates",
    dependencies=_ADMIN,
    openapi_extra={"requestBody": document_json(_CANDIDATES)},
)
async def replace_candidates(
    request: Request, archive: NamedArchive, question: str | None = None
) -> dict[str, int]:
    """The values that results look for. An empty list removes them."""
    given = parse_json(await read_body(request, MAX_CANDIDATES_BYTES))
    if not isinstance(given, dict) or not isinstance(listed := given.get("candidates"), list):
        raise Refusal('the body must be {"candidates": ["...", "..."]}')
    await asyncio.to_thread(archive.write_candidates, archive.choose_question(question), listed)
    return {"candidates": len(listed)}


@router.get("/v1/collections/{name}/results", dependencies=_READER)
async def read_results(
    archive: NamedArchive, period: str | None = None, by: str | None = None, view: View = "json"
) -> Response:
    """Each question's analysis for one period, by default the latest. `by` names a direct question."""
    return await archive.collector.aside.run(_compute_and_render, partial(analyse, archive, period, by), view)


@router.get("/v1/collections/{name}/trend", dependencies=_READER)
async def read_trend(
    archive: NamedArchive,
    periods: Annotated[int, Query(ge=1, le=MAX_TREND_PERIODS)] = DEFAULT_TREND_PERIODS,
    view: View = "json",
) -> Response:
    """Each question's shares in each of the latest periods."""
    return await archive.collector.aside.run(_compute_and_render, partial(trace, archive, periods), view)


@router.get("/v1/collections/{name}/export", dependencies=_ADMIN)
async def download(
    archive: NamedArchive,
    period: str | None = None,
    format: Format | None = None,
    question: str | None = None,
) -> Response:
    """One period's data as CSV, in an order that says nothing of arrival."""
    # Written out first, so that a slow download holds no transaction open and a failure is no short file.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "export.csv")
        name = await archive.collector.aside.run(_write_export, path, archive, period, format, question)
        headers = {
            "Content-Disposition": f'attachment; filename="{name}.csv"',
            "Content-Length": str(path.stat().st_size),
        }
        written = path.open("rb")

    def drain() -> Iterator[bytes]:
        with written:
            yield from iter(partial(written.read, MIB), b"")

    return StreamingResponse(drain(), headers=headers, media_type="text/csv")


def _write_export(
    path: Path, archive: Archive, period: str | None, form: Format | None, question: str | None
) -> str:
    """Returns the name to download it under."""
    label = archive.choose_period(period)
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(export(archive, label, form, question))
    return "-".join(filter(None, (archive.definition.name, question, label, form)))


@router.get("/metrics", dependencies=_READER)
def read_metrics(request: Request) -> Response:
    """This replica's counters, for Prometheus."""
    return Response(get_collector(request).metrics.render(), media_type=CONTENT_TYPE_LATEST)
