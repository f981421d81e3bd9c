"""The analyst's side of the admin routes: one method for each `deniable collection` command."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import httpx

from deniable.files.output import open_output
from deniable.files.sources import Source
from deniable.files.toml import read_definition
from deniable.mechanisms.collection.definition import Definition
from deniable.mechanisms.collection.fields import read_name
from deniable.mechanisms.errors import InputError
from deniable.rappor.inputs import CandidatesInput, load_candidates

DEFAULT_URL = "http://127.0.0.1:8000"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Admin:
    """`url` and `token` default to the environment's DENIABLE_URL and DENIABLE_ADMIN_TOKEN."""

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self.url = (url or os.environ.get("DENIABLE_URL") or DEFAULT_URL).rstrip("/")
        self._token = (token or os.environ.get("DENIABLE_ADMIN_TOKEN", "")).strip()
        if not self._token or not (self._token.isascii() and self._token.isprintable()):
            raise InputError(
                "set DENIABLE_ADMIN_TOKEN to the token that the collector was given, or showed at first"
            )
        try:
            address = httpx.URL(self.url)
        except httpx.InvalidURL:
            address = httpx.URL()
        self._is_local = address.host in _LOOPBACK
        if address.scheme != "https" and not (address.scheme == "http" and self._is_local):
            raise InputError(
                "the collector's address must be https://, or http:// on this machine: the token is secret"
            )

    def create(self, definition: Definition | Mapping[str, Any] | Source) -> dict[str, Any]:
        loaded = read_definition(definition)
        return self._ask("PUT", loaded.name, body=loaded.canonical())

    def list(self) -> dict[str, Any]:
        return self._ask("GET", None)

    def close(self, name: str) -> None:
        self._ask("POST", name, "/close")

    def delete(self, name: str) -> None:
        self._ask("DELETE", name)

    def set_candidates(self, name: str, candidates: CandidatesInput, question: str | None = None) -> None:
        self._ask("PUT", name, "/candidates", {"candidates": load_candidates(candidates)}, question=question)

    def results(self, name: str, period: str | None = None, by: str | None = None) -> dict[str, Any]:
        return self._ask("GET", name, "/results", period=period, by=by)

    def trend(self, name: str, periods: int | None = None) -> dict[str, Any]:
        return self._ask("GET", name, "/trend", periods=periods)

    def render(self, name: str, route: str, view: str, **query: object) -> str:
        """The route "results" or "trend", as "text", "html" or "json"."""
        with self._request("GET", name, f"/{route}", view=view, **query) as response:
            return response.read().decode(errors="replace")

    def export(
        self,
        name: str,
        output: Source | None,
        format: str | None = None,
        question: str | None = None,
        period: str | None = None,
    ) -> None:
        request = self._request("GET", name, "/export", format=format, question=question, period=period)
        with request as response, open_output(output) as stream:
            stream.writelines(response.iter_bytes())

    def _ask(
        self, method: str, name: str | None, route: str = "", body: object = None, **query: object
    ) -> dict[str, Any]:
        with self._request(method, name, route, body, **query) as response:
            return self._read_json(response)

    @contextmanager
    def _request(
        self, method: str, name: str | None, route: str, body: object = None, **query: object
    ) -> Iterator[httpx.Response]:
        path = "" if name is None else "/" + read_name(name, "the collection's name") + route
        try:
            with httpx.stream(
                method,
                f"{self.url}/v1/collections{path}",
                params={key: str(value) for key, value in query.items() if value is not None},
                json=body,
                headers={"Authorization": f"Bearer {self._token}"},
                timeout=httpx.Timeout(600, connect=10),
                trust_env=not self._is_local,  # a proxy would be handed the token in the clear
            ) as response:
                if not response.is_success:
                    raise InputError(
                        str(self._read_json(response).get("error", f"status {response.status_code}"))
                    )
                yield response
        except httpx.HTTPError as error:
            raise InputError(
                f"no answer from {self.url} ({error}). Is deniable serve running there?"
            ) from None

    def _read_json(self, response: httpx.Response) -> dict[str, Any]:
        response.read()
        try:
            return dict(response.json())
        except (ValueError, TypeError):
            raise InputError(
                f"{self.url} answered {response.status_code}, but not as a collector does"
            ) from None
