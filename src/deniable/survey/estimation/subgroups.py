"""Every figure of `survey.estimate`, for the whole sample and its parts, as the result's data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np

from deniable.files.tables.cells import quote
from deniable.mechanisms.errors import InputError
from deniable.stats.arrays import Codes, Floats
from deniable.survey.data.responses import is_numeric
from deniable.survey.data.sampling import SampleColumns
from deniable.survey.designs.families import TwoGroup
from deniable.survey.estimation.carelessness import correct_for_care, estimate_care, tabulate_what_if
from deniable.survey.estimation.equality import compare_figures, compare_tallies
from deniable.survey.estimation.estimators import MEAN, Estimator
from deniable.survey.estimation.means import Figure, combine, compute_p_value, estimate_total

Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Study:
    estimator: Estimator
    members: Codes  # the rows that are not excluded
    sample: SampleColumns
    by: str | None = None
    subgroups: Mapping[str, Codes] = field(default_factory=dict)
    anchors: Floats | None = None
    anchor_rate: Fraction | None = None
    excluded: int = 0
    unplaced: int = 0  # rows with no answer and no place in the sample, which the estimator does not hold

    @property
    def key(self) -> str:
        return MEAN if is_numeric(self.estimator.design) else "share"

    def count(self, rows: Codes) -> int:
        return int(self.estimator.sampling.people[rows].sum())


@dataclass
class _Part:
    rows: Codes  # with a randomized answer
    figures: list[Figure]  # for each of the estimator's values
    tables: dict[str, list[Row]]


def analyse(study: Study) -> Row:
    estimator = study.estimator
    whole = _analyse_part(study, study.members)
    data: Row = {
        "n": study.count(whole.rows),
        "missing": study.unplaced + study.count(study.members[estimator.responses.is_blank[study.members]]),
        "excluded": study.excluded,
        "design": estimator.design.spec,
        "privacy": {"epsilon": estimator.design.epsilon},
        **whole.tables,
    }
    if estimator.sampling.is_complex:
        data["df"] = estimator.sampling.design_freedom
    if study.anchors is None and (what_if := tabulate_what_if(estimator, whole.rows, whole.figures[0])):
        data["what_if"] = what_if
    if isinstance(estimator.design, TwoGroup) and not estimator.design.nuisance:
        halves = [whole.rows[estimator.responses.groups[whole.rows] == group] for group in (0, 1)]
        if all(map(len, halves)):
            data["fit"] = _compare(
                estimator, [_Part(x, [*estimator.estimate(x).values()], {}) for x in halves], True
            )
    return data if study.by is None else data | _analyse_subgroups(study, whole)


def _analyse_subgroups(study: Study, whole: _Part) -> Row:
    parts = {}
    for name, members in study.subgroups.items():
        try:
            if len(study.estimator.answered(members)):
                parts[name] = _analyse_part(study, members)
        except InputError as error:
            raise InputError(f"subgroup {quote(name)}: {error}") from None
    if not parts:
        raise InputError(f"no answer has a value in {quote(study.by)}, so there are no subgroups")
    data: Row = {
        key: [{"group": name, **row} for name, part in parts.items() for row in part.tables.get(key, ())]
        for key in whole.tables
    }
    data |= {"by": study.by, "overall": whole.tables["estimates"]}
    if len(parts) > 1:
        data["test"] = _compare(study.estimator, [*parts.values()], study.anchors is None)
    if len(parts) == 2:
        (first, before), (second, after) = parts.items()
        data["contrasts"] = [
            {"value": value, "group": second, "against": first, **combine(pair, [-1, 1]).describe()}
            for value, *pair in zip(study.estimator.values, before.figures, after.figures, strict=True)
        ]
    return data


def _analyse_part(study: Study, members: Codes) -> _Part:
    estimator, key = study.estimator, study.key
    rows = estimator.answered(members)
    if not len(rows):
        raise InputError("there are no randomized answers")
    figures, extras = estimator.estimate(rows), []
    main = [figures.pop(value) for value in estimator.values]
    if isinstance(estimator.design, TwoGroup):
        extras = [
            (quantity.key, quantity.label, figures[quantity.key]) for quantity in estimator.design.quantities
        ]
    if study.anchors is not None and study.anchor_rate is not None:
        care = estimate_care(estimator.sampling, rows, study.anchors, study.anchor_rate)
        extras = [("careful", "answer with care", care), ("uncorrected", "yes, uncorrected", main[0])]
        main = [correct_for_care(main[0], care)]

    estimates = [
        {"value": value, **figure.describe(key), "n": study.count(rows), **_add_total(study, figure, members)}
        for value, figure in zip(estimator.values, main, strict=True)
    ]
    if key != MEAN:
        for row, bounded in zip(estimates, _bound([figure.value for figure in main]), strict=True):
            row["bounded_share"] = bounded
    tables = {"estimates": estimates}
    if extras:
        tables["parameters"] = [{"name": name, "label": label, **x.describe()} for name, label, x in extras]
    if len(asked := estimator.answered(members, is_direct=True)):
        direct = estimator.estimate_directly(asked)
        gaps = {value: combine([x, direct[value]], [1, -1]) for value, x in zip(direct, main, strict=True)}
        tables["direct"] = [
            {"value": v, **x.describe(key), "n": study.count(asked)} for v, x in direct.items()
        ]
        tables["differences"] = [
            {"value": v, **x.describe(), "p_value": compute_p_value(x)} for v, x in gaps.items()
        ]
    return _Part(rows, main, tables)


def _add_total(study: Study, mean: Figure, members: Codes) -> Row:
    sample, weights = study.sample, study.estimator.sampling.weights
    if sample.population is None and sample.probability is None and weights.mean() < 1.5:
        return {}  # weights with a mean near 1 count nobody
    total = estimate_total(mean, members).describe("total")
    row = {key if key == "total" else f"total_{key}": value for key, value in total.items()}
    if sample.population is not None and sample.probability is not None and len(members) == len(weights):
        row["total_over_population"] = row["total"] / sample.population
    return row


def _bound(shares: list[float]) -> Floats:
    """The nearest shares that are possible: none below 0, and with the others adding up to 1."""
    if len(shares) == 1:
        return np.clip(shares, 0, 1)
    excess = (np.cumsum(sorted(shares, reverse=True)) - 1) / np.arange(1, len(shares) + 1)
    return np.asarray(np.clip(shares - excess.max(), 0, 1))


def _compare(estimator: Estimator, parts: list[_Part], is_plain: bool) -> dict[str, float]:
    scores, sampling, responses = estimator.score_table, estimator.sampling, estimator.responses
    values = len(estimator.values)
    if (
        not is_plain
        or sampling.is_complex
        or sampling.is_finite
        or scores is None
        or scores.shape[2] != max(values, 2)
    ):
        return compare_figures([part.figures[: max(values - 1, 1)] for part in parts])
    # In the extended crosswise, the second group's reports mean the opposite of the first's.
    outcomes = np.where(responses.groups == 1, 1 - responses.reports, responses.reports)
    tallies = [
        np.bincount(outcomes[x.rows].astype(np.int64), sampling.people[x.rows], scores.shape[2])
        for x in parts
    ]
    return compare_tallies(np.array(tallies, float))
