"""Do 95% intervals hold the truth, and do 5% tests raise 5% false alarms? Simulations are seeded."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.survey_coverage import ALARMS, INTERVALS, measure
from deniable import survey
from deniable.survey.designs.specs import load_channel

RUNS = 200  # at a true 95%, fewer than 89% of 200 happens once in 5,000 seeds


@pytest.mark.parametrize("design", ["two-coin", "crosswise:p=1/4", "forced:yes=0.05,no=0.2", "direct"])
def test_unweighted_yes_no_intervals_cover_at_every_size_and_share(design):
    a, b = map(float, load_channel(design).yes_rates)
    for n in (1, 2, 3, 5, 8, 13, 40, 150):
        rows = pd.concat([survey.estimate(count=f"{yes}/{n}", design=design).tidy() for yes in range(n + 1)])
        ends = np.r_[rows.ci_low - 1e-9, rows.ci_high + 1e-9]  # coverage is lowest just past an end
        shares = np.r_[np.linspace(0, 1, 501), ends[(ends > 0) & (ends < 1)]][:, None]
        chances = stats.binom.pmf(np.arange(n + 1), n, a + (b - a) * shares)
        holds = (rows.ci_low.to_numpy() - 1e-12 <= shares) & (shares <= rows.ci_high.to_numpy() + 1e-12)
        assert 0.95 <= (chances * holds).sum(axis=1).min() < 0.995 + (n < 13)


@pytest.mark.parametrize("name", [name for name in INTERVALS if "skewed" not in name])
def test_intervals_cover(name):
    assert measure(INTERVALS[name], RUNS) >= 0.89


@pytest.mark.parametrize("name", ALARMS)
def test_false_alarms_are_rare(name):
    assert measure(ALARMS[name], RUNS) <= 0.11


def test_ignoring_the_clusters_fails_the_same_check():
    assert measure(lambda rng: INTERVALS["12 clusters"](rng, cluster=None), RUNS) < 0.89


def test_a_mean_that_rests_on_a_few_large_numbers_is_not_stated_with_confidence():
    rng = np.random.default_rng(0)
    even, rare = rng.exponential(5, 1000), (rng.random(1000) < 0.02) * rng.exponential(20, 1000)
    found = [survey.estimate(x, design="multiplicative:mean=1,sd=0.1") for x in (even, rare, even[:12] // 99)]
    assert [len(each.warnings) for each in found] == [0, 1, 1] and "too skewed" in found[1].warnings[0]
