"""`--where`: conditions such as `age >= 18 and year in ("First", "Second")`. They are parsed, never run."""

import operator
import re
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deniable.files.tables.cells import fold, list_values, parse_number, quote
from deniable.files.tables.reader import DataTable
from deniable.mechanisms.errors import InputError
from deniable.report.formats import count_of

# For each row: 1 true, 0 false, 1/2 unknown (a blank cell). Then "and" is min, "or" max and "not" 1 − x.
Truth = NDArray[np.float64]

MAX_CHARACTERS = 10_000
_MAX_DEPTH = 50
_TOKEN = re.compile(
    r"""\s*("[^"]*"|'[^']*'|`[^`]*`|“[^”]*”|[=!<>]=|<>|&&|\|\||[=<>()\[\],&|!~]|[^\s"'`=<>()\[\],&|!~]+)"""
)
_QUOTES = "\"'`“"
_ORDERS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_SYNONYMS = ({"true", "yes", "1"}, {"false", "no", "0"})
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_USAGE = "Write conditions like: age >= 18 and `study year` in ('First', 'Second') and score is not blank"


def apply_where(table: DataTable, where: str | None) -> tuple[DataTable, int]:
    """The rows that meet a condition, with a note on the others, and how many were excluded."""
    if where is None:
        return table, 0
    if not isinstance(where, str):
        raise InputError(f"where must be text. {_USAGE}")
    condition = _Condition(table, where)
    truth = condition.evaluate()
    kept = truth == 1
    excluded, blank = int((~kept).sum()), int((truth == 0.5).sum())
    if not kept.any():
        raise table.error(" ".join([f"no row meets --where {where[:200]}.", *condition.remarks]))
    note = f"Excluded {excluded:,} of {count_of(len(table), 'row')} by the condition {where}"
    note += f" ({blank:,} for a blank cell)." if blank else "."
    return table.keep(kept, " ".join([note, *condition.remarks])), excluded


class _Condition:
    def __init__(self, table: DataTable, text: str) -> None:
        if len(text) > MAX_CHARACTERS:
            raise InputError(f"--where is longer than the limit of {MAX_CHARACTERS:,} characters")
        if _TOKEN.sub("", text).strip():
            raise InputError(f"--where: a quote is left open. {_USAGE}")
        self.table = table
        self.tokens: deque[str] = deque(_TOKEN.findall(text))
        self.remarks: list[str] = []

    def evaluate(self) -> Truth:
        truth = self._either(0)
        if self.tokens:
            raise self._expected("'and', 'or' or the end")
        return truth

    def _expected(self, what: str) -> InputError:
        found = quote(self.tokens[0]) if self.tokens else "the end"
        return InputError(f"--where: expected {what} but found {found}. {_USAGE}")

    def _take(self, *words: str) -> str:
        return self.tokens.popleft().lower() if self.tokens and self.tokens[0].lower() in words else ""

    def _either(self, depth: int) -> Truth:
        truth = self._both(depth)
        while self._take("or", "|", "||"):
            truth = np.maximum(truth, self._both(depth))
        return truth

    def _both(self, depth: int) -> Truth:
        truth = self._term(depth)
        while self._take("and", "&", "&&"):
            truth = np.minimum(truth, self._term(depth))
        return truth

    def _term(self, depth: int) -> Truth:
        if depth > _MAX_DEPTH:
            raise InputError(f"--where is nested more than {_MAX_DEPTH} deep")
        if self._take("not", "!", "~"):
            return 1 - self._term(depth + 1)
        if not self._take("("):
            return self._comparison()
        truth = self._either(depth + 1)
        if not self._take(")"):
            raise self._expected("')'")
        return truth

    def _word(self, what: str) -> str:
        if not self.tokens or self.tokens[0][0] in "=<>()[],&|!~":
            raise self._expected(what)
        token = self.tokens.popleft()
        return token[1:-1] if token[0] in _QUOTES else token

    def _comparison(self) -> Truth:
        column = self.table.find(self._word("a column"))
        if self._take("is"):
            negated = bool(self._take("not"))
            if not self._take("blank", "missing"):
                raise self._expected("'blank'")
            return np.asarray((self.table.labels(column).codes < 0) != negated, float)
        if sign := self._take(*_ORDERS):
            return self._order(column, _ORDERS[sign], self._word("a number or a date"))
        if sign := self._take("==", "=", "!=", "<>"):
            truth = self._among(column, [self._word("a value")])
            return truth if sign in ("==", "=") else 1 - truth
        negated = bool(self._take("not"))
        if not self._take("in", "%in%"):
            raise self._expected("a comparison such as == or >= (put a name with spaces in `backticks`)")
        truth = self._among(column, self._list())
        return 1 - truth if negated else truth

    def _list(self) -> list[str]:
        if not self._take("(", "["):
            raise self._expected("a list in brackets")
        values = [self._word("a value")]
        while self._take(","):
            values.append(self._word("a value"))
        if not self._take(")", "]"):
            raise self._expected("a closing bracket")
        return values

    def _among(self, column: str, values: list[str]) -> Truth:
        labels = self.table.labels(column, keep=values)
        blank, found = labels.codes < 0, np.zeros(len(self.table), bool)
        numbers = self.table.numbers(column) if self.table.is_numeric(column) else None
        names = set(map(fold, labels.names))
        for value in values:
            spellings = {fold(value)}
            if names <= _SYNONYMS[0] | _SYNONYMS[1]:
                spellings = next((words for words in _SYNONYMS if fold(value) in words), spellings)
            rows = np.isin(labels.codes, [labels.aliases[word] for word in spellings & labels.aliases.keys()])
            if numbers is not None and (number := parse_number(fold(value))) is not None:
                rows |= (numbers == number) & (abs(number) < 2**53)  # longer ids are not exact as floats
            elif not rows.any() and value:
                if self.table.matches(value):
                    raise InputError(
                        f"--where compares a column with a value, and {quote(value)} is a column"
                    )
                seen = "" if self.table.private else f", only {list_values(labels.names)}"
                self.remarks.append(f"No row has {quote(value)} in {quote(column)}{seen}.")
            found |= rows if value else blank
        return np.where(blank & ~found, 0.5, found)

    def _order(self, column: str, compare: Callable[[Any, Any], Any], value: str) -> Truth:
        if (number := parse_number(fold(value))) is not None:
            numbers = self.table.numbers(column)
            return np.where(np.isnan(numbers), 0.5, compare(numbers, number))
        if not _DAY.match(value) or (moment := _read_time(value)) is None:
            raise InputError(f"--where: {quote(value)} is not a number, or a date such as 2025-03-31")
        labels, results = self.table.labels(column), []
        for code, name in enumerate(labels.names):
            time = _read_time(name)
            if time is None:
                cause = "--where can compare only dates that start with the year, such as 2025-03-31"
                raise self.table.error(cause, column, int(np.argmax(labels.codes == code)))
            results.append(compare(time.normalize() if _DAY.fullmatch(value) else time, moment))
        return np.array([*results, 0.5], float)[labels.codes]


def _read_time(text: str) -> pd.Timestamp | None:
    """The time on the clock. Only the year first is read, since 03/04/2025 could be either month."""
    if not re.match(r"\d{4}[-/]\d", text):
        return None
    try:
        return pd.Timestamp(text).tz_localize(None)
    except ValueError:
        return None
