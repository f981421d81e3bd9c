"""A randomized question's answers, as what each row says about its hidden true value."""

from dataclasses import dataclass

import numpy as np

from deniable.files.tables.reader import DataTable
from deniable.mechanisms.channel import NO_YES, Channel
from deniable.mechanisms.errors import InputError
from deniable.stats.arrays import Codes, Floats, Mask
from deniable.survey.data.coding import as_labels, code_numbers
from deniable.survey.data.responses import Layout, read_responses
from deniable.survey.designs.families import Design, Scrambled, TwoAnswers, TwoGroup
from deniable.survey.designs.scores import score_channel, unscramble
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
    if design.spec == "direct" and _holds_amounts(table, column, layout):
        return Amount(column, code_numbers(table, column, layout.valid), np.zeros(len(table)))
    responses = read_responses(table, design, layout)
    reports, direct = responses.reports, responses.is_direct
    if isinstance(design, Scrambled):
        scores, noise = unscramble(reports, design)
        return Amount(column, np.where(direct, reports, scores), np.where(direct, 0.0, noise))
    kinds = np.where(direct, -1, responses.groups)
    if isinstance(design, TwoGroup) and design.numeric:
        truthful = np.array([*(group.b for group in design.groups), 1], float)[kinds]
        return Amount(column, reports, np.zeros(len(table)), truthful)

    chances, slopes, unknown = _tabulate(design)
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


def _tabulate(design: Channel | TwoAnswers | TwoGroup) -> tuple[Floats, Floats, str]:
    """Each group's chances, their slopes in the unknown rate, and that rate's name."""
    if isinstance(design, TwoGroup):
        rates = np.array([(group.a, group.b) for group in design.groups], float)
        slopes = np.array([(group.a_slope, group.b_slope) for group in design.groups], float)
        return (
            np.stack([1 - rates, rates], axis=-1),
            np.stack([-slopes, slopes], axis=-1),
            design.nuisance or "",
        )
    if isinstance(design, TwoAnswers):  # both answers share one unrelated truth, whose rate q is unknown

        def pair_chances(truth: int, unrelated: int) -> Floats:
            one, two = (float(p * truth + (1 - p) * unrelated) for p in (design.p1, design.p2))
            return np.outer([1 - two, two], [1 - one, one]).ravel()

        without, with_ = (np.array([[pair_chances(truth, other) for truth in (0, 1)]]) for other in (0, 1))
        return without, with_ - without, "q"
    if design.truths != NO_YES:
        raise InputError(f"{design.spec} has several true answers. This analysis takes yes/no or a number.")
    score_channel(design)  # refuses a design whose reports say nothing
    chances = np.array([design.table], float)
    return chances, 0 * chances, ""
