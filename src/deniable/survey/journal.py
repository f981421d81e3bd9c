"""Several results side by side, as one table for a paper."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from deniable.files.saved_result import read_result
from deniable.files.sources import Source, name_source
from deniable.mechanisms.errors import InputError
from deniable.report.formats import visible, whole
from deniable.report.journal_table import Cell, JournalTable, Line
from deniable.report.untyped import Result

MAX_RESULTS = 20
_STARS = (0.05, 0.01, 0.001)
_FACTS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "outcome": ("Outcome", str),
    "model": ("Model", str),
    "n": ("Observations", whole),
    "clusters": ("Clusters", whole),
    "log_likelihood": ("Log-likelihood", lambda value: _format(value, 2)),
}
Saved = Mapping[str, Any]


@dataclass(frozen=True, kw_only=True, repr=False)
class Tabulation(Result):
    journal: JournalTable

    def to_latex(self) -> str:
        """A `table` environment, for a document that uses the booktabs package."""
        return self.journal.to_latex()

    def to_html(self) -> str:
        """A page with just the table, to copy into Word."""
        return self.journal.to_html()


def tabulate(
    results: Sequence[Result | Saved | Source],
    *,
    names: Sequence[str] | None = None,
    labels: Mapping[str, str] | None = None,
    caption: str = "",
    digits: int = 3,
    intervals: bool = False,
    stars: bool = True,
) -> Tabulation:
    """One column for each result of `regress`, `estimate`, `correlate` or `lift`, or for its saved JSON.

    `names` head the columns and `labels` rename rows. Under each estimate stands its standard error, or
    with `intervals` its interval. A result's warnings follow it into the table's notes.
    """
    if isinstance(results, Result | Mapping | str | os.PathLike):
        results = [results]
    if not 1 <= len(results) <= MAX_RESULTS:
        raise InputError(f"a table takes from 1 to {MAX_RESULTS} results")
    names = list(names or (f"({place + 1})" for place in range(len(results))))
    if len(names) != len(results):
        raise InputError(f"give one --name for each result: {len(results)}, not {len(names)}")
    if not 0 <= digits <= 10:
        raise InputError("--digits must be from 0 to 10")
    columns = [_read_column(result, name) for result, name in zip(results, names, strict=True)]
    entries = [column.entries for column in columns]
    terms = sorted(
        dict.fromkeys(term for column in entries for term in column),
        key=lambda term: any(column[term]["last"] for column in entries if term in column),
    )
    labels = labels or {}
    for unknown in sorted(labels.keys() - set(terms)):
        raise InputError(f"there is no row {unknown!r} to label. The rows are: {', '.join(terms)}")
    body = []
    for term in terms:
        above, below = zip(*(_render(c.get(term), digits, intervals, stars) for c in entries), strict=True)
        body += [Line(labels.get(term, term), above), Line("", below)]
    footer = [
        Line(label, [Cell(column.facts.get(key, "")) for column in columns])
        for key, (label, _) in _FACTS.items()
        if any(key in column.facts for column in columns)
    ]
    legend = "Confidence intervals in brackets." if intervals else "Standard errors in parentheses."
    if stars and any(entry["p_value"] is not None for column in entries for entry in column.values()):
        legend += " " + ", ".join(f"{'*' * (i + 1)} p < {level}" for i, level in enumerate(_STARS)) + "."
    warnings = [f"{name}: {text}" for name, c in zip(names, columns, strict=True) for text in c.warnings]
    journal = JournalTable(caption, names, body, footer, [legend, *map(visible, warnings)])
    rows = [
        {"result": name, "term": term, **{key: value for key, value in entry.items() if key != "last"}}
        for name, column in zip(names, entries, strict=True)
        for term, entry in column.items()
    ]
    return Tabulation(
        title=caption,
        sentence=legend,
        data={"rows": rows},
        rows_key="rows",
        tables=[journal.to_table()],
        warnings=warnings,
        journal=journal,
    )


@dataclass(frozen=True)
class _Column:
    entries: Mapping[str, Saved]
    facts: Mapping[str, str]
    warnings: Sequence[str]


def _read_column(result: Result | Saved | Source, name: str) -> _Column:
    if isinstance(result, Result):
        saved: Saved = result.to_dict()
    elif isinstance(result, Mapping):
        saved = result
    else:
        saved, name = read_result(result), name_source(result)
    try:
        entries = {
            str(term): {
                "estimate": _to_number(row.get("estimate", row.get("share", row.get("mean")))),
                **{key: _to_number(row.get(key)) for key in ("std_error", "ci_low", "ci_high", "p_value")},
                "last": last,
            }
            for term, row, last in _list_entries(saved)
        }
        facts = {key: show(saved[key]) for key, (_, show) in _FACTS.items() if saved.get(key) is not None}
        if any(entry["estimate"] is not None for entry in entries.values()):
            return _Column(entries, facts, list(map(str, saved.get("warnings", ()))))
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
        pass
    raise InputError(f"{name}: is not a result of survey regress, estimate, correlate or lift")


def _list_entries(saved: Saved) -> Iterator[tuple[str, Saved, bool]]:
    """Each estimate with its row's label, and whether it belongs at the foot of the table."""
    for row in saved.get("terms", ()):
        yield row["term"], row, row["term"] == "Intercept"
    for row in saved.get("parameters", ()):
        yield row["name"], row, True
    for row in saved.get("estimates", ()):
        label = f"Share: {row['value']}" if "share" in row else "Mean"
        yield label + (f" ({row['group']})" if row.get("group") is not None else ""), row, False
    for row in saved.get("correlations", ()):
        yield f"Correlation of {row['first']} and {row['second']}", row, False
    for row in saved.get("arms", ()):
        if row.get("difference"):
            yield f"Lift: {row['arm']}", {**row["difference"], "p_value": row["p_value"]}, False
            yield f"Relative lift: {row['arm']}", row["relative"], False


def _to_number(value: Any) -> float | None:
    return None if value is None or value != value else float(value)


def _format(value: float | None, digits: int) -> str:
    if value is None:
        return "n/a"
    # A coefficient per dollar or per second would otherwise read 0.000.
    text = f"{value:.1e}" if 0 < abs(value) < 0.5 * 10**-digits and digits else f"{value:z,.{digits}f}"
    return text.replace("inf", "∞").replace("-", "−")


def _render(entry: Saved | None, digits: int, intervals: bool, stars: bool) -> tuple[Cell, Cell]:
    if entry is None:
        return Cell(), Cell()
    estimate, error, low, high = (
        _format(entry[key], digits) for key in ("estimate", "std_error", "ci_low", "ci_high")
    )
    count = sum(entry["p_value"] < level for level in _STARS) if stars and entry["p_value"] is not None else 0
    return Cell(estimate, count), Cell(f"[{low}, {high}]" if intervals else f"({error})")
