"""A share, mean or total from randomized answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np

from deniable.files.tables.cells import quote
from deniable.files.tables.reader import DataTable, TableSource, read_table
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.exact import Number, parse_whole
from deniable.report.formats import count_of
from deniable.report.untyped import Result
from deniable.stats.arrays import Floats, Mask
from deniable.survey.data.coding import Given, as_labels
from deniable.survey.data.responses import (
    MAX_COUNT,
    Count,
    Layout,
    Responses,
    read_anchor,
    read_counts,
    read_responses,
)
from deniable.survey.data.sampling import SampleColumns, Sampling
from deniable.survey.data.where import apply_where
from deniable.survey.designs.families import Design
from deniable.survey.designs.specs import Categories, DesignSpec, load_design
from deniable.survey.estimation.carelessness import read_anchor_rate
from deniable.survey.estimation.estimators import Estimator
from deniable.survey.estimation.result import present_estimate
from deniable.survey.estimation.subgroups import Study, analyse

MAX_SUBGROUP_FIGURES = 2000  # subgroups × categories


def estimate(
    data: TableSource | None = None,
    column: str | Sequence[str] | None = None,
    *,
    design: DesignSpec,
    count: Count | Sequence[Count] | None = None,
    categories: Categories = None,
    yes: Given = None,
    no: Given = None,
    missing: Given = None,
    valid: Given = None,
    by: str | None = None,
    where: str | None = None,
    weights: str | None = None,
    probability: str | None = None,
    strata: str | None = None,
    cluster: str | None = None,
    population: Number | None = None,
    group: str | None = None,
    groups: Given = None,
    arm: str | None = None,
    direct: Given = None,
    direct_column: str | None = None,
    direct_yes: Given = None,
    anchor: str | None = None,
    anchor_rate: Number | None = None,
    what_if: bool = False,
    sheet: str | None = None,
    decimal: str | None = None,
) -> Result:
    """Estimate from a `column` of a file, DataFrame or array, or from a `count` such as "4/8".

    The estimate is unbiased, so it may leave 0 to 1; `bounded_share` does not. docs/surveys.md explains each
    argument under the name of its flag.
    """
    loaded = load_design(design, categories)
    layout = Layout(as_labels(column), yes, no, valid, group, groups, arm, direct, direct_column, direct_yes)
    size = None if population is None else parse_whole(population, "--population", 1, MAX_COUNT)
    sample = SampleColumns(weights, strata, cluster, probability, size)
    if anchor is None and anchor_rate is not None:
        raise InputError("--anchor-rate needs the anchor question's column, --anchor")
    rate = None if anchor is None else read_anchor_rate(loaded, anchor_rate)
    names = [*layout.names, *sample.names, *(name for name in (by, anchor) if name is not None)]

    if (data is None) == (count is None):
        raise InputError("give either a file with its --column, or a --count such as 4/8")
    if data is not None:
        answers = [*getattr(loaded, "reports", ()), *as_labels(yes), *as_labels(no), *as_labels(missing)]
        table = read_table(data, names, sheet=sheet, decimal=decimal, answers=answers)
        table = table.with_missing(as_labels(missing), [*layout.columns, direct_column, anchor])
        source = _Rows(table, loaded, layout, sample, where)
        study, notes = source.build_study(by, anchor, rate), source.notes
    elif names or where or any(map(as_labels, (yes, no, missing, direct))):
        raise InputError(
            "with --count there is no file, so options about columns and their values do not apply"
        )
    else:
        responses, people = read_counts(
            [count] if isinstance(count, str | Mapping) else list(count or ()), loaded
        )
        sampling = sample.fit_population(Sampling(np.ones(len(people)), repeats=people))
        study, notes = Study(Estimator(loaded, responses, sampling), np.arange(len(people)), sample), []
    return present_estimate(analyse(study), study, notes, what_if)


@dataclass
class _Rows:
    """Reads a table. Rows that a condition excludes keep their place in the sample, as variances require."""

    table: DataTable
    design: Design
    layout: Layout
    sample: SampleColumns
    where: str | None
    notes: list[str] = field(default_factory=list)

    def build_study(self, by: str | None, anchor: str | None, rate: Fraction | None) -> Study:
        chosen, excluded = apply_where(self.table, self.where)
        responses, self.notes = read_responses(chosen, self.design, self.layout), list(chosen.notes)
        is_chosen = np.isin(self.table.lines, chosen.lines)
        is_answered = _spread(~responses.is_blank, is_chosen, False)
        usable = self.sample.find_usable(self.table, is_answered)
        if weightless := int((is_answered & ~usable).sum()):
            self.notes.append(f"Left out {count_of(weightless, 'answer')} with a weight of zero.")
        if not (is_answered & usable).any():
            raise chosen.error("there are no answers: the column is blank in every row used")

        def place(values: Any, filler: object) -> Any:
            return _spread(values, is_chosen, filler)[usable]

        placed = Responses(
            place(responses.reports, np.nan), place(responses.groups, 0), place(responses.is_direct, False)
        )
        estimator = Estimator(self.design, placed, self.sample.read(self.table.keep(usable)))
        subgroups = {}
        if by is not None:
            labels = chosen.labels(by)
            if len(labels.names) * len(estimator.values) > MAX_SUBGROUP_FIGURES:
                cause = (
                    f"has {len(labels.names):,} different values, too many for subgroups. Put them in bands "
                    "first."
                )
                raise chosen.error(cause, chosen.find(by))
            codes = place(labels.codes, -1)
            order = np.argsort(codes, kind="stable")
            parts = np.split(order, np.searchsorted(codes[order], range(len(labels.names))))[1:]
            subgroups = dict(zip(labels.names, parts, strict=True))
            if blank := int(((labels.codes < 0) & ~responses.is_blank).sum()):
                self.notes.append(f"In no subgroup: {count_of(blank, 'answer')} with nothing in {quote(by)}.")
        anchors: Floats | None = (
            None if anchor is None else place(read_anchor(chosen, self.layout, anchor), np.nan)
        )
        members, unplaced = np.flatnonzero(is_chosen[usable]), int((is_chosen & ~is_answered & ~usable).sum())
        return Study(estimator, members, self.sample, by, subgroups, anchors, rate, excluded, unplaced)


def _spread(values: Any, places: Mask, filler: object) -> Any:
    spread = np.full(len(places), filler, values.dtype)
    spread[places] = values
    return spread
