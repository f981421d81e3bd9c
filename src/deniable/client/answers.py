"""True answers become a report's answers. This is the only place where the client looks at one."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Set
from typing import NamedTuple

from ..mechanisms import coins
from ..mechanisms.collection.definition import Definition, DesignQuestion, RapporQuestion
from ..mechanisms.errors import InputError
from ..mechanisms.rappor.encoder import Encoder
from ..mechanisms.rappor.hashing import encode_value
from ..mechanisms.yes_no import read_yes_no
from .budget import claim_slot
from .errors import warn
from .secret import derive_tag

_LABELS: dict[bool | None, str] = {False: "no", True: "yes"}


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
            answer = answers.get(name)
            if isinstance(question, RapporQuestion):
                report[name] = self._encode(question, answer, slots)
            elif answer is not None and (label := self._answer_design(question, answer)) is not None:
                report[name] = label
        return report

    def _encode(self, question: RapporQuestion, answer: object, slots: dict[str, list[str]]) -> object:
        fingerprint = self.definition.fingerprint
        encoder = Encoder(question.params, self.secret, question.name, fingerprint)
        value = self._pick(question, answer) if isinstance(answer, tuple) else question.to_value(answer)
        if not isinstance(value, str | None) and not question.params.is_yes_no:
            warn(f'{question.name} takes text or a whole number, so another type is sent as "no value"')
        allowed = claim_slot(slots, self.secret, fingerprint, question, encoder.bloom_bits(value))
        return encoder.encode(value if allowed else None)._asdict()

    def _pick(self, question: RapporQuestion, members: tuple[object, ...]) -> str | None:
        """The member with the lowest tag: uniform over installs, and steady while the set changes a
        little.
        """
        values = (encode_value(question.to_value(member)) for member in members)
        lowest = min(
            (data for data in values if data is not None),
            key=lambda data: derive_tag(
                self.secret, "member", self.definition.fingerprint, question.name, data
            ),
            default=None,
        )
        return None if lowest is None else lowest.decode()

    def _answer_design(self, question: DesignQuestion, answer: object) -> str | None:
        full_name, truths = f"{self.definition.name}.{question.name}", question.channel.truths
        if question.is_direct and full_name not in self.allow_direct:
            warn(f"{full_name} has no noise and is not in allow_direct, so it is left out")
            return None
        truth = answer if question.categories else _LABELS.get(read_yes_no(answer))
        if not isinstance(truth, str) or truth not in truths:
            self._complain(f"the answer to {full_name} must be one of the {len(truths)} that it lists")
            if question.is_direct:
                return None
            truth = truths[coins.uniform_below(len(truths))]
        return truth if question.is_direct else question.channel.randomize(truth)

    def _complain(self, message: str) -> None:
        if self.shipped:
            raise InputError(message)
        warn(message)


def copy_answers(answers: Mapping[str, object]) -> dict[str, object]:
    """The answers as they are now, with sets and lists as tuples, and NumPy's scalars as Python's."""
    return {
        name: tuple(answer) if isinstance(answer, Set | list) else _unwrap(answer)
        for name, answer in answers.items()
    }


def _unwrap(answer: object) -> object:
    return answer.item() if hasattr(answer, "item") and getattr(answer, "shape", None) == () else answer
