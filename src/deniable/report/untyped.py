"""A result whose figures are a mapping. The typed results replace it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from deniable.report.record import Record, to_json_data
from deniable.report.result import Presentation
from deniable.report.result import Result as Typed
from deniable.report.table import Table

if TYPE_CHECKING:
    import pandas as pd

    from deniable.report.charts import Chart


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(Typed):
    """An immutable analysis. The keys of its JSON are attributes: `result.estimates[0].share`."""

    title: str
    sentence: str  # what the result means, in plain words
    data: Mapping[str, Any]  # the JSON object, less `warnings` and `notes`
    rows_key: str | None = None  # the list in `data` that `tidy` returns; without one, `data` is one row
    tables: Sequence[Table] = ()
    charts: Sequence["Chart"] = ()
    notes: Any = ()  # what a reader should know, such as the rows left out
    warnings: Any = ()  # reasons to doubt the numbers
    methods: str = ""  # a paragraph to cite

    def __post_init__(self) -> None:
        object.__setattr__(self, "data", Record(self.data))
        for name in ("tables", "charts", "notes", "warnings"):
            object.__setattr__(self, name, tuple(getattr(self, name)))

    def __getattr__(self, name: str) -> Any:
        if name == "data" or name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.data, name)

    def __repr__(self) -> str:
        return self.summary()

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        return {**to_json_data(self.data), "warnings": list(self.warnings), "notes": list(self.notes)}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), allow_nan=False)

    def tidy(self) -> "pd.DataFrame":
        """The main table, unrounded. Nested keys are joined with an underscore."""
        import pandas as pd

        rows = self.data[self.rows_key] if self.rows_key else [self.data]
        return pd.DataFrame([_flatten(row) for row in rows])

    def _present(self) -> Presentation:
        return Presentation(self.title, self.sentence, self.tables, self.charts, self.methods)


def _flatten(row: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in row.items():
        flat |= _flatten(value, f"{prefix}{key}_") if isinstance(value, Record) else {prefix + key: value}
    return flat
