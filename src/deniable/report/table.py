"""A table of a result, apart from how it is drawn."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from deniable.report.formats import visible


@dataclass(frozen=True)
class Column:
    """One field of the rows, or two shown as "low to high". Without a `format` it is text."""

    heading: str
    key: str | tuple[str, str]
    format: Callable[[Any], str] | None = None

    def render(self, row: object) -> str:
        keys = (self.key,) if isinstance(self.key, str) else self.key
        values = [row.get(key) if isinstance(row, Mapping) else attrgetter(key)(row) for key in keys]
        if any(value is None or (isinstance(value, float) and math.isnan(value)) for value in values):
            return ""
        return " to ".join(visible(self.format(value) if self.format else value) for value in values)


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    rows: Sequence[object]  # dataclasses or mappings
    title: str = ""

    @classmethod
    def of_facts(cls, facts: Mapping[str, str], title: str = "") -> "Table":
        """Names and their values, under no headings."""
        rows = [{"name": name, "value": value} for name, value in facts.items()]
        return cls([Column("", "name"), Column("", "value")], rows, title)

    @property
    def has_headings(self) -> bool:
        return any(column.heading for column in self.columns)

    def render_cells(self) -> list[list[str]]:
        return [[column.render(row) for column in self.columns] for row in self.rows]
