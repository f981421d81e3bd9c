import numpy as np
import pytest
from scipy import stats

from deniable.stats.binomial import binomial_p_value, exact_power


@pytest.mark.parametrize(("n", "null"), [(1, 0.5), (12, 0.05), (64, 0.3), (300, 0.9), (20, 0.0), (20, 1.0)])
def test_p_values_and_power_match_sums_of_binomial_chances(n, null):
    counts = np.arange(n + 1)
    chances = stats.binom.pmf(counts, n, null)
    expected = np.minimum(1, 2 * np.minimum(chances.cumsum(), chances[::-1].cumsum()[::-1]))
    assert binomial_p_value(counts, n, null) == pytest.approx(expected, abs=1e-12)
    for rate in (null, 0.14, 0.6):
        power = stats.binom.pmf(counts, n, rate)[expected <= 0.05].sum()
        assert exact_power(n, null, rate, 0.05) == pytest.approx(power, abs=1e-12)
    assert exact_power(n, null, null, 0.05) <= 0.05
