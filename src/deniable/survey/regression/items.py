"""A randomized question's answers, as what each row says about its hidden true value."""

from dataclasses import dataclass, replace

import numpy as np

from deniable.files.tables.reader import DataTable
from deniable.mechanisms.channel import NO_YES
from deniable.mechanisms.errors import InputError
from deniable.stats.arrays import Codes, Floats, Mask
from deniable.survey.data.coding import code_numbers
from deniable.survey.data.layout import Layout, as_labels
from deniable.survey.data.reading import read_responses
from deniable.survey.designs.base import Design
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
    """A numeric truth: each row's unbiased score, and an unbiased estimate of that score's noise."""

    column: str
    values: Floats
    noise: Floats
    truthful: Floats | None = (
        None  # with an unknown unrelated mean: `values` are reports, true by this chance
    )

    @property
    def blank(self) -> Mask:
        return np.isnan(self.values)

    def scores(self, rows: Mask) -> Floats:
        return self.values[rows]


def read_item(table: DataTable, design: Design, layout: Layout) -> Trait | Amount:
    column = table.find(layout.columns[0])
    if design.is_direct and _holds_amounts(table, column, layout):
        return Amount(column, code_numbers(table, column, layout.valid), np.zeros(len(table)))
    responses = read_responses(table, replace(layout, design=design))
    reports, kinds = responses.reports, np.where(responses.is_direct, -1, responses.groups)
    if design.truthful is not None:
        return Amount(column, reports, np.zeros(len(table)), np.append(design.truthful, 1)[kinds])
    if design.is_numeric:
        scores, noise = responses.score()
        return Amount(column, scores[0], noise[0])
    if design.truths != NO_YES:
        raise InputError(f"{design.spec} has several true answers. This analysis takes yes/no or a number.")
    _ = design.score_table  # refuses a design whose reports say nothing
    chances, slopes, unknown = design.chances, design.slopes, design.unknown or ""
    asked = np.eye(2, chances.shape[2])[None]
    return Trait(
        column,
        np.concatenate([chances, asked]),
        kinds,
        np.nan_to_num(reports, nan=-1).astype(np.int64),
        np.concatenate([slopes, 0 * asked]) if unknown else None,
        unknown,
    )


def _holds_amounts(table: DataTable, column: str, layout: Layout) -> bool:
    if as_labels(layout.yes) or as_labels(layout.no) or not table.is_mostly_numeric(column):
        return False
    values = table.numbers(column)
    return np.unique(values[values >= 0]).size > 2 or np.unique(values[values < 0]).size > 2
