import numpy as np
import pytest

from deniable.stats.pooling import design_effect, measure_overlap


@pytest.mark.parametrize(
    ("sizes", "overlap"),
    [([5], 1), ([5] * 28, 28), ([1, 3, 0], 1.5), ([[4, 0], [0, 4]], 1), ([[2, 4], [2, 4]], 2), ([0, 0], 1)],
)
def test_periods_share_at_most_the_clients_of_the_smaller(sizes, overlap):
    assert measure_overlap(sizes) == overlap


def test_the_papers_parameters_keep_a_twenty_first_of_their_variance():
    assert design_effect(9 / 16, 0.5, 0.75, 22) == pytest.approx(2)
    assert design_effect([0.3, 0], 0, 1, 28).tolist() == [28, 1]  # with no fresh noise, pooling gains nothing


@pytest.mark.parametrize("is_round_robin", [False, True])
@pytest.mark.parametrize("activity", [0.1, 0.5, 1])
def test_cohort_sizes_show_how_often_clients_return(activity, is_round_robin):
    rng = np.random.default_rng(0)
    cohorts = np.arange(51_200) % 512 if is_round_robin else rng.integers(512, size=51_200)
    is_active = rng.random((14, len(cohorts))) < activity
    reports = is_active.sum(axis=0)
    overlap = measure_overlap([np.bincount(cohorts[day], minlength=512) for day in is_active])
    assert 0.93 < overlap / (reports @ reports / reports.sum()) < 1.3
