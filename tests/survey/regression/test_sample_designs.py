from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from deniable import InputError, survey

SCHOOLS = Path(__file__).parents[2] / "data" / "by_equals_cluster.csv"
DIE = "forced:yes=1/6,no=1/6"


@pytest.fixture(scope="module")
def table():
    table = pd.read_csv(Path(__file__).with_name("answers.csv"))
    return table.assign(stratum=table.id // 2 % 30, one=table.id == 0, half=table.id % 2)


def test_there_is_no_test_where_the_predictor_is_the_cluster(cli):
    options = (
        "survey",
        "regress",
        SCHOOLS,
        "--formula",
        "y ~ school",
        "--design",
        "two-coin",
        "--cluster",
        "school",
    )
    found = cli(*options, "--json").json
    rows = [row for key in ("terms", "tests", "marginal_effects", "predictions") for row in found[key]]
    assert {row.get(key) for row in rows for key in ("std_error", "ci_low", "p_value")} == {None}
    assert "predictor-is-cluster" in found["warning_codes"]
    assert "No predictor can be tested" in cli(*options).out


@pytest.mark.parametrize(("outcome", "design"), [("z", DIE), ("amount", "direct")])
@pytest.mark.parametrize(("terms", "untested"), [("x + one + half", "one"), ("x + x:one", "x:one")])
def test_only_the_terms_that_rest_on_one_cluster_lose_their_test(table, outcome, design, terms, untested):
    result = survey.regress(table, f"{outcome} ~ {terms}", design=design, cluster="id")
    assert [row.term for row in result.terms if np.isnan(row.p_value)] == [untested]


def test_excluded_rows_keep_their_place_in_the_design(table):
    """The condition leaves some strata one cluster, which is no fault: the other is still in the sample."""
    options = {"strata": "stratum", "cluster": "id", "weights": "w", "where": "half == 0 or id > 30"}
    (share,) = survey.estimate(table, "z", design=DIE, **options).estimates
    found = survey.regress(table, "z ~ 1", design=DIE, **options).prevalence
    assert (found.estimate, found.std_error) == pytest.approx((share.share, share.std_error))
    (row,) = survey.correlate(table, {"z": DIE, "x": "direct"}, **options).correlations
    assert row.ci_low < row.estimate < row.ci_high < 1


def test_a_stratum_with_one_cluster_is_named_and_can_be_handled(table):
    options = {"design": DIE, "strata": "stratum", "cluster": "id"}
    with pytest.raises(InputError, match="stratum '0' holds only one cluster"):
        survey.regress(table[table.id > 0], "z ~ x", **options)
    assert (
        survey.regress(table[table.id > 0], "z ~ x", **options, single_cluster="center").terms[1].p_value
        < 0.05
    )


@pytest.mark.parametrize(
    ("options", "cause"), [({"weights": "w"}, "same weight"), ({"cluster": "v"}, "same cluster")]
)
def test_random_intercepts_need_their_groups_sampled_whole(table, options, cause):
    with pytest.raises(InputError, match=cause):
        survey.regress(table, "z ~ x + (1|id)", design=DIE, **options)


def test_a_weight_on_a_group_counts_as_that_many_groups(table):
    weighted = survey.regress(table.assign(w=1 + table.half), "z ~ x + (1|id)", design=DIE, weights="w")
    copies = table[table.half == 1].assign(id=table.id + 100)
    copied = survey.regress(pd.concat([table, copies]), "z ~ (1|id) + x", design=DIE)
    assert weighted.tidy().estimate.tolist() == pytest.approx(copied.tidy().estimate.tolist(), abs=1e-5)
    assert (weighted.robust, copied.robust) == (True, False)
