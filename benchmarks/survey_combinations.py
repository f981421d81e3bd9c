"""Simulates `survey.estimate` under each combination of design, arms, weights, clusters and population.

Run from the project's root: python -m benchmarks.survey_combinations [RUNS]
"""

import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.random import Generator

from benchmarks.survey_coverage import Outcome, judge, summarize
from deniable import survey

CLUSTERS, SIZE = 80, 20
SHARE = 0.3  # the mean of 0.2 and 0.4, in the two halves of the population
ADMIT = 0.5  # the share of those with the trait who say so when asked directly

Columns = dict[str, Any]
Asker = Callable[[Generator, Any], tuple[Columns, dict[str, Any]]]


def _toss(rng: Generator, chances: Any) -> Any:
    return 1.0 * (rng.random(len(chances)) < chances)


def _forced(rng: Generator, trait: Any) -> tuple[Columns, dict[str, Any]]:
    return {"y": _toss(rng, 1 / 6 + 2 / 3 * trait)}, {"design": "forced:yes=1/6,no=1/6"}


def _own_rates(rng: Generator, trait: Any) -> tuple[Columns, dict[str, Any]]:
    p = rng.choice([0.15, 0.25, 0.8], len(trait))
    return {"y": _toss(rng, np.where(trait, p, 1 - p)), "p": p}, {"design": "crosswise:p=@p"}


def _categories(rng: Generator, trait: Any) -> tuple[Columns, dict[str, Any]]:
    truth = np.where(trait, 0, rng.integers(1, 3, len(trait)))
    reports = np.where(rng.random(len(trait)) < 0.7, truth, rng.integers(3, size=len(trait)))
    return {"y": 1.0 * reports, "direct": truth}, {"design": "k-ary:truth=0.8", "categories": "0,1,2"}


def _extended(rng: Generator, trait: Any) -> tuple[Columns, dict[str, Any]]:
    group = rng.integers(1, 3, len(trait))
    p, is_careful = np.where(group == 1, 0.15, 0.85), rng.random(len(trait)) < 0.85
    y, anchor = (_toss(rng, np.where(is_careful, np.where(x, p, 1 - p), 0.5)) for x in (trait, 0))
    options = {"design": "extended-crosswise:p=0.15", "group": "g", "anchor": "a", "anchor_rate": 0.15}
    return {"y": y, "g": group, "a": anchor}, options


def _lie_detector(rng: Generator, trait: Any) -> tuple[Columns, dict[str, Any]]:
    group = rng.integers(1, 3, len(trait))
    y = _toss(rng, np.where(trait, 0.7, np.where(group == 1, 5 / 6, 1 / 6)))
    return {"y": y, "g": group}, {"design": "sld:p1=1/6,p2=5/6", "group": "g"}


def _number(rng: Generator, trait: Any) -> tuple[Columns, dict[str, Any]]:
    return {"y": trait + rng.integers(3, size=len(trait))}, {"design": "additive:mean=1,sd=0.816496581"}


DESIGNS: dict[str, Asker] = {
    "forced response": _forced,
    "crosswise, each row's own rate": _own_rates,
    "three categories": _categories,
    "extended crosswise with an anchor": _extended,
    "stochastic lie detector": _lie_detector,
    "scrambled number": _number,
}


@dataclass(frozen=True)
class Combination:
    design: str
    arms: bool
    weights: bool
    clusters: bool
    population: bool


FEATURES = "arms", "weights", "clusters", "population"
COMBINATIONS = [Combination(*x) for x in product(DESIGNS, *[(False, True)] * len(FEATURES))]


def run(rng: Generator, case: Combination) -> dict[str, Outcome]:
    """One survey of a new population. For each quantity: its truth, its estimate and its interval."""
    cluster = np.arange(CLUSTERS * SIZE) // SIZE
    half, side = cluster % 2, rng.integers(2, size=len(cluster))
    chances = np.array([0.2, 0.4])[half]
    if case.clusters:
        chances = chances + rng.uniform(-0.2, 0.2, CLUSTERS)[cluster]
    trait = _toss(rng, chances)
    admits = trait * _toss(rng, np.full(len(trait), ADMIT))
    drawn = np.array([0.25, 0.9] if case.weights else [0.6, 0.6])[half]
    unit = cluster if case.clusters else np.arange(len(cluster))
    is_drawn = np.zeros(len(cluster), bool)
    for own in (half == 0, half == 1):  # a fixed number of units from each half
        units = np.unique(unit[own])
        is_drawn |= np.isin(unit, rng.permutation(units)[: round(drawn[own][0] * len(units))])
    rows = np.flatnonzero(is_drawn)

    columns, options = DESIGNS[case.design](rng, trait[rows])
    asked = columns.pop("direct", None)
    if case.arms:
        is_direct = rng.random(len(rows)) < 0.35
        direct = admits[rows] if asked is None else np.where(trait[rows] > admits[rows], 1, asked)
        columns |= {"y": np.where(is_direct, direct, columns["y"]), "arm": 1 * is_direct}
        options |= {"arm": "arm", "direct": 1}
    columns["y"][rng.random(len(rows)) < 0.15] = np.nan
    columns |= {"side": side[rows], "chance": drawn[rows], "c": cluster[rows]}
    options |= {"probability": "chance"} if case.weights else {}
    options |= {"cluster": "c"} if case.clusters else {}
    options |= {"population": len(trait)} if case.population else {}
    result = survey.estimate(columns, "y", by="side", **options)

    # Without a population the target is the process that made it, of which the sample is a tiny part.
    whole, first, second = (
        trait[x].mean() if case.population else SHARE for x in (side >= 0, side == 0, side == 1)
    )
    found: dict[str, tuple[float, Any]] = {
        "everyone": (whole, result.overall[0]),
        "a subgroup": (first, result.estimates[0]),
        "contrast of subgroups": (second - first, result.contrasts[0]),
    }
    if case.arms:
        admitted = admits[side == 0].mean() if case.population else SHARE * ADMIT
        found["direct arm"] = (admitted, result.direct[0])
        found["difference from direct"] = (first - admitted, result.differences[0])
    outcomes = {name: judge(row, truth) for name, (truth, row) in found.items()}
    if case.population:
        row: Any = result.estimates[0]
        outcomes["a subgroup's total"] = (
            trait[side == 0].sum(),
            row.total,
            row.total_ci_low,
            row.total_ci_high,
        )
    return outcomes


def measure(case: Combination, runs: int) -> dict[str, tuple[float, float]]:
    """For each quantity: how often the interval holds the truth, and its width over the width needed."""
    rng = np.random.default_rng(COMBINATIONS.index(case))
    outcomes = [run(rng, case) for _ in range(runs)]
    return {name: summarize([outcome[name] for outcome in outcomes]) for name in outcomes[0]}


def main(runs: int) -> None:
    labels = "all", *DESIGNS, *(f"with {name}" for name in FEATURES)
    groups: dict[str, list[tuple[float, float]]] = defaultdict(list, {label: [] for label in labels})
    for case in COMBINATIONS:
        features = [f"with {name}" for name in FEATURES if getattr(case, name)]
        for name, found in measure(case, runs).items():
            print(case, name, f"{found[0]:.1%} {found[1]:.2f}", file=sys.stderr)
            for label in (name, case.design, *features, "all"):
                groups[label].append(found)
    print("| Intervals | Cases | Coverage | Lowest case | Relative width |\n|---|---|---|---|---|")
    for label, rows in groups.items():
        coverage, width = np.array(rows).T
        print(
            f"| {label} | {len(rows)} | {coverage.mean():.1%} | {coverage.min():.1%} | {width.mean():.2f} |"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
