import math
import pickle
from fractions import Fraction
from operator import attrgetter

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from deniable import InputError, survey
from deniable.mechanisms.designs import DESIGNS, parse_channel
from deniable.survey.designs.specs import load_design


def first(**options):
    return survey.estimate(**options).estimates[0]


def test_the_worked_numbers():
    coins = parse_channel("two-coin")
    assert coins.yes_rates == (Fraction(1, 4), Fraction(3, 4))
    assert math.log(3) <= coins.epsilon < math.log(3) + 1e-15
    assert parse_channel("coin:truth=1/3,yes=3/4").yes_rates == (Fraction(1, 2), Fraction(5, 6))
    assert parse_channel("replace:rate=0.1").yes_rates == parse_channel("flip:p=0.05").yes_rates
    assert load_design(coins).predict_variance()(1 / 4, 8) == pytest.approx(15 / 128)
    row = first(count="4/8", design="two-coin")
    assert (row.share, row.ci_low, row.ci_high) == pytest.approx((0.5, -0.18597, 1.18597), abs=5e-6)
    row = first(count="0/8", design="two-coin")
    assert (row.share, row.bounded_share) == (-0.5, 0)
    assert first(count="40000/100000", design="two-coin").std_error == pytest.approx(0.003098, abs=5e-7)
    assert first(count="30000/100000", design="direct").std_error == pytest.approx(0.001449, abs=5e-7)
    curator = survey.plan(design="two-coin", share=0, n=100_000).comparison[1]
    assert curator.margin / 1.959964 * 100_000 == pytest.approx(1.287, abs=5e-4)


@pytest.mark.parametrize("design", ["triangular:p=1/4", "mangat:p=0.8", "direct", "forced:yes=1/4,no=0"])
def test_a_design_that_can_prove_an_answer_is_analysed_but_never_used(cli, design):
    assert cli("survey", "estimate", "--count", "40/100", "--design", design, "--json").json["privacy"] == {
        "epsilon": "Infinity"
    }
    assert "unbounded" in cli("survey", "randomize", "-", "--design", design, stdin=b"a\nyes\n").refusal


def test_data_that_contradict_the_design_are_named():
    assert "contradict" in survey.estimate(count="100/1000", design="two-coin").warnings[0]
    assert not survey.estimate(count="245/1000", design="two-coin").warnings


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"count": "4/8", "design": "warner:p=1/2"}, "no estimate"),
        ({"count": "9/8", "design": "two-coin"}, "from 0 to 8"),
        ({"count": "0/0", "design": "two-coin"}, "total"),
        ({"count": "4/8", "design": "two-con"}, "Did you mean two-coin"),
        ({"count": "4/8", "design": "warner:p=nan"}, "p must be a number"),
        ({"count": "4/8", "design": "two-coin", "by": "sex"}, "no file"),
        ({"count": "4/8", "design": "sld:p1=0.2,p2=0.8"}, "each group"),
        ({"count": "4/8", "design": "two-coin", "population": 5}, "fewer than"),
        ({"design": "two-coin"}, "either a file"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        survey.estimate(**options)


def test_counts_rows_and_equal_weights_agree():
    table = pd.DataFrame({"z": [1] * 37 + [0] * 63, "w": 0.7})
    keys = ("share", "std_error", "ci_low", "ci_high")
    rows = [first(count="37/100", design="two-coin")]
    rows += [first(data=table, column="z", design="two-coin", weights=weights) for weights in (None, "w")]
    for row in rows[1:]:
        assert attrgetter(*keys)(row) == pytest.approx(attrgetter(*keys)(rows[0]))


def test_huge_counts_keep_their_precision():
    assert first(count="4e11/1e12", design="two-coin").std_error == pytest.approx(2 * (0.24 / 1e12) ** 0.5)


def test_a_direct_arm_reads_alike_in_one_column_and_in_two():
    randomized, asked = ["same"] * 130 + ["different"] * 70, ["Yes"] * 10 + ["No"] * 90
    long = {"z": randomized + asked, "arm": ["cm"] * 200 + ["dq"] * 100}
    wide = {"z": randomized + [None] * 100, "dq": [None] * 200 + asked}
    options = {"design": "crosswise:p=1/4", "yes": "same"}
    one, two = (
        survey.estimate(long, "z", arm="arm", direct="dq", **options),
        survey.estimate(wide, "z", direct_column="dq", **options),
    )
    assert one.to_dict() == two.to_dict()
    assert one.differences[0].estimate == pytest.approx(0.2 - 0.1)
    assert one.differences[0].std_error == pytest.approx(
        math.hypot(one.estimates[0].std_error, one.direct[0].std_error)
    )
    wide["dq"][0] = "Yes"
    with pytest.raises(InputError, match="row 1: has an answer in both"):
        survey.estimate(wide, "z", direct_column="dq", **options)


def test_two_groups_read_alike_from_counts_one_column_and_two():
    one, two, design = [1] * 120 + [0] * 280, [1] * 230 + [0] * 170, "cdm:p1=1/4,p2=3/4"
    results = [
        survey.estimate(count=["120/400", "230/400"], design=design),
        survey.estimate(
            {"z": one + two, "g": ["B"] * 400 + ["A"] * 400}, "z", group="g", groups="B,A", design=design
        ),
        survey.estimate({"a": one + [None] * 400, "b": [None] * 400 + two}, ["a", "b"], design=design),
    ]
    assert [result.estimates[0].share for result in results] == pytest.approx([0.1625] * 3)
    with pytest.raises(InputError, match="groups='FIRST,SECOND'"):
        survey.estimate({"z": [0, 1], "g": ["B", "A"]}, "z", group="g", design=design)


def test_an_anchor_undoes_random_answering():
    # With 80% careful, a true 10% says "same" 66% of the time, and the anchor 70%.
    table = {"z": [1] * 660 + [0] * 340, "anchor": [1, 1, 0, 1, 1, 0, 1, 1, 0, 1] * 100}
    plain = survey.estimate(table, "z", design="crosswise:p=1/4")
    assert plain.estimates[0].share == pytest.approx(0.18)
    assert plain.what_if[2].careless == 0.2
    assert plain.what_if[2].at_random.share == pytest.approx(0.1)
    for row in (plain.what_if[2].at_random, plain.what_if[2].always_no):
        assert row.std_error == pytest.approx(plain.estimates[0].std_error / 0.8)
        assert row.ci_high - row.ci_low == pytest.approx(2 * 1.96 * row.std_error, rel=0.03)
    assert "answered at random" in plain.summary()
    corrected = survey.estimate(table, "z", design="crosswise:p=1/4", anchor="anchor", anchor_rate="1/4")
    assert (corrected.estimates[0].share, corrected.parameters[0].estimate) == pytest.approx((0.1, 0.8))
    assert corrected.estimates[0].std_error > plain.estimates[0].std_error / 0.8
    table["anchor"] = [1, 0] * 500
    useless = survey.estimate(table, "z", design="crosswise:p=1/4", anchor="anchor", anchor_rate="1/4")
    assert useless.estimates[0].ci_high == math.inf
    assert "everyone answered at random" in useless.warnings[0]


def test_the_extended_crosswise_pools_its_groups_and_tests_them():
    fits = survey.estimate(count=["650/1000", "350/1000"], design="extended-crosswise:p=1/4")
    assert (fits.estimates[0].share, fits.fit.p_value) == pytest.approx((0.2, 1))
    misfit = survey.estimate(count=["600/1000", "300/1000"], design="extended-crosswise:p=1/4")
    assert misfit.fit.p_value == pytest.approx(stats.chi2_contingency([[600, 400], [700, 300]], False).pvalue)
    assert "disagree" in misfit.warnings[0]


def test_subgroups_match_their_own_rows_and_exclusions_are_counted():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"z": rng.integers(2, size=300), "g": rng.choice(["a", "b", "c", None], 300), "age": range(300)}
    )
    result = survey.estimate(table, "z", design="two-coin", by="g", where="age >= 20")
    assert (result.excluded, result.n) == (20, 280)
    for row in result.estimates:
        own = first(data=table.z[(table.g == row.group) & (table.age >= 20)], design="two-coin")
        assert (row.n, row.share, row.std_error, row.ci_low) == pytest.approx(
            (own.n, own.share, own.std_error, own.ci_low)
        )
    counts = pd.crosstab(table.g[20:], table.z[20:])
    assert result.test.p_value == pytest.approx(stats.chi2_contingency(counts).pvalue)


def test_an_exclusion_keeps_its_clusters_in_the_variance():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"z": rng.integers(2, size=200), "c": np.arange(200) // 20, "w": 5.0})
    options = {"column": "z", "design": "two-coin", "cluster": "c", "weights": "w", "totals": True}
    by = survey.estimate(table.assign(low=table.c < 4), by="low", **options).estimates[1]
    assert first(data=table, where="c < 4", **options).total_std_error == pytest.approx(by.total_std_error)


def test_a_total_stands_for_those_who_did_not_answer_too():
    row = first(data=[1, 1, 0, 1, 0, None, None, None], design="direct", population=800)
    assert row.total == pytest.approx(480)


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("weights", [1, -1, 1, 1], "row 2.*negative"),
        ("weights", [1, None, 1, 1], "row 2.*blank"),
        ("weights", [1, 1e300, 1, 1], "row 2.*must be from"),
        ("probability", [0.5, 2, 1, 1], "from 0 to 1"),
        ("cluster", [1] * 4, "only one cluster"),
    ],
)
def test_a_bad_sample_column_is_refused(column, values, message):
    with pytest.raises(InputError, match=message):
        survey.estimate({"z": [1, 0, 1, 0], "x": values}, "z", design="two-coin", **{column: "x"})


def test_shares_of_categories_add_up_and_are_bounded_together():
    result = survey.estimate(count="500,450,50", design="k-ary:truth=0.7", categories="a,b,c")
    assert result.tidy().share.sum() == pytest.approx(1)
    assert result.estimates[2].share < 0
    assert result.tidy().bounded_share.tolist() == pytest.approx([6 / 11, 5 / 11, 0])


def test_a_table_of_ones_own_is_read_from_toml(tmp_path):
    path = tmp_path / "own.toml"
    path.write_text(
        'reports = ["red", "blue", "green"]\n[table]\nyes = [0.6, 0.3, 0.1]\nno = [0.1, 0.3, 0.6]\n'
    )
    assert first(count="200,300,500", design=path).share == pytest.approx(0.2)


SETTINGS = {"p": 0.6, "t": 0.3, "q": 0.4, "p1": 0.7, "p2": 0.2, "draws": 3, "beta": 0.3}


@pytest.mark.parametrize(
    ("name", "report"),
    [
        ("additive", lambda y, s, coin: y + s[0]),
        ("multiplicative", lambda y, s, coin: y * s[0]),
        ("bar-lev", lambda y, s, coin: np.where(coin, y, y * s[0])),
        ("eriksson", lambda y, s, coin: np.where(coin, y, s[0])),
        ("chaudhuri-christofides", lambda y, s, coin: s[0] * y + s[1]),
        ("saha", lambda y, s, coin: s[0] * (y + s[1])),
        ("diana-perri-1", lambda y, s, coin: np.where(coin, y, s[0] * (y + s[1]))),
        ("diana-perri-2", lambda y, s, coin: s[0] * (0.3 * s[1] + 0.7 * y)),
    ],
)
def test_scrambled_designs_match_what_respondents_do(name, report):
    rng, n = np.random.default_rng(2), 400_000
    moments = {
        "mean": 2,
        "sd": 0.5,
        "mean1": 2,
        "sd1": 0.5,
        "mean2": 5,
        "sd2": 3,
        "w_mean": 2,
        "w_sd": 0.5,
        "u_mean": 5,
        "u_sd": 3,
    }
    design = {"design": name} | {key: (SETTINGS | moments)[key] for key in DESIGNS[name].keys.split()}
    truth = rng.gamma(4, 2, n)
    reports = report(truth, (rng.normal(2, 0.5, n), rng.normal(5, 3, n)), rng.random(n) < 0.6)
    row, loaded = (
        first(data=reports, design=design, population=n),
        load_design(design),
    )  # a census keeps only the noise
    errors = (reports - float(loaded.shift)) / float(loaded.scale) - truth
    assert row.std_error == pytest.approx(errors.std() / n**0.5, rel=0.02)
    assert abs(row.mean - truth.mean()) < 4 * row.std_error


@pytest.mark.parametrize(
    ("name", "a", "b"),
    [
        ("disguised", 0.4, 0.6),
        ("devore", 0.4, 1),
        ("mangat-two-stage", 0.7 * 0.4 * 0.4, 0.3 + 0.7 * 0.6 + 0.7 * 0.4 * 0.4),
        ("mangat-singh-singh", 0.4 * 0.4, 1),
        ("singh-joarder", 0.4, 0.6 + 0.6 * 0.4),
    ],
)
def test_the_other_yes_no_designs_have_their_published_rates(name, a, b):
    design = load_design({"design": name} | {key: SETTINGS[key] for key in DESIGNS[name].keys.split()})
    assert design.channel.yes_rates == pytest.approx((a, b))


def test_a_result_that_has_been_shown_can_be_pickled():
    result = survey.estimate(count=(4, 8), design="crosswise:p=1/4")
    assert result.summary() == pickle.loads(pickle.dumps(result)).summary()


def test_a_result_cannot_be_changed():
    result = survey.estimate(count="4/8", design="two-coin")
    with pytest.raises(AttributeError):
        result.estimates[0].share = 1
    table = result.tidy()
    table.loc[0, "share"] = 9
    assert result.tidy().share[0] == 0.5
