"""A collection's privacy statement, for an ethics board or a privacy review."""

import math
from collections.abc import Mapping
from typing import Any

from deniable.files.sources import Source
from deniable.files.toml import read_definition
from deniable.mechanisms.collection.definition import Definition, Question, RapporQuestion
from deniable.mechanisms.collection.periods import LATE_WINDOW, ONCE
from deniable.mechanisms.epsilon import format_epsilon
from deniable.rappor.risk.attackers import bound_belief
from deniable.report.formats import count_of, percent
from deniable.report.table import Column, Table
from deniable.report.untyped import Result

_PRIOR = 0.1
_COLUMNS = (
    Column("question", "question"),
    Column("what is sent", "sent"),
    Column("ε a report", "epsilon_one", format_epsilon),
    Column("ε in all", "epsilon_lifetime", format_epsilon),
)


def write_statement(definition: Definition | Mapping[str, Any] | Source) -> Result:
    """From a definition, or the TOML file that holds it."""
    loaded = read_definition(definition)
    rows = [
        {
            "question": x.text or x.name,
            "sent": _describe_answer(x),
            "epsilon_one": x.epsilon_one,
            "epsilon_lifetime": x.epsilon_lifetime,
        }
        for x in loaded.questions.values()
    ]
    total = {"question": "All randomized questions", "sent": ""}
    total |= {key: getattr(loaded, key) for key in ("epsilon_one", "epsilon_lifetime")}
    sections = {
        "Sent": _describe_sending(loaded),
        "Stored": _describe_storage(loaded),
        "Not protected": _list_limits(loaded),
    }
    direct = [loaded.questions[name].text or name for name in loaded.direct_questions]
    return Result(
        title=f"Privacy statement: {loaded.title or loaded.name}",
        sentence=_summarize(loaded),
        data={
            "name": loaded.name,
            "fingerprint": loaded.fingerprint,
            "privacy": loaded.privacy(),
            "questions": rows,
        },
        rows_key="questions",
        tables=[Table(_COLUMNS, [*rows, total])],
        notes=[
            *(f"{heading}: {text}" for heading, text in sections.items()),
            f"Fingerprint: {loaded.fingerprint}",
        ],
        warnings=[f"Asked directly, with no protection, and left out of the totals: {'; '.join(direct)}"]
        * bool(direct),
    )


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


def _describe_answer(question: Question) -> str:
    if question.is_direct:
        return "the true answer"
    if not isinstance(question, RapporQuestion):
        return f"a randomized answer ({question.channel.spec})"
    bits = count_of(question.params.k, "noisy bit") + f" and one of {question.params.m} cohorts" * (
        question.params.m > 1
    )
    return bits if question.once else f"{bits}, for at most {count_of(question.max_values, 'value')}"


def _describe_sending(definition: Definition) -> str:
    often = (
        "once"
        if definition.period == ONCE
        else f"at most once a {definition.period}, with the {definition.period}'s name"
    )
    return (
        f"A device sends these answers {often}, and a random id for that report alone. It sends no name or "
        "account."
    )


def _describe_storage(definition: Definition) -> str:
    is_once, days = definition.period == ONCE, count_of(definition.keep_reports_days, "day")
    end = "the collection closes" if is_once else "their period ends"
    rows = f"Single reports, without ids or order, are kept until {days} after {end}."
    return (
        "Totals are kept until the collection is deleted. "
        f"{rows if definition.keep_reports_days else 'Single reports are not kept.'} Report ids are kept "
        f"apart from answers, until {'' if is_once else f'{LATE_WINDOW.days} days after '}{end}. The "
        "collector stores no network address, browser name or time of day. Backups follow the operator's "
        "own rules."
    )


def _list_limits(definition: Definition) -> str:
    limits = [
        "Taking part is visible: the network and the running collector see an address and a time.",
        "Whoever supplies the page or app could change it to send true answers.",
        "Results about the population say something about each member.",
        "Losses add up over devices, cleared storage and other collections on the same subject.",
    ]
    if not all(isinstance(question, RapporQuestion) for question in definition.questions.values()):
        limits.append("Skipping a question is visible.")
    if definition.period != ONCE:
        limits.append("Someone who links a device's reports can see whether and when a value changed.")
    return " ".join(
        [*limits, "A compromised device is not protected, and fake reports can shift the results."]
    )
