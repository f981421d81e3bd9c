"""A randomized question's answers, as what each row says about its hidden true value."""

from dataclasses import dataclass, replace

import numpy as np

from deniable.files.tables.reader import DataTable
from deniable.mechanisms.channel import NO_YES
from deniable.mechanisms.errors import InputError
from deniable.stats.arrays import Codes, Floats, Mask
from deniable.survey.data.layout import Layout, as_labels, list_columns
from deniable.survey.data.reading import read_responses
from deniable.survey.data.responses import Responses
from deniable.survey.designs.families import DIRECT_NUMBER
from deniable.survey.designs.specs import load_design
from deniable.survey.regression.likelihoods import Evidence


@dataclass(frozen=True)
class Trait:
    """A yes/no truth. `table[kind, truth, report]` is a report's chance for each kind of row.

    An unknown rate θ adds θ × `slopes`. Kinds of row are the design's groups, and last those asked directly.
    """

    column: str
    table: Floats
    kinds: Codes
    reports: Codes
    slopes: Floats | None = None
    unknown: str = ""

    @property
    def blank(self) -> Mask:
        return self.reports < 0

    def evidence(self, rows: Mask) -> Evidence:
        index = self.kinds[rows], slice(None), self.reports[rows]
        return Evidence(self.table[index], None if self.slopes is None else self.slopes[index], self.unknown)

    def scores(self, rows: Mask, rate: float = 0.0) -> Floats:
        """Numbers whose expectation is the true 0 or 1. With two possible reports, (z − a)/(b − a)."""
        table = self.table if self.slopes is None else self.table + rate * self.slopes
        if_no, if_yes = table[:, 0], table[:, 1]
        lean = (if_yes - if_no) / np.maximum(if_yes + if_no, 1e-300)
        low, high = ((lean * chances).sum(axis=1, keepdims=True) for chances in (if_no, if_yes))
        scores: Floats = ((lean - low) / (high - low))[self.kinds[rows], self.reports[rows]]
        return scores


@dataclass(frozen=True)
class Amount:
    """A numeric truth, as each row's unbiased score."""

    column: str
    values: Floats
    truthful: Floats | None = (
        None  # with an unknown unrelated mean: `values` are reports, true by this chance
    )

    @property
    def blank(self) -> Mask:
        return np.isnan(self.values)

    def scores(self, rows: Mask) -> Floats:
        return self.values[rows]


def is_all_direct(layout: Layout) -> bool:
    spec = layout.design
    return (
        spec is not None and not layout.arm_design and not list_columns(spec) and load_design(spec).is_direct
    )


def read_item(table: DataTable, layout: Layout) -> Responses:
    if is_all_direct(layout) and _holds_amounts(table, layout):
        layout = replace(layout, design=DIRECT_NUMBER)
    responses = read_responses(table, layout)
    for design in responses.designs:
        if design.truths not in (NO_YES, ()):
            raise InputError(
                f"{design.spec} has several true answers. This analysis takes yes/no or a number."
            )
        _ = design.score_table  # refuses a design whose reports say nothing
    return responses


def _holds_amounts(table: DataTable, layout: Layout) -> bool:
    """Two values are yes and no, and one or two negative ones may be codes for no answer."""
    if as_labels(layout.yes) or as_labels(layout.no) or not table.is_mostly_numeric(layout.columns[0]):
        return False
    values = table.numbers(layout.columns[0])
    return np.unique(values[values >= 0]).size > 2 or np.unique(values[values < 0]).size > 2


def describe_item(responses: Responses) -> Trait | Amount:
    column, design, reports = responses.column, responses.design, responses.reports
    kinds = np.where(responses.is_direct, -1, responses.groups)
    if design.truthful is not None:
        return Amount(column, reports, np.append(design.truthful, 1)[kinds])
    if design.is_numeric:
        return Amount(column, responses.score()[0][0])
    asked = np.eye(2, design.chances.shape[2])[None]
    slopes = np.concatenate([design.slopes, 0 * asked]) if design.unknown else None
    codes = np.nan_to_num(reports, nan=-1).astype(np.int64)
    return Trait(column, np.concatenate([design.chances, asked]), kinds, codes, slopes, design.unknown or "")
