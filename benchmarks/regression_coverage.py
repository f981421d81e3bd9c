"""Measures how often regression and correlation intervals hold the truth, and how often tests reject.

Run from the project's root: python -m benchmarks.regression_coverage [RUNS] [PART OF A NAME]
"""

import sys
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit, logit, ndtri

from deniable import survey

# A trial takes a confidence level, and names the intervals that held and the tests that rejected.
Found = dict[str, list[bool]]
Trial = Callable[[Generator, float], Found]
RATES = {"crosswise:p=1/4": (3 / 4, 1 / 4), "forced:yes=1/6,no=1/6": (1 / 6, 5 / 6), "direct": (0, 1)}
CROSSWISE, DIE, DIRECT = RATES
NORMAL = ndtri(np.linspace(0, 1, 801)[1::2])  # equally likely values, to average over


def report(rng: Generator, chances: Any, design: str = DIE) -> Any:
    """Draws each person's report from their chance of having the trait."""
    a, b = RATES[design]
    return 1 * (rng.random(len(chances)) < a + (b - a) * chances)


def holds(rows: Any, truths: Any) -> list[bool]:
    pairs = zip(rows, np.broadcast_to(truths, len(rows)), strict=True)
    return [row.ci_low <= truth <= row.ci_high for row, truth in pairs]


def rejects(row: Any, level: float) -> list[bool]:
    return [] if row is None else [row.p_value < 1 - level]


def draw_sample(
    rng: Generator, n: int, clusters: int, *, weights: bool
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Rows with a shared `effect` in each of several unequal clusters, and the options that describe them."""
    sizes = rng.uniform(1, 4, max(clusters, 1))
    members = np.sort(rng.choice(len(sizes), n, p=sizes / sizes.sum()))
    table = pd.DataFrame(
        {"c": members, "s": members % 4, "w": rng.lognormal(0, 0.7, n), "x": rng.normal(size=n)}
    )
    table["u"], table["effect"] = (
        rng.normal(size=(2, len(sizes)))[:, members] if clusters else (rng.normal(size=n), 0)
    )
    options = {"weights": "w"} if weights else {}
    if clusters:
        options |= {"cluster": "c", "strata": "s"} if weights else {"cluster": "c"}
    return table, options


def covariates(
    rng: Generator, level: float, share: float, slope: float = 0, design: str = CROSSWISE, n: int = 1000
) -> Found:
    table = pd.DataFrame({"x": rng.normal(size=n), "u": rng.normal(size=n), "v": rng.integers(2, size=n)})
    table["z"] = report(rng, expit(logit(share) + slope * table.x), design)
    fit = survey.regress(table, "z ~ x + u + v", design=design, level=level)
    chances = expit(logit(share) + slope * NORMAL)
    return {
        "finite": [bool(np.isfinite(fit.tidy().iloc[:, 1:6]).all(axis=None))],
        "penalized": [fit.penalized],
        "slopes": holds(fit.terms[1:], [slope, 0, 0]),
        "intercept": holds(fit.terms[:1], logit(share)),
        "prevalences": holds([fit.prevalence, *fit.predictions], chances.mean()),
        "effects": holds(fit.marginal_effects, [slope * np.mean(chances * (1 - chances)), 0, 0]),
        "joint test": rejects(fit.tests[-1], level),
        "fit test": rejects(fit.goodness_of_fit, level),
    }


def groups(rng: Generator, level: float, shares: list[float], n: int, design: str = CROSSWISE) -> Found:
    codes, truths = np.arange(n) % len(shares), np.array(shares)
    table = {"g": pd.Categorical(codes), "z": report(rng, truths[codes], design)}
    fit = survey.regress(table, "z ~ g", design=design, level=level)
    return {
        "finite": [bool(np.isfinite(fit.tidy().iloc[:, 1:6]).all(axis=None))],
        "penalized": [fit.penalized],
        "slopes": holds(fit.terms[1:], logit(truths[1:]) - logit(truths[0])),
        "intercept": holds(fit.terms[:1], logit(truths[0])),
        "prevalences": holds([fit.prevalence, *fit.predictions], [truths.mean(), *truths]),
        "effects": holds(fit.marginal_effects, truths[1:] - truths[0]),
        "joint test": rejects(fit.tests[-1], level),
    }


def sampled(rng: Generator, level: float, share: float, clusters: int = 0, weights: bool = False) -> Found:
    table, options = draw_sample(rng, 1500, clusters, weights=weights)
    table["z"] = report(rng, expit(logit(share) + table.effect))
    truth = expit(logit(share) + NORMAL * bool(clusters)).mean()
    fit = survey.regress(table, "z ~ x + u", design=DIE, level=level, **options)
    return {
        "penalized": [fit.penalized],
        "slopes": holds(fit.terms[1:], 0),
        "intercept": holds(fit.terms[:1], logit(truth)),
        "prevalences": holds([fit.prevalence], truth),
        "effects": holds(fit.marginal_effects, 0),
        "joint test": rejects(fit.tests[-1], level),
        "fit test": rejects(fit.goodness_of_fit, level),
    }


def arms(rng: Generator, level: float, clusters: int = 0) -> Found:
    """Asked directly, one sex admits half as often. The randomized arms each have their own design."""
    table, options = draw_sample(rng, 2400, clusters, weights=bool(clusters))
    table["arm"], table["sex"] = rng.choice(["a", "b", "asked"], 2400), rng.integers(2, size=2400)
    reports = [report(rng, np.full(2400, 0.12), DIE), report(rng, np.full(2400, 0.12), CROSSWISE)]
    table["z"] = np.select(
        [table.arm == "a", table.arm == "b"], reports, report(rng, 0.08 - 0.04 * table.sex, DIRECT)
    )
    designs = {"a": DIE, "b": CROSSWISE, "asked": DIRECT}
    fit = survey.regress(table, "z ~ sex", arm="arm", arm_design=designs, level=level, **options)
    return {
        "penalized": [fit.penalized],
        "slopes": holds(fit.terms[1:2], 0),
        "intercept": holds(fit.terms[:1], logit(0.12)),
        "prevalences": holds([fit.prevalence], 0.12),
        "effects": holds(fit.marginal_effects[:1], 0),
    }


def unknown_rate(rng: Generator, level: float, share: float) -> Found:
    group, x = rng.integers(2, size=1500), rng.normal(size=1500)
    truthful = np.array([0.8, 0.3])[group]
    table = {"g": group + 1, "x": x, "z": rng.random(1500) < truthful * share + (1 - truthful) * 0.4}
    fit = survey.regress(table, "z ~ x", design="unrelated-unknown:p1=0.8,p2=0.3", group="g", level=level)
    return {
        "penalized": [fit.penalized],
        "slopes": holds(fit.terms[1:], 0),
        "intercept": holds(fit.terms[:1], logit(share)),
        "prevalences": holds([fit.prevalence], share),
        "effects": holds(fit.marginal_effects, 0),
        "other": holds(fit.parameters, 0.4),
        "fit test": rejects(fit.goodness_of_fit, level),
    }


def intercepts(
    rng: Generator, level: float, people: int, items: int, base: float, weights: bool = False
) -> Found:
    person = np.repeat(np.arange(people), items)
    table = pd.DataFrame({"id": person, "v": rng.integers(2, size=len(person)), "female": person % 2})
    table["w"] = rng.lognormal(0, 0.7, people)[person]
    table["z"] = report(rng, expit(base + 0.5 * table.v + rng.normal(size=people)[person]))
    fit = survey.regress(
        table, "z ~ v + female + (1|id)", design=DIE, level=level, weights="w" if weights else None
    )
    low, high = (expit(base + shift + NORMAL).mean() for shift in (0, 0.5))
    return {
        "penalized": [fit.penalized],
        "slopes": holds(fit.terms[1:], [0.5, 0]),
        "intercept": holds(fit.terms[:1], base),
        "prevalences": holds([fit.prevalence], (low + high) / 2),
        "effects": holds(fit.marginal_effects, [high - low, 0]),
        "other": holds(fit.random_effects, 1),
        "fit test": rejects(fit.goodness_of_fit, level),
    }


def anchored(rng: Generator, level: float, share: float) -> Found:
    """The same people are careless on both questions, and more of them where `v` is 1."""
    v = rng.integers(2, size=2000)
    careful = rng.random(2000) < 0.85 - 0.15 * v
    z, anchor = (
        np.where(careful, report(rng, np.full(2000, x), CROSSWISE), rng.integers(2, size=2000))
        for x in (share, 0)
    )
    table = {"z": z, "a": anchor, "v": v}
    fit = survey.regress(table, "z ~ v", design=CROSSWISE, anchor="a", anchor_rate="1/4", level=level)
    return {
        "penalized": [fit.penalized],
        "slopes": holds(fit.terms[1:], 0),
        "intercept": holds(fit.terms[:1], logit(share)),
        "prevalences": holds([fit.prevalence], share),
        "effects": holds(fit.marginal_effects, 0),
        "other": holds(fit.parameters, 0.775),
    }


def hidden(rng: Generator, level: float, share: float, kind: str) -> Found:
    x, trait = rng.normal(size=1000), rng.random(1000) < share
    mean = 0.5 * x + trait - 1
    noise = rng.normal(size=1000) if kind == "normal" else rng.exponential(size=1000)
    table = {
        "x": x,
        "z": report(rng, trait),
        "y": rng.random(1000) < expit(mean) if kind == "yes/no" else mean + noise,
    }
    options = {"randomized": {"z": DIE}, "normal_errors": kind == "normal", "level": level}
    fit = survey.regress(table, "y ~ z + x", design=DIRECT, **options)
    return {
        "penalized": [fit.penalized],
        "slopes": holds(fit.terms[1:2], 1),
        "prevalences": holds(fit.parameters[-1:], share),
        "other": holds(fit.parameters[:-1], 1),
    }


def linear(rng: Generator, level: float, n: int, clusters: int = 0, weights: bool = False) -> Found:
    table, options = draw_sample(rng, n, clusters, weights=weights)
    table["z"] = (5 + table.x + table.effect + rng.normal(size=n)) * rng.gamma(4, 0.25, n)
    fit = survey.regress(table, "z ~ x + u", design="multiplicative:mean=1,sd=0.5", level=level, **options)
    return {"slopes": holds(fit.terms[1:], [1, 0]), "intercept": holds(fit.terms[:1], 5)}


def correlated(rng: Generator, level: float, share: float, clusters: int = 0, second: str = DIE) -> Found:
    """The second trait is a copy of the first in 40% of people, so their correlation is 0.4."""
    table, options = draw_sample(rng, 1000, clusters, weights=bool(clusters))
    first, other = rng.random((2, 1000)) < share
    table["a"], table["b"] = (
        report(rng, first),
        report(rng, np.where(rng.random(1000) < 0.4, first, other), second),
    )
    found = survey.correlate(table, {"a": DIE, "b": second, "x": DIRECT}, level=level, **options).correlations
    return {"other": holds(found[:1], 0.4), "joint test": rejects(found[1], level)}


TRIALS: dict[str, Trial] = {
    "7%, three covariates, no effect, n = 1,000": partial(covariates, share=0.07),
    "7%, one of them with slope 0.7": partial(covariates, share=0.07, slope=0.7),
    "30%, slope 0.7, forced response": partial(covariates, share=0.3, slope=0.7, design=DIE),
    "2% asked directly, n = 300": partial(covariates, share=0.02, design=DIRECT, n=300),
    "5% against 22%, n = 500": partial(groups, shares=[0.05, 0.22], n=500),
    "7% against 7%, n = 500": partial(groups, shares=[0.07, 0.07], n=500),
    "8 groups of 250 at 7%": partial(groups, shares=[0.07] * 8, n=2000),
    "1% against 3% asked directly, n = 200": partial(groups, shares=[0.01, 0.03], n=200, design=DIRECT),
    "weights, 4%": partial(sampled, share=0.04, weights=True),
    "weights, 30%": partial(sampled, share=0.3, weights=True),
    "12 clusters, 30%": partial(sampled, share=0.3, clusters=12),
    "40 clusters, 4%": partial(sampled, share=0.04, clusters=40),
    "40 clusters, strata and weights, 30%": partial(sampled, share=0.3, clusters=40, weights=True),
    "three arms, one under-reporting": arms,
    "three arms, clusters, strata and weights": partial(arms, clusters=40),
    "unknown rate, 5%": partial(unknown_rate, share=0.05),
    "unknown rate, 30%": partial(unknown_rate, share=0.3),
    "random intercepts, 500 people × 5": partial(intercepts, people=500, items=5, base=-1),
    "random intercepts, rare trait": partial(intercepts, people=500, items=5, base=-3),
    "random intercepts, weighted": partial(intercepts, people=500, items=5, base=-1, weights=True),
    "random intercepts, 30 schools × 80": partial(intercepts, people=30, items=80, base=-1),
    "random intercepts, 10 schools × 80": partial(intercepts, people=10, items=80, base=-1),
    "anchor, 7%": partial(anchored, share=0.07),
    "anchor, 30%": partial(anchored, share=0.3),
    "randomized predictor of yes/no, 7%": partial(hidden, share=0.07, kind="yes/no"),
    "randomized predictor of yes/no, 30%": partial(hidden, share=0.3, kind="yes/no"),
    "randomized predictor by moments, 10%": partial(hidden, share=0.1, kind="skewed"),
    "randomized predictor by moments, 30%": partial(hidden, share=0.3, kind="skewed"),
    "randomized predictor with normal errors, 30%": partial(hidden, share=0.3, kind="normal"),
    "scrambled number, n = 150": partial(linear, n=150),
    "scrambled number, 12 clusters": partial(linear, n=600, clusters=12),
    "scrambled number, 40 clusters, strata and weights": partial(linear, n=600, clusters=40, weights=True),
    "correlation, 50%": partial(correlated, share=0.5),
    "correlation, 7%": partial(correlated, share=0.07),
    "correlation with a direct question, 7%": partial(correlated, share=0.07, second=DIRECT),
    "correlation, 40 clusters, strata and weights": partial(correlated, share=0.3, clusters=40),
}
FIGURES = (
    "finite",
    "penalized",
    "slopes",
    "intercept",
    "prevalences",
    "effects",
    "other",
    "joint test",
    "fit test",
)


def measure(trial: Trial, runs: int, level: float = 0.95) -> dict[str, float]:
    rng, found = np.random.default_rng(0), defaultdict(list)
    for _ in range(runs):
        for figure, outcomes in trial(rng, level).items():
            found[figure] += outcomes
    return {figure: float(np.mean(outcomes)) for figure, outcomes in found.items() if outcomes}


if __name__ == "__main__":
    print(f"| Case | {' | '.join(FIGURES)} |\n{'|---' * (len(FIGURES) + 1)}|")
    for name, trial in TRIALS.items():
        if not sys.argv[2:] or any(part in name for part in sys.argv[2:]):
            rates = measure(trial, int(sys.argv[1]) if sys.argv[1:] else 200)
            print(
                f"| {name} | {' | '.join(f'{rates[x]:.1%}' if x in rates else '' for x in FIGURES)} |",
                flush=True,
            )
