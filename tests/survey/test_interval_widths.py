"""In a large sample, every kind of interval spans 1.96 standard errors to each side."""

import numpy as np
import pytest

from deniable import survey

N = 60_000
DESIGN = "crosswise:p=1/5"


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x, arm = rng.integers(2, size=N), rng.choice(["crosswise", "direct"], N)
    trait, is_careful = rng.random(N) < 0.25 + 0.15 * x, rng.random(N) < 0.8
    same = rng.random(N) < np.where(trait, 0.2, 0.8)
    return {
        "x": x,
        "arm": arm,
        "y": same,
        "mixed": np.where(arm == "direct", trait, same),
        "careless": np.where(is_careful, same, rng.random(N) < 0.5),
        "anchor": rng.random(N) < np.where(is_careful, 0.8, 0.5),
        "score": trait + rng.normal(size=N),
    }


def check(*tables):
    for rows in tables:
        assert rows
        for row in rows:
            assert row.ci_high - row.ci_low == pytest.approx(2 * 1.96 * row.std_error, rel=0.05), row


def test_estimates_differences_and_their_journal_table(table):
    found = survey.estimate(table, "mixed", design=DESIGN, arm="arm", direct="direct", by="x")
    check(found.estimates, found.overall, found.direct, found.differences, found.contrasts)
    check(survey.tabulate(found).rows)


def test_totals(table):
    (row,) = survey.estimate(table, "y", design=DESIGN, population=10 * N).estimates
    assert row.total_ci_high - row.total_ci_low == pytest.approx(2 * 1.96 * row.total_std_error, rel=0.05)


def test_what_an_anchor_measures(table):
    found = survey.estimate(table, "careless", design=DESIGN, anchor="anchor", anchor_rate="1/5")
    check(found.estimates, found.parameters)


def test_regressions_and_correlations(table):
    found = survey.regress(table, "y ~ x", design=DESIGN, predict="x=1")
    check(found.terms, found.marginal_effects, found.predictions, [found.prevalence])
    hidden = survey.regress(table, "score ~ y", design="direct", randomized={"y": DESIGN}, normal_errors=True)
    check(hidden.terms, hidden.parameters)
    check(survey.correlate(table, {"y": DESIGN, "score": "direct"}).correlations)


def test_lift():
    found = survey.lift(control_count=(7000, 50_000), treated_count=(7900, 50_000), design="flip:p=0.05")
    check([found.control], found.arms, [found.arms[0].difference, found.arms[0].relative])
