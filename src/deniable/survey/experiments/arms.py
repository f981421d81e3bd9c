"""An experiment's users and reported conversions, by arm and day, from whichever form they come in."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deniable.files.tables.cells import list_values, quote
from deniable.files.tables.dates import Day, DayError, parse_days
from deniable.files.tables.reader import DataTable
from deniable.mechanisms.arguments import argument
from deniable.mechanisms.errors import InputError
from deniable.stats.arrays import Codes, Floats, Mask
from deniable.stats.comparisons import Tally, drift_p_value
from deniable.survey.data.coding import code_yes_no
from deniable.survey.data.counts import MAX_COUNT, Count, list_counts, parse_count
from deniable.survey.data.layout import Given

MAX_ARMS = 100
MAX_DAYS = 5000
ALARM = 0.001  # the false-alarm rate of the checks on the experiment itself

_CHUNK_ROWS = 2**16
_NAMES_DAYS = re.compile(r"(?<![a-z])(day|date|week)s?(?![a-z])", re.IGNORECASE)

Amounts = Floats | Mask  # what each row adds: a sum, or one user


@dataclass(frozen=True, eq=False)
class Experiment:
    arms: Sequence[str]  # the control first
    tally: Tally  # a row a day, of the users who were new that day
    days: Sequence[Day] = ()
    missing: int = 0


@dataclass(frozen=True)
class ArmColumns:
    arm: str
    control: str
    column: str | None = None
    yes: Given = None
    no: Given = None
    successes: str | None = None
    trials: str | None = None
    day: str | None = None
    day_first: bool | None = None
    cumulative: bool | None = None
    user: str | None = None


def gather_counts(control: Count, treated: Count | Sequence[Count] | Mapping[str, Count]) -> Experiment:
    """From counts such as (5100, 100000) or "5100/100000". An arm may be named: "video=5400/100000"."""
    if isinstance(treated, Mapping):
        given: dict[str, Any] = dict(treated)
    else:
        listed = list_counts(treated)
        given = {"treated" if len(listed) == 1 else f"treated {i}": x for i, x in enumerate(listed, 1)}
    names, counts = [], []
    for place, (usual, count) in enumerate([("control", control), *given.items()]):
        name, _, rest = count.rpartition("=") if isinstance(count, str) else ("", "", count)
        names.append(name.strip() or usual)
        counts.append(parse_count(rest, name="treated_count" if place else "control_count"))
    if not 2 <= len(set(names)) == len(names) <= MAX_ARMS:
        raise InputError(f"give from 2 to {MAX_ARMS} arms, each with its own name")
    no, yes = np.array(counts).T
    return Experiment(names, Tally(yes[None], (yes + no)[None]))


def read_experiment(table: DataTable, columns: ArmColumns) -> Experiment:
    """From a row for each user, or from rows of successes and trials."""
    yes, users = _read_outcomes(table, columns)
    used = users > 0
    labels = table.labels(columns.arm, keep=[columns.control, "null", "na"])
    if (lacking := used & (labels.codes < 0)).any():
        raise table.error("has no arm", table.find(columns.arm), int(lacking.argmax()))
    if (control := labels.index(columns.control)) is None or not 2 <= len(labels.names) <= MAX_ARMS:
        cause = f"needs from 2 to {MAX_ARMS} arms, with {quote(columns.control)} among them, but has"
        raise table.error(f"{cause} {list_values(labels.names)}", table.find(columns.arm))
    if columns.user is not None:
        _refuse_repeated_users(table, columns.user, used)

    days, places = _read_days(table, columns, used)
    order = [control, *(code for code in range(len(labels.names)) if code != control)]
    shape = (max(len(days), 1), len(order))
    sums = [_add_up(x, places, labels.codes, shape)[:, order] for x in (yes, users)]
    if columns.day is None:
        _refuse_hidden_ramp(table, users, labels.codes, len(order))
    if columns.cumulative:
        sums = _undo_running_totals(table, *sums)
    elif columns.trials is not None:
        outcomes = np.array([yes, users], float).T
        rows = [np.flatnonzero(used & (labels.codes == code)) for code in order]
        series = [x[x[:, 1] > 0] for x in np.transpose(sums)] if days else [outcomes[x] for x in rows]
        if not days:  # with them, a row of totals has no day, and is refused for that
            _refuse_totals(table, outcomes, rows)
        if columns.cumulative is None and _look_cumulative(series, bool(days)):
            raise table.error(
                "the numbers grow like running totals, and adding those up would count each user many times. "
                f"If they are, pass {argument('day')} and {argument('cumulative', True)}. If each row has "
                f"only its own users, pass {argument('cumulative', False)}."
            )
    missing = 0 if columns.trials else int((~used & (labels.codes >= 0)).sum())
    return Experiment([labels.names[code] for code in order], Tally(*sums), days, missing)


def _add_up(amounts: Amounts, days: NDArray[np.integer[Any]], arms: Codes, shape: tuple[int, int]) -> Codes:
    """By day and arm. A row with no day or no arm has no amount."""
    sums = np.zeros(shape[0] * shape[1])
    step = max(_CHUNK_ROWS, len(sums))
    for start in range(0, len(amounts), step):
        rows = slice(start, start + step)
        sums += np.bincount((days[rows] * np.intp(shape[1]) + arms[rows]).clip(0), amounts[rows], len(sums))
    return sums.astype(np.int64).reshape(shape)


def _refuse_hidden_ramp(table: DataTable, users: Amounts, arms: Codes, count: int) -> None:
    """Pooling over days on which the split differed would compare one arm's days with another's."""
    for column in filter(_NAMES_DAYS.search, table.columns):
        days = table.cells(column)
        if len(days.distinct) <= MAX_DAYS:
            arrivals = _add_up(users * (days.codes >= 0), days.codes, arms, (len(days.distinct) or 1, count))
            if arrivals.sum(axis=0).all() and drift_p_value(arrivals) < ALARM:
                raise table.error(
                    "the split between arms changes with this column, so pooled rates would compare "
                    f"different days. Compare within them: {argument('day', column)}.",
                    column,
                )


def _read_outcomes(table: DataTable, columns: ArmColumns) -> tuple[Amounts, Amounts]:
    if columns.column and columns.successes is None and columns.trials is None:
        codes = code_yes_no(table, columns.column, columns.yes, columns.no)
        return codes == 1, codes >= 0
    if columns.column or columns.successes is None or columns.trials is None:
        raise InputError(
            f"give {argument('column')} for a row a user, or else both {argument('successes')} and "
            f"{argument('trials')}"
        )
    yes, users = table.counts(columns.successes, MAX_COUNT), table.counts(columns.trials, MAX_COUNT)
    if (wrong := (np.isnan(yes) != np.isnan(users)) | (yes > users)).any():
        raise table.error("needs its trials, and at most as many successes", row=int(wrong.argmax()))
    return np.nan_to_num(yes), np.nan_to_num(users)


def _refuse_repeated_users(table: DataTable, column: str, used: Mask) -> None:
    ids = table.cells(column)
    rows = np.flatnonzero(used & ~ids.is_blank)
    if np.bincount(ids.codes[rows]).max(initial=0) > 1:
        again = np.setdiff1d(rows, rows[np.unique(ids.codes[rows], return_index=True)[1]])
        cause = (
            "this user has an earlier row. Each must count once, with one flip, or intervals are too narrow."
        )
        raise table.error(cause, table.find(column), int(again[0]))


def _read_days(table: DataTable, columns: ArmColumns, used: Mask) -> tuple[list[Day], Codes]:
    if columns.day is None:
        if columns.cumulative:
            raise InputError(f"{argument('cumulative')} needs the column of days, {argument('day')}")
        return [], np.broadcast_to(0, len(table))
    labels, column = table.labels(columns.day), table.find(columns.day)
    if (lacking := used & (labels.codes < 0)).any():
        raise table.error("has no day", column, int(lacking.argmax()))
    try:
        advice = f"Say which with {argument('day_first', True)} or {argument('day_first', False)}."
        parsed = parse_days(labels.names, columns.day_first, advice)
    except DayError as error:
        raise table.error(str(error), column, int(np.argmax(labels.codes == error.index))) from None
    places = {day: place for place, day in enumerate(sorted(set(parsed)))}
    if len(places) > MAX_DAYS:
        raise table.error(f"has more than the limit of {MAX_DAYS:,} days", column)
    return list(places), np.array([places[day] for day in parsed])[labels.codes]


def _refuse_totals(table: DataTable, outcomes: Floats, rows: Sequence[Codes]) -> None:
    """A row that adds up its arm's other rows would count their users twice."""
    for own in rows:
        if len(own) > 2 and (is_total := (2 * outcomes[own] == outcomes[own].sum(axis=0)).all(axis=1)).any():
            cause = (
                f"is the total of its arm's other rows. Delete it, or leave it out with {argument('where')}."
            )
            raise table.error(cause, row=int(own[is_total.argmax()]))


def _look_cumulative(series: Sequence[Floats], is_in_order: bool) -> bool:
    """Whether each arm's (successes, trials) only ever grow, from the first row or else from the last."""

    def grows(own: Floats) -> bool:
        steps = np.diff(own, axis=0)
        # Two rows often rise by chance, so they must be days, and the second clearly the larger.
        is_telling = len(own) > 2 or (is_in_order and steps[:, 1].sum() > own[:1, 1].sum() / 5)
        return bool(is_telling and steps.any() and (steps >= 0).all())

    return any(all(grows(own[::way]) for own in series) for way in ((1,) if is_in_order else (1, -1)))


def _undo_running_totals(table: DataTable, yes: Codes, users: Codes) -> list[Codes]:
    totals = np.array([yes, users - yes])
    filled = np.maximum.accumulate(totals, axis=1)  # a day with no row keeps the totals of the day before
    if ((filled != totals) & (users > 0)).any():
        raise table.error("no running total may fall from one day to the next, but one does")
    new_yes, new_no = np.diff(filled, axis=1, prepend=0)
    return [new_yes, new_yes + new_no]
