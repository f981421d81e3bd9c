"""A large factor is kept sparse, and each level's profile follows only its own rows. Neither may show."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from deniable import InputError, survey

DIE = "forced:yes=1/6,no=1/6"


def draw(base):
    rng, n = np.random.default_rng(0), 4800
    table = pd.DataFrame(
        {"g": [f"g{i % 16:02}" for i in range(n)], "x": rng.normal(size=n), "c": np.arange(n) // 60}
    )
    logits = base + rng.normal(0, 0.4, 16)[np.arange(n) % 16] + 0.4 * table.x
    return table.assign(z=rng.random(n) < 1 / 6 + 2 / 3 * expit(logits), amount=logits + rng.normal(size=n))


@pytest.mark.parametrize(
    ("base", "formula", "options"),
    [
        (-0.5, "z ~ g + x", {"versus": "x"}),
        (-3, "z ~ g + x", {}),
        (-0.5, "z ~ g", {"cluster": "c"}),
        (0, "amount ~ g * x", {"design": "direct"}),
    ],
)
def test_the_sparse_fit_is_the_dense_one(monkeypatch, base, formula, options):
    table, options = draw(base), {"design": DIE} | options
    sparse = survey.regress(table, formula, **options)
    monkeypatch.setattr("deniable.survey.regression.model_matrix._MANY_LEVELS", 300)
    dense = survey.regress(table, formula, **options)
    assert sparse.penalized == dense.penalized == (base == -3)
    for name in ("terms", "marginal_effects", "predictions"):
        for found, right in zip(getattr(sparse, name), getattr(dense, name), strict=True):
            assert (found.estimate, found.std_error) == pytest.approx(
                (right.estimate, right.std_error), abs=1e-3
            )
            assert (found.ci_low, found.ci_high) == pytest.approx(
                (right.ci_low, right.ci_high), abs=0.03 * right.std_error
            )
    assert sparse.tidy().p_value.tolist() == pytest.approx(dense.tidy().p_value.tolist(), abs=0.005)
    assert [x.statistic for x in sparse.tests[1:]] == pytest.approx(
        [x.statistic for x in dense.tests[1:]], abs=0.01
    )


def test_a_level_that_others_determine_is_named():
    table = draw(0)
    with pytest.raises(InputError, match=r"is determined by .*g\[g0"):
        survey.regress(table.assign(h=table.g < "g03"), "z ~ g + h", design=DIE)


def test_too_many_rows_times_coefficients_are_refused_at_once(monkeypatch):
    monkeypatch.setattr("deniable.survey.regression.model_matrix.MAX_ENTRIES", 9600)
    assert survey.regress(draw(0), "z ~ x", design=DIE).n == 4800
    with pytest.raises(InputError, match="4,800 rows times 3 coefficients"):
        survey.regress(draw(0), "z ~ x + c", design=DIE)
