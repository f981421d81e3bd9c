"""Measures how often survey intervals hold the truth, and tests raise false alarms, in seeded simulations.

Run from the project's root: python -m benchmarks.survey_coverage [RUNS]
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit, ndtri

from deniable import survey

Trial = Callable[[Generator], bool]
DIE = "forced:yes=1/6,no=1/6"


def report(rng: Generator, chances: Any, a: Any = 1 / 6, b: Any = 5 / 6) -> Any:
    """Draws each person's trait with its chance, and then their report."""
    return 1 * (rng.random(len(chances)) < np.where(rng.random(len(chances)) < chances, b, a))


def holds(row: Any, truth: float) -> bool:
    return bool(row.ci_low <= truth <= row.ci_high)


def categories(rng: Generator, n: int) -> bool:
    counts = rng.multinomial(n, 0.15 + 0.55 * np.array([0.02, 0.38, 0.6]))
    found = survey.estimate(count=",".join(map(str, counts)), design="k-ary:truth=0.7", categories="a,b,c")
    return holds(found.estimates[0], 0.02)


def cards(rng: Generator, n: int, share: float) -> bool:
    reports = rng.binomial(5, np.where(rng.random(n) < share, 0.7, 0.2))
    return holds(survey.estimate(reports, design="kuk:p1=0.7,p2=0.2,draws=5").estimates[0], share)


def weighted(rng: Generator, n: int, share: float) -> bool:
    table = {"z": report(rng, np.full(n, share), 0.05, 0.95), "w": rng.lognormal(0, 1, n)}
    return holds(survey.estimate(table, "z", weights="w", design="flip:p=0.05").estimates[0], share)


def draw_clusters(rng: Generator, count: int) -> pd.DataFrame:
    clusters = np.repeat(np.arange(count), rng.integers(10, 80, count))
    chances = rng.beta(0.5, 2, count)[clusters]  # 20% on average
    return pd.DataFrame({"c": clusters, "z": report(rng, chances), "x": rng.normal(size=count)[clusters]})


def clustered(rng: Generator, count: int, cluster: str | None = "c") -> bool:
    return holds(
        survey.estimate(draw_clusters(rng, count), "z", cluster=cluster, design=DIE).estimates[0], 0.2
    )


def finite(rng: Generator) -> bool:
    sample = rng.permutation(np.arange(300) < 60)[:200]
    return holds(survey.estimate(report(rng, sample), design=DIE, population=300).estimates[0], 0.2)


def two_groups(rng: Generator, n: int, share: float, figure: str = "estimates") -> bool:
    counts = [f"{rng.binomial(n, share * 0.7 + (1 - share) * (1 - p))}/{n}" for p in (1 / 6, 5 / 6)]
    found = survey.estimate(count=counts, design="sld:p1=1/6,p2=5/6")
    return holds(getattr(found, figure)[0], share if figure == "estimates" else 0.7)


def anchored(rng: Generator, n: int) -> bool:
    careful = rng.random(n) < 0.8
    z, anchor = (
        np.where(careful, report(rng, np.full(n, x), 0.75, 0.25), rng.integers(2, size=n)) for x in (0.1, 0)
    )
    found = survey.estimate(
        {"z": z, "a": anchor}, "z", design="crosswise:p=1/4", anchor="a", anchor_rate="1/4"
    )
    return holds(found.estimates[0], 0.1)


def direct_arm(rng: Generator) -> bool:
    table = {
        "z": [*report(rng, np.full(80, 0.1)), *(1 * (rng.random(40) < 0.03))],
        "arm": [1] * 80 + [0] * 40,
    }
    return holds(survey.estimate(table, "z", arm="arm", direct=0, design=DIE).differences[0], 0.07)


def scrambled(rng: Generator, n: int) -> bool:
    reports = rng.exponential(5, n) * rng.gamma(4, 0.25, n)
    return holds(survey.estimate(reports, design="multiplicative:mean=1,sd=0.5").estimates[0], 5)


def rare_amounts(rng: Generator, n: int) -> bool:
    truth = (rng.random(n) < 0.05) * rng.exponential(20, n)
    reports = np.where(rng.random(n) < 0.5, truth, rng.integers(3, size=n))
    return holds(survey.estimate(reports, design="eriksson:p=0.5,mean=1,sd=0.8165").estimates[0], 1)


def logistic(rng: Generator, figure: str) -> bool:
    x = rng.normal(size=1000)
    found = survey.regress({"x": x, "z": report(rng, expit(0.7 * x - 0.5))}, "z ~ x", design=DIE)
    chances = expit(0.7 * ndtri(np.linspace(0, 1, 2001)[1::2]) - 0.5)
    effect = 0.7 * np.mean(chances * (1 - chances))
    return holds(found.terms[1], 0.7) if figure == "slope" else holds(found.marginal_effects[0], effect)


def linear(rng: Generator) -> bool:
    x = rng.random(150)
    table = {"x": x, "z": (5 + 3 * x + rng.normal(size=150)) * rng.gamma(4, 0.25, 150)}
    return holds(survey.regress(table, "z ~ x", design="multiplicative:mean=1,sd=0.5").terms[1], 3)


def hidden_predictor(rng: Generator) -> bool:
    x = rng.normal(size=800)
    trait = rng.random(800) < expit(x - 1)
    table = {"x": x, "z": report(rng, trait), "y": x + 2 * trait + rng.exponential(2, 800)}
    return holds(survey.regress(table, "y ~ z + x", design="direct", randomized={"z": DIE}).terms[1], 2)


def correlated(rng: Generator) -> bool:
    first = rng.random(1000) < 0.5
    table = {"a": report(rng, first), "b": report(rng, np.where(first, 0.7, 0.3))}
    return holds(survey.correlate(table, {"a": DIE, "b": DIE}).correlations[0], 0.4)


def lift(rng: Generator, n: int, figure: str) -> bool:
    control, treated = (f"{rng.binomial(n, 0.05 + 0.9 * share)}/{n}" for share in (0.02, 0.024))
    (arm,) = survey.lift(control_count=control, treated_count=treated, design="flip:p=0.05").arms
    return holds(getattr(arm, figure), 0.004 if figure == "difference" else 0.2)


def subgroups(rng: Generator, n: int, weights: str | None) -> bool:
    table = {"z": report(rng, np.full(n, 0.05)), "g": rng.integers(4, size=n), "w": rng.lognormal(0, 0.7, n)}
    return survey.estimate(table, "z", by="g", weights=weights, design=DIE).test.p_value < 0.05


def design_fit(rng: Generator) -> bool:
    counts = [f"{rng.binomial(200, rate)}/200" for rate in (0.7, 0.3)]
    return survey.estimate(count=counts, design="extended-crosswise:p=1/4").fit.p_value < 0.05


def likelihood_ratio(rng: Generator, cluster: str | None) -> bool:
    table = draw_clusters(rng, 40)
    if cluster is None:
        table["z"] = report(rng, np.full(len(table), 0.3))
    return survey.regress(table, "z ~ x", design=DIE, cluster=cluster).tests[1].p_value < 0.05


def five_arms(rng: Generator) -> bool:
    control, *treated = (f"{yes}/20000" for yes in rng.binomial(20_000, 0.068, 5))
    found = survey.lift(control_count=control, treated_count=treated, design="flip:p=0.05")
    return any(arm.significant for arm in found.arms)


def daily_looks(rng: Generator) -> bool:
    table = pd.DataFrame(
        {"day": np.arange(84) // 3, "arm": list("abc") * 28, "yes": rng.binomial(4000, 0.068, 84)}
    )
    options = {"arm": "arm", "control": "a", "successes": "yes", "trials": "n", "day": "day"}
    found = survey.lift(table.assign(n=4000), design="flip:p=0.05", **options)
    return not all(holds(row.difference, 0) for row in found.days)


INTERVALS: dict[str, Trial] = {
    "3 categories, n = 30, 2%": partial(categories, n=30),
    "Kuk's cards, n = 30, 2%": partial(cards, n=30, share=0.02),
    "Kuk's cards, n = 300, 40%": partial(cards, n=300, share=0.4),
    "weights, n = 30, 2%": partial(weighted, n=30, share=0.02),
    "weights, n = 500, 30%": partial(weighted, n=500, share=0.3),
    "4 clusters": partial(clustered, count=4),
    "12 clusters": partial(clustered, count=12),
    "200 of a population of 300": finite,
    "two groups of 25, 2%": partial(two_groups, n=25, share=0.02),
    "two groups of 400, 50%": partial(two_groups, n=400, share=0.5),
    "their rate of honesty": partial(two_groups, n=400, share=0.5, figure="parameters"),
    "anchor, n = 100": partial(anchored, n=100),
    "anchor, n = 1,000": partial(anchored, n=1000),
    "difference from a direct arm of 40": direct_arm,
    "skewed mean, n = 10": partial(scrambled, n=10),
    "mean, n = 50": partial(scrambled, n=50),
    "very skewed mean (95% zeros), n = 30": partial(rare_amounts, n=30),
    "very skewed mean (95% zeros), n = 1,000": partial(rare_amounts, n=1000),
    "logistic slope, n = 1,000": partial(logistic, figure="slope"),
    "its average marginal effect": partial(logistic, figure="effect"),
    "linear slope of a scrambled number, n = 150": linear,
    "randomized predictor, non-normal outcome": hidden_predictor,
    "correlation of two randomized answers": correlated,
    "lift, 300 an arm": partial(lift, n=300, figure="difference"),
    "relative lift, 20,000 an arm": partial(lift, n=20_000, figure="relative"),
}
ALARMS: dict[str, Trial] = {
    "4 subgroups, n = 60": partial(subgroups, n=60, weights=None),
    "4 weighted subgroups, n = 400": partial(subgroups, n=400, weights="w"),
    "fit of the extended crosswise": design_fit,
    "likelihood-ratio test": partial(likelihood_ratio, cluster=None),
    "the same over 40 clusters": partial(likelihood_ratio, cluster="c"),
    "lift, 5 arms": five_arms,
    "lift, 28 daily looks at 2 comparisons": daily_looks,
}


def measure(trial: Trial, runs: int) -> float:
    rng = np.random.default_rng(0)
    return sum(trial(rng) for _ in range(runs)) / runs


if __name__ == "__main__":
    for heading, trials in (("Interval | Holds the truth", INTERVALS), ("Test | False alarms", ALARMS)):
        print(f"\n| {heading} |\n|---|---|")
        for name, trial in trials.items():
            print(
                f"| {name} | {measure(trial, int(sys.argv[1]) if sys.argv[1:] else 2000):.1%} |", flush=True
            )
