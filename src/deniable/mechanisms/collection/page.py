"""The settings of a hosted survey's page."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType

from ..errors import InputError
from .fields import read_name, read_optional_text, read_table, read_text
from .question import Question

MAX_WORDINGS = 100

_LANGUAGE = re.compile(r"[A-Za-z]{2,3}(-[A-Za-z0-9]{1,8}){0,4}")
_REDIRECT = re.compile(r"https?://[A-Za-z0-9.:\[\]-]+([/?#][!-~]*)?")


@dataclass(frozen=True)
class Page:
    language: str | None = None
    redirect: str | None = None
    wording: Mapping[str, str] = field(default_factory=dict)

    def canonical(self) -> dict[str, object]:
        form = {"language": self.language, "redirect": self.redirect, "wording": dict(self.wording)}
        return {key: value for key, value in form.items() if value}


def read_page(value: object, questions: Mapping[str, Question]) -> Page:
    table = read_table(value, "page", ("language", "redirect", "wording"))
    language, redirect = read_optional_text(table, "language"), read_optional_text(table, "redirect")
    if language and not _LANGUAGE.fullmatch(language):
        raise InputError("the page's language must be a tag such as en or pt-BR")
    if redirect and not _REDIRECT.fullmatch(redirect):
        raise InputError(
            "the page's redirect must be an http:// or https:// address, in ASCII, with no spaces or password"
        )
    wording = read_table(table.get("wording", {}), "wording")
    if len(wording) > MAX_WORDINGS:
        raise InputError(f"wording may have at most {MAX_WORDINGS} entries")
    texts = {read_name(key, "a wording's key"): read_text(wording[key], f"wording {key}") for key in wording}
    return Page(language, redirect, MappingProxyType(texts))
