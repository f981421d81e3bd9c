"""True answers become a report's answers. This is the only place where the client looks at one."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Set
from typing import NamedTuple

from ..mechanisms.collection.definition import Definition
from ..mechanisms.collection.question import Keys, Misfit, Question, Value
from ..mechanisms.errors import InputError
from .errors import warn


class Respondent(NamedTuple):
    """One install, answering one collection.

    A definition that the app `shipped` is trusted, and an answer that does not fit it is the app's mistake.
    One from the collector may be a trap: if some answers raised an error, the missing report would give
    them away with no noise at all. So under such a definition every answer makes a report.
    """

    definition: Definition
    shipped: bool
    secret: bytes
    allow_direct: Collection[str]

    def randomize(self, answers: Mapping[str, object], slots: dict[str, list[str]]) -> dict[str, object]:
        """The report's answers. `slots` is updated with the values that they spend."""
        if unknown := [name for name in answers if name not in self.definition.questions]:
            self._complain(f"{self.definition.name} has no question {unknown[0]!r}")
        report: dict[str, object] = {}
        for name, question in self.definition.questions.items():
            if question.is_direct and f"{self.definition.name}.{name}" not in self.allow_direct:
                warn(f"{name} has no noise and is not in allow_direct, so it is left out")
                continue
            keys = Keys(
                self.secret,
                self.definition.name,
                self.definition.identify(name),
                self.definition.fingerprint,
                slots.setdefault(name, []),
            )
            if (answer := question.randomize(self._read(question, answers.get(name)), keys)) is not None:
                report[name] = answer
        return report

    def _read(self, question: Question, answer: object) -> Value:
        try:
            return question.read(answer)
        except Misfit as misfit:
            complain = warn if question.has_no_value else self._complain
            complain(f"{self.definition.name}.{question.name} {misfit}: it was given another type or value")
            return misfit.stand_in

    def _complain(self, message: str) -> None:
        if self.shipped:
            raise InputError(message)
        warn(message)


def copy_answers(answers: Mapping[str, object]) -> dict[str, object]:
    """The answers as they are now, with sets and lists copied, and NumPy's scalars as Python's."""
    return {
        name: list(answer) if isinstance(answer, Set | list) else _unwrap(answer)
        for name, answer in answers.items()
    }


def _unwrap(answer: object) -> object:
    return answer.item() if hasattr(answer, "item") and getattr(answer, "shape", None) == () else answer
