"""A collection's privacy statement, for an ethics board or a privacy review."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from deniable.collector.kinds import kind_of
from deniable.files.sources import Source
from deniable.files.toml import read_definition
from deniable.mechanisms.collection.definition import Definition
from deniable.mechanisms.collection.periods import LATE_WINDOW, ONCE
from deniable.mechanisms.epsilon import format_epsilon
from deniable.rappor.risk.attackers import bound_belief
from deniable.report.formats import count_of, percent
from deniable.report.result import Caveat, Presentation, Result
from deniable.report.serialization import INTERNAL
from deniable.report.table import Column, Table

_PRIOR = 0.1
_COLUMNS = (
    Column("question", "question"),
    Column("what is sent", "sent"),
    Column("ε a report", "epsilon_one", format_epsilon),
    Column("ε in all", "epsilon_lifetime", format_epsilon),
)


@dataclass(frozen=True)
class Loss:
    """A privacy loss ε, which is infinite for a question that is asked directly.

    Attributes:
        epsilon_one: The loss of one report.
        epsilon_lifetime: The loss of all that a device will ever send.
    """

    epsilon_one: float
    epsilon_lifetime: float


@dataclass(frozen=True)
class CollectionLoss(Loss):
    """The most that one device loses to all the randomized questions together.

    Attributes:
        direct_questions: The names of the questions that are asked directly, which the totals leave out.
        questions: Each question's own loss, by its name.
    """

    direct_questions: tuple[str, ...]
    questions: Mapping[str, Loss]


@dataclass(frozen=True)
class Disclosure(Loss):
    """What one question sends, and its privacy loss.

    Attributes:
        question: The question's text, or its name if it has none.
        sent: What leaves the device, in words.
    """

    question: str
    sent: str


@dataclass(frozen=True, kw_only=True)
class Statement(Result):
    """A collection's privacy statement. Its notes say what is sent, stored and not protected.

    Attributes:
        name: The collection's name.
        fingerprint: The hash that identifies this revision of its definition.
        privacy: The privacy loss, in total and by question.
        questions: What each question sends.
        definition: The definition that the statement describes.
    """

    name: str
    fingerprint: str
    privacy: CollectionLoss
    questions: tuple[Disclosure, ...]
    definition: Definition = field(metadata=INTERNAL)

    def _list_rows(self) -> tuple[Disclosure, ...]:
        return self.questions

    def _present(self) -> Presentation:
        total = Disclosure(
            self.privacy.epsilon_one, self.privacy.epsilon_lifetime, "All randomized questions", ""
        )
        title = f"Privacy statement: {self.definition.title or self.name}"
        return Presentation(title, _summarize(self.definition), [Table(_COLUMNS, [*self.questions, total])])


def write_statement(definition: Definition | Mapping[str, object] | Source) -> Statement:
    """Say what a collection sends, what it stores and what it does not protect.

    Args:
        definition: The collection's definition, or the TOML file that holds it.

    Returns:
        The statement, which `to_html` makes into one page.

    Examples:
        >>> poll = {"name": "poll", "period": "once", "questions": {"cheated": {"design": "two-coin"}}}
        >>> round(write_statement(poll).privacy.epsilon_one, 4)
        1.0986
    """
    loaded = read_definition(definition)
    losses = {name: Loss(x.epsilon_one, x.epsilon_lifetime) for name, x in loaded.questions.items()}
    return Statement(
        name=loaded.name,
        fingerprint=loaded.fingerprint,
        privacy=CollectionLoss(loaded.epsilon_one, loaded.epsilon_lifetime, loaded.direct_questions, losses),
        questions=tuple(
            Disclosure(x.epsilon_one, x.epsilon_lifetime, x.text or x.name, kind_of(x).describe())
            for x in loaded.questions.values()
        ),
        definition=loaded,
        notes=(
            f"Sent: {_describe_sending(loaded)}",
            f"Stored: {_describe_storage(loaded)}",
            f"Not protected: {' '.join(_list_limits(loaded))}",
            f"Fingerprint: {loaded.fingerprint}",
        ),
        warnings=tuple(_warn(loaded)),
    )


def _warn(definition: Definition) -> Iterator[Caveat]:
    if direct := "; ".join(definition.questions[name].text or name for name in definition.direct_questions):
        text = f"Asked directly, with no protection, and left out of the totals: {direct}"
        yield Caveat("direct-questions", text)


def _summarize(definition: Definition) -> str:
    if not definition.epsilon_one:
        return "No answer is randomized: each is sent as it is given."
    one, ever = (
        math.ceil(round(1e4 * bound_belief(_PRIOR, x), 6)) / 1e4
        for x in (definition.epsilon_one, definition.epsilon_lifetime)
    )
    later = (
        "" if definition.period == ONCE else f", and {percent(ever)} after all that the device will ever send"
    )
    return (
        f"Answers are randomized before they leave a person's device. Someone who is {percent(_PRIOR)} sure "
        f"of what the person's answers are can be at most {percent(one)} sure after seeing a report's "
        f"randomized answers{later}."
    )


def _describe_sending(definition: Definition) -> str:
    period = definition.period
    often = "once" if period == ONCE else f"at most once a {period}, with the {period}'s name"
    return f"A device sends these answers {often}, and a random id for that report alone, but no name."


def _describe_storage(definition: Definition) -> str:
    is_once = definition.period == ONCE
    days = count_of(definition.keep_reports_days, "day")
    end = "the collection closes" if is_once else "their period ends"
    rows = f"Single reports, without ids or order, are kept until {days} after {end}."
    return (
        "Totals are kept until the collection is deleted. "
        f"{rows if definition.keep_reports_days else 'Single reports are not kept.'} Report ids are kept "
        f"apart from answers, until {'' if is_once else f'{LATE_WINDOW.days} days after '}{end}. The "
        "collector stores no network address, browser name or time of day. Backups follow the operator's "
        "own rules."
    )


def _list_limits(definition: Definition) -> Iterator[str]:
    yield "Taking part is visible: the network and the running collector see an address and a time."
    yield "Whoever supplies the page or app could change it to send true answers."
    yield "Results about the population say something about each member."
    yield "Losses add up over devices, cleared storage and other collections on the same subject."
    yield from dict.fromkeys(limit for x in definition.questions.values() for limit in kind_of(x).limits)
    yield "A compromised device is not protected, and fake reports can shift the results."
