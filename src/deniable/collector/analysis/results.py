"""A collection's results for one period."""

from collections import Counter
from dataclasses import replace

from deniable.collector.analysis.archive import Archive
from deniable.collector.analysis.result import CollectionResults
from deniable.collector.errors import Refusal
from deniable.collector.kinds import kind_of
from deniable.collector.kinds.base import Grouping, Window
from deniable.mechanisms.collection.periods import ONCE


def analyse(archive: Archive, period: str | None, by: str | None = None) -> CollectionResults:
    """Each question's result. `by` names a direct question, whose answers make subgroups for the designs."""
    definition, period = archive.definition, archive.choose_period(period)
    results = {}
    if by and not archive.choose_question(by).is_direct:
        raise Refusal(
            f"{by} is randomized, so it cannot make subgroups. Export the rows, and use survey regress."
        )
    names = list(definition.questions)
    for name, question in definition.questions.items():
        grouping = None
        if by and by != name:
            own, other = names.index(name), names.index(by)
            pairs = Counter((row[own], row[other]) for batch in archive.read_rows(period) for row in batch)
            grouping = Grouping(kind_of(definition.questions[by]), pairs)
        window = Window([archive.read_tally(period, question)], archive.map_candidates(question), by=grouping)
        results[name] = replace(kind_of(question).analyse(window), period="" if period == ONCE else period)
    return CollectionResults(title=definition.title or definition.name, period=period, questions=results)
