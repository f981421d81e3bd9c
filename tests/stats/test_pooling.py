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
