"""From a column of reports and its mechanism to one side of a joint table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from deniable.bulk.bits import Reports
from deniable.bulk.candidate_map import CandidateMap
from deniable.files.rappor.report_columns import COHORT_COLUMN, RowError, parse_reports
from deniable.files.sources import Source
from deniable.files.tables.cells import fold, quote
from deniable.files.tables.table import DataTable
from deniable.mechanisms.channel import NO_YES, Channel
from deniable.mechanisms.designs import parse_channel
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.rappor.params import Params
from deniable.mechanisms.yes_no import read_yes_no
from deniable.rappor.decoding.api import decode
from deniable.rappor.decoding.result import FATAL_CODES
from deniable.rappor.inputs import CandidatesInput, load_candidates, load_map, load_params
from deniable.rappor.joints.sides import BloomSide, ChannelSide, Side
from deniable.rappor.summation import sum_reports
from deniable.report.formats import count_of

OTHER = "(other)"


@dataclass(frozen=True)
class Question:
    """A column of reports, and either its RAPPOR parameters or its survey design."""

    column: str
    params: Params | Source | None = None
    design: str | Channel | None = None
    candidates: CandidatesInput | None = None  # for a design, its categories
    map: CandidateMap | Source | None = None


def read_side(table: DataTable, question: Question, top: int) -> Side:
    """Every row must have an answer. Of hashed values, at most `top` detected ones get their own label."""
    column = table.find(question.column)
    if (question.params is None) == (question.design is None):
        raise InputError(f"{quote(column)} needs either its RAPPOR parameters or its design, and not both")
    names = None if question.candidates is None else load_candidates(question.candidates)
    if question.params is None:
        channel = parse_channel(question.design or "", names)
        return _read_answers(table, column, channel, channel.spec, channel.epsilon)
    params = load_params(question.params, names)
    if params.is_yes_no:
        channel = Channel.yes_no(str(params), params.p_star, params.q_star)
        return _read_answers(table, column, channel, str(params), params.epsilon_infinity)
    if names is None and question.map is None and params.values is None:
        raise InputError(f"{quote(column)} needs its values: give --candidates1 or --candidates2, or a map")
    hashed = load_map(params, None if params.is_basic and question.map is None else names, question.map)
    return _choose_values(column, params, _read_reports(table, column, params), hashed, top)


def _read_answers(
    table: DataTable, column: str, channel: Channel, mechanism: str, lifetime: float
) -> ChannelSide:
    if np.linalg.matrix_rank(np.array(channel.table, float)) < len(channel.truths):
        raise InputError(f"{channel.spec}: the reports cannot tell the true answers apart")
    labels, known = table.labels(column, keep=channel.reports), [*map(fold, channel.reports)]
    places = []
    for code, name in enumerate(labels.names):
        word = (
            NO_YES[answer] if channel.is_yes_no and (answer := read_yes_no(name)) is not None else fold(name)
        )
        if word not in known:
            cause = f"{quote(name)} is not one of the answers, {', '.join(channel.reports[:12])}"
            raise table.error(cause, column, int(np.argmax(labels.codes == code)))
        places.append(known.index(word))
    return ChannelSide(
        name=column,
        labels=NO_YES[::-1] if channel.is_yes_no else channel.truths,
        mechanism=mechanism,
        epsilon_one=channel.epsilon,
        epsilon_infinity=lifetime,
        channel=channel,
        answers=np.array(places)[labels.codes],
    )


def _read_reports(table: DataTable, column: str, params: Params) -> Reports:
    own = f"{column}_{COHORT_COLUMN}"
    named = [name for name in (own, COHORT_COLUMN) if table.matches(name)]
    if not named and params.m > 1:
        raise table.error(f"{quote(column)} needs its cohorts, in a column named {own} or {COHORT_COLUMN}")
    cohorts: Any = table.numbers(named[0]) if named else np.zeros(len(table))
    if named == [COHORT_COLUMN]:  # one column may serve questions with different m
        cohorts = np.where(cohorts < 0, cohorts, cohorts % params.m)
    try:
        bits = table.cells(column).to_arrow()
        if pa.types.is_string(bits.type):
            bits = pc.utf8_trim_whitespace(bits)
        return parse_reports(pa.array(cohorts), bits, params)
    except RowError as error:
        raise table.error(
            error.cause, named[0] if error.column == COHORT_COLUMN else column, error.row
        ) from None
    except pa.ArrowException:
        raise table.error("a report must be text of zeros and ones", column) from None


def _choose_values(
    column: str, params: Params, reports: Reports, hashed: CandidateMap, top: int
) -> BloomSide:
    found = decode(params, sum_reports(reports, params), map=hashed)
    if contradictions := [warning for warning in found.warnings if warning.code in FATAL_CODES]:
        raise InputError(f"{quote(column)}: {contradictions[0]}")
    is_short = params.is_basic and len(hashed.names) <= top
    groups = {frozenset(row.names): row.value for row in found.estimates if row.detected}
    chosen = list(hashed.names) if is_short else list(groups.values())[:top]
    if not chosen:
        raise InputError(
            f"{quote(column)}: no candidate was detected, so there is no table. {found.notes[0]}"
        )
    labels = {value: " or ".join(sorted(group)) for group, value in groups.items()}
    places = {name: place for place, name in enumerate(hashed.names)}
    rest = len(hashed.names) - len(chosen)
    note = (
        f"In {quote(column)}, {OTHER} holds {count_of(rest, 'rarer candidate')}, unlisted values and no "
        "value."
    )
    return BloomSide(
        name=column,
        labels=(*(labels.get(name, name) for name in chosen), OTHER),
        mechanism=str(params),
        epsilon_one=params.epsilon_one,
        epsilon_infinity=params.epsilon_infinity,
        notes=(note,) * bool(rest),
        params=params,
        reports=reports,
        cells=hashed.cells[[places[name] for name in chosen]],
    )
