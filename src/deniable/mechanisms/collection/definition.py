"""A collection's definition: its questions, its period and the fingerprint that fixes them."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from types import MappingProxyType
from typing import Any

from ..epsilon import total_up
from ..errors import InputError
from ..exact import parse_whole
from ..fingerprints import compute_fingerprint
from .design import DesignQuestion
from .fields import read_name, read_optional_text, read_table
from .kinds import read_question
from .page import Page, read_page
from .periods import KINDS, ONCE, Period, parse_period, period_at
from .question import Question
from .rappor import RapporQuestion

__all__ = ["Definition", "DesignQuestion", "Question", "RapporQuestion"]

MAX_QUESTIONS = 64
MAX_DEFINITION_BYTES = 512 * 1024  # as canonical JSON
MAX_KEEP_DAYS = 3650

_KEYS = ("name", "title", "period", "keep_reports_days", "page", "questions")


@dataclass(frozen=True, eq=False)
class Definition:
    """Make one with `from_mapping`. Two are equal if their fingerprints are.

    `questions` keeps the order in which they were written. That order is not part of the fingerprint.
    """

    name: str
    period: str
    questions: Mapping[str, Question]
    keep_reports_days: int
    title: str | None
    page: Page

    @classmethod
    def from_mapping(cls, mapping: object) -> Definition:
        """Check the structure that TOML or JSON gives, as written by hand or in canonical form."""
        table = read_table(mapping, "the definition", _KEYS)
        name = read_name(table.get("name"), "the collection's name")
        period = str(table.get("period")).lower()
        if period not in KINDS:
            raise InputError('period must be "day", "week" or "once"')
        questions = _read_questions(table.get("questions", {}), period == ONCE)
        definition = cls(
            name=name,
            period=period,
            questions=questions,
            keep_reports_days=parse_whole(
                table.get("keep_reports_days", 0), "keep_reports_days", 0, MAX_KEEP_DAYS
            ),
            title=read_optional_text(table, "title"),
            page=read_page(table.get("page", {}), questions),
        )
        _require_small(len(definition.to_json().encode()))
        return definition

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Definition) and other.fingerprint == self.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_mapping, (self.canonical(),)

    def canonical(self) -> dict[str, Any]:
        """Defaults filled in, and probabilities as reduced fractions in strings."""
        form = {
            "name": self.name,
            "title": self.title,
            "period": self.period,
            "keep_reports_days": self.keep_reports_days,
            "page": self.page.canonical() or None,
            "questions": {name: question.canonical() for name, question in self.questions.items()},
        }
        return {key: value for key, value in form.items() if value is not None}

    def to_json(self) -> str:
        """The canonical form as text, with the questions in their written order."""
        return _to_json(self.canonical())

    @cached_property
    def fingerprint(self) -> str:
        return compute_fingerprint(self.canonical())

    @property
    def direct_questions(self) -> tuple[str, ...]:
        """Those asked without noise. No epsilon covers them, and the totals leave them out."""
        return tuple(name for name, question in self.questions.items() if question.is_direct)

    @cached_property
    def epsilon_one(self) -> float:
        """The loss of one report, summed over its noised questions."""
        return total_up(each.epsilon_one for each in self.questions.values() if not each.is_direct)

    @cached_property
    def epsilon_lifetime(self) -> float:
        """What joining reserves: the loss of all the noised answers that a client will ever send."""
        return total_up(each.epsilon_lifetime for each in self.questions.values() if not each.is_direct)

    def privacy(self) -> dict[str, Any]:
        """The epsilons as JSON."""
        questions = {
            name: {
                "epsilon_one": "Infinity" if question.is_direct else question.epsilon_one,
                "epsilon_lifetime": "Infinity" if question.is_direct else question.epsilon_lifetime,
            }
            for name, question in self.questions.items()
        }
        return {
            "epsilon_one": self.epsilon_one,
            "epsilon_lifetime": self.epsilon_lifetime,
            "direct_questions": list(self.direct_questions),
            "questions": questions,
        }

    def period_at(self, moment: datetime) -> Period:
        return period_at(self.period, moment)

    def parse_period(self, label: object) -> Period:
        return parse_period(self.period, label)


def _read_questions(value: object, once: bool) -> Mapping[str, Question]:
    table = read_table(value, "questions")
    if not 1 <= len(table) <= MAX_QUESTIONS:
        raise InputError(f"a collection needs 1 to {MAX_QUESTIONS} questions, each as [questions.NAME]")
    questions, size = {}, 0
    for name, entry in table.items():
        read_name(name, f"the question name {str(name)[:70]!r}")
        if name.isdigit():  # JavaScript would put it first, whatever the written order
            raise InputError(f"the question name {name} needs a letter in it, as in q{name}")
        try:
            questions[name] = read_question(name, entry, once)
        except InputError as error:
            raise InputError(f"question {name}: {error}") from None
        size += len(_to_json(questions[name].canonical()))
        _require_small(size)
    return MappingProxyType(questions)


def _require_small(size: int) -> None:
    if size > MAX_DEFINITION_BYTES:
        raise InputError(f"the definition is larger than {MAX_DEFINITION_BYTES // 1024} KiB as JSON")


def _to_json(form: Mapping[str, object]) -> str:
    return json.dumps(form, separators=(",", ":"), ensure_ascii=False)
