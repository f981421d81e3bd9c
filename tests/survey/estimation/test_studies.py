"""Studies with several arms, items and designs, and the requests that once gave a confident wrong number."""

import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from deniable import InputError, survey

DATA = Path(__file__).parents[2] / "data"
DIE = "forced:yes=1/6,no=1/6"
ARMS = {"arm": "technique", "direct": "direct", "arm_design": {"forced": DIE, "crosswise": "crosswise:p=@p"}}


@pytest.fixture(scope="module")
def wide():
    rng = np.random.default_rng(0)
    technique = np.array(["direct", "forced", "crosswise"])[np.arange(600) % 3]
    is_crosswise = technique == "crosswise"
    table = pd.DataFrame({"id": range(600), "technique": technique, "sex": rng.choice(["f", "m"], 600)})
    table["p"] = np.where(is_crosswise, rng.choice([0.2, 0.25], 600), np.nan)
    for item in "ab":
        is_yes = rng.random(600) < np.where(is_crosswise, 0.65, 0.3)
        labels = np.where(is_crosswise, np.where(is_yes, "Same", "Different"), np.where(is_yes, "Yes", "No"))
        table[item] = np.where(rng.random(600) < 0.05, None, labels)
    return table


def score(table, item):
    is_yes = table[item].map({"Same": 1, "Yes": 1, "Different": 0, "No": 0})
    a = table.technique.map({"direct": 0, "forced": 1 / 6}).fillna(1 - table.p)
    return (is_yes - a) / (1 - 2 * a)


def test_items_by_arms_are_means_of_each_rows_own_score(wide):
    found = survey.estimate(wide, items="a,b", by="sex", yes="Same", **ARMS)
    assert (len(found.estimates), len(found.direct), len(found.differences), len(found.tests)) == (8, 4, 8, 4)
    assert found.missing == wide[["a", "b"]].isna().sum().sum()
    for row, gap in zip(found.estimates, found.differences, strict=True):
        scores = (
            score(wide, row.item)[wide.sex == row.group].groupby(wide.technique).agg(["mean", "sem", "count"])
        )
        own, direct = scores.loc[row.arm], scores.loc["direct"]
        assert (row.share, row.std_error, row.n) == pytest.approx(tuple(own))
        assert (gap.item, gap.group, gap.arm) == (row.item, row.group, row.arm)
        assert gap.estimate == pytest.approx(own["mean"] - direct["mean"])
        assert gap.std_error == pytest.approx(math.hypot(own["sem"], direct["sem"]))


def test_a_study_reads_alike_wide_long_and_with_a_column_for_each_arm(wide):
    expected = survey.estimate(wide, items="a,b", yes="Same", **ARMS).tidy()
    spread = wide.assign(
        **{f"{x}_{arm}": wide[x].where(wide.technique == arm) for x in "ab" for arm in {*wide.technique}}
    )
    found = survey.estimate(spread.drop(columns=["a", "b"]), "{item}_{arm}", items="a,b", yes="Same", **ARMS)
    pd.testing.assert_frame_equal(found.tidy(), expected)
    spread.loc[0, "a_forced"] = "Yes"
    with pytest.raises(InputError, match=r"row 1, column 'a_forced'.*not in the arm 'forced'"):
        survey.estimate(spread, "{item}_{arm}", items="a,b", yes="Same", **ARMS)

    specs = wide.technique.replace({"forced": DIE}).where(wide.p.isna(), "crosswise:p=" + wide.p.astype(str))
    long = wide.assign(spec=specs).melt(["id", "technique", "spec"], ["a", "b"], "item")
    options = {"design_column": "spec", "yes": "Same", "cluster": "id"}
    found = survey.estimate(long, "value", arm="technique", by="item", **options).tidy()
    assert found.share.tolist() == pytest.approx(expected.share.tolist())
    assert found.std_error.tolist() == pytest.approx(expected.std_error.tolist(), rel=0.005)
    crossed = survey.estimate(long, "value", by=["item", "technique"], **options)
    assert crossed.estimates[1].levels == {"item": "a", "technique": "direct"}
    assert sorted(crossed.tidy().share) == pytest.approx(
        sorted(expected.share[expected.kind != "difference"])
    )


def test_each_item_can_have_its_own_rates_and_direct_column():
    table = {"a": [1, 1, 0, None, None], "a_p": 0.25, "a_dq": [None] * 3 + [1, 0]}
    table |= {"b": [1, 0, 0, None, None], "b_p": 0.8, "b_dq": [None] * 3 + [0, 0]}
    found = survey.estimate(
        pd.DataFrame(table), items="a,b", design="crosswise:p=@{item}_p", direct_column="{item}_dq"
    )
    assert [row.share for row in (*found.estimates, *found.direct)] == pytest.approx([1 / 6, 2 / 9, 0.5, 0])


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"p": np.nan}, {}, "row 3, column 'p': is blank"),
        ({"p": 0.5}, {}, "row 3, column 'p'.*no estimate"),
        ({"p": 25}, {}, "row 3, column 'p'.*between 0 and 1"),
        ({}, {"arm_design": {"forced": DIE}}, "'crosswise' has no design"),
        ({}, {"arm_design": {"forcd": DIE}}, "no row is 'forcd'"),
        ({}, {"arm_design": {"direct": DIE}}, "two designs"),
        ({}, {"arm_design": {"forced": DIE, "crosswise": "additive:mean=0,sd=1"}}, "same kind of answer"),
        ({}, {"design_column": "p"}, "leave out"),
        ({}, {"arm": None}, "`arm`"),
        ({}, {"direct_column": "a"}, "cannot hold the answers to all"),
        ({}, {"level": 95}, "`level` must be above 0 and below 1"),
    ],
)
def test_a_study_that_is_described_wrongly_is_refused(wide, changes, options, message):
    with pytest.raises(InputError, match=message):
        survey.estimate(wide.assign(**changes), items="a,b", yes="Same", **ARMS | options)


def test_a_cell_cannot_name_a_file():
    with pytest.raises(InputError, match=r"row 1.*no design called"):
        survey.estimate({"y": [1], "spec": ["cards.toml"]}, "y", design_column="spec")


def test_the_sampled_share_is_that_of_the_answers_used():
    options = {"column": "y", "design": "forced:yes=1/12,no=1/12", "population": 1000}
    (row,) = survey.estimate(DATA / "population_blanks.csv", **options).estimates
    spread, noise = 1 / 3 * 2 / 3 * 300 / 299 / (5 / 6) ** 2, 1 / 12 * 11 / 12 / (5 / 6) ** 2
    assert row.std_error == pytest.approx(math.sqrt(0.7 * spread / 300 + noise / 1000))

    table = pd.read_csv(DATA / "population_blanks.csv")
    table = table.assign(arm=table.y.isna(), y=table.y.fillna(table.id % 2))
    found = survey.estimate(table, arm="arm", direct=True, **options)
    assert found.estimates[0].std_error == pytest.approx(row.std_error)
    assert found.direct[0].std_error == pytest.approx(math.sqrt(0.3 * 0.25 / 699))
    assert found.differences[0].std_error == pytest.approx(math.sqrt(spread / 300 + 0.25 / 699))


def test_people_who_were_sure_to_be_drawn_do_not_shrink_the_error_of_the_rest():
    table = {"y": [0, 1] * 100, "chance": [1] * 100 + [0.05] * 100}
    (row,) = survey.estimate(table, "y", design="direct", probability="chance", population=2100).estimates
    assert row.std_error == pytest.approx(math.sqrt(100 * 0.95 * 20**2 * 0.25) / 2100, rel=0.01)


def test_two_techniques_are_never_pooled_under_one_design(cli):
    command = "survey", "estimate", DATA / "three_arms.csv", "--column", "y", "--design", DIE
    command += "--arm", "technique", "--direct", "direct"
    refusal = cli(*command).refusal
    assert all(word in refusal for word in ("'crosswise'", "'forced'", "--arm-design"))
    found = cli(*command, "--arm-design", "crosswise=crosswise:p=1/4", "--json").json
    assert {x["arm"]: x["share"] for x in found["estimates"]} == pytest.approx(
        {"crosswise": 0.1, "forced": 0.125}
    )


def test_subgroups_that_are_clusters_have_no_test():
    found = survey.estimate(
        DATA / "by_equals_cluster.csv", "y", design="two-coin", by="school", cluster="school"
    )
    assert all(math.isnan(row.std_error) and row.ci_high == math.inf for row in found.estimates)
    assert math.isnan(found.test.p_value) and "differ" not in found.presentation.sentence
    assert [x.code for x in found.warnings] == ["single-cluster"] and "no test is possible" in found.warnings[
        0
    ]


def test_the_anchor_has_a_rate_for_each_group():
    options = {"column": "same", "design": "extended-crosswise:p=1/5", "group": "group", "anchor": "anchor"}
    table = pd.read_csv(DATA / "ecwm_anchor.csv")
    table["rate"] = np.where(table.group == 1, 0.2, 0.8)
    for rate in ("1/5", "1/5,4/5", [0.2, 0.8], "@rate"):
        found = survey.estimate(table, anchor_rate=rate, **options)
        assert (found.estimates[0].share, found.parameters[0].estimate) == pytest.approx((0.1, 0.8))
    with pytest.raises(InputError, match="group 2 contradict"):
        survey.estimate(table, anchor_rate="1/5,1/5", **options)


def test_an_anchor_corrects_only_the_arms_that_have_one():
    table = pd.read_csv(DATA / "three_arms.csv")
    table.loc[table.technique == "crosswise", "anchor"] = [1] * 210 + [0] * 90
    arms = {"forced": DIE, "crosswise": "crosswise:p=1/4", "direct": "direct"}
    found = survey.estimate(table, "y", arm="technique", arm_design=arms, anchor="anchor", anchor_rate=0.25)
    assert [row.share for row in found.estimates] == pytest.approx([0, 0.125], abs=1e-12)
    assert {row.arm for row in found.parameters} == {"crosswise"}


def test_a_stratum_with_one_cluster_is_named():
    table = {"y": [1, 0, 1, 1, 0, 0], "c": [1, 2, 3, 4, 5, 5], "s": ["north"] * 4 + ["south"] * 2}
    with pytest.raises(InputError, match=r"stratum 'south' holds only one cluster.*single_cluster='center'"):
        survey.estimate(table, "y", design="two-coin", strata="s", cluster="c")


def test_the_test_against_a_null_share_is_exact():
    found = survey.estimate(count=(9, 64), design="forced:yes=0.05,no=0.05", null=0)
    assert found.estimates[0].p_value == pytest.approx(2 * stats.binom.sf(8, 64, 0.05))
    mirrored = survey.estimate(count=(60, 100), design="crosswise:p=1/4", null=0.1)
    assert mirrored.estimates[0].p_value == pytest.approx(2 * stats.binom.cdf(60, 100, 0.7))
    assert "It differs from 10.00% (p = 0.042)" in mirrored.presentation.sentence


@pytest.mark.parametrize(
    "options",
    [
        {"design": DIE},
        {"design": DIE, "weights": "w", "cluster": "c"},
        {"design": "sld:p1=1/6,p2=5/6", "group": "g"},
        {"design": "crosswise:p=0.9", "anchor": "a", "anchor_rate": 0.9},
        {"design": "additive:mean=0,sd=1"},
    ],
)
def test_p_values_agree_with_intervals_at_any_level(options):
    rng = np.random.default_rng(1)
    table = {"y": rng.random(400) < 0.4, "a": rng.random(400) < 0.2, "w": rng.uniform(1, 3, 400)}
    table |= {"c": np.arange(400) // 50, "g": np.arange(400) % 2 + 1}
    (row,) = survey.estimate(table, "y", level=0.87, **options).estimates
    assert survey.estimate(table, "y", null=row.ci_low, **options).estimates[0].p_value == pytest.approx(0.13)


def test_the_level_reaches_every_interval_and_its_wording(wide):
    wider, narrower = (
        survey.estimate(wide, "a", by="sex", yes="Same", population=5000, level=level, what_if=True, **ARMS)
        for level in (0.99, 0.8)
    )
    for name in ("estimates", "overall", "direct", "differences", "contrasts"):
        pairs = list(zip(getattr(wider, name), getattr(narrower, name), strict=True))
        assert pairs and all(a.ci_low < b.ci_low < b.ci_high < a.ci_high for a, b in pairs)
    assert wider.estimates[0].total_ci_high > narrower.estimates[0].total_ci_high
    assert wider.what_if[0].at_random.ci_high > narrower.what_if[0].at_random.ci_high
    assert "95%" not in narrower.to_html().partition("<body")[2].replace(".95%", "")
    assert "80% interval" in survey.simulate(design=DIE, share=0.2, level=0.8).summary()


def test_the_report_names_its_column():
    assert "cheated" in survey.estimate({"cheated": [1, 0, 1]}, design="two-coin").to_html()


def test_counts_load_no_library_that_they_do_not_need():
    script = (
        "import sys; from deniable import survey;"
        "print(survey.estimate(count=(4, 8), design='two-coin', null=0));"
        "assert not {'pandas', 'pyarrow', 'scipy.stats', 'scipy.optimize', 'matplotlib'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


def test_the_main_table_of_the_misconduct_study(reference):
    path = reference / "survey/data/student_misconduct.csv"
    found = survey.estimate(
        path, "response", design_column="design", arm="condition", by="question", cluster="id"
    )
    table = pd.read_csv(path)
    first, second = table.design.str.extract(r"=([\d.]+)(?:,\w+=([\d.]+))?").astype(float).T.to_numpy()
    is_crosswise = table.design.str.startswith("crosswise")
    a = np.nan_to_num(np.where(is_crosswise, 1 - first, (1 - first) * second))
    gap = np.nan_to_num(np.where(is_crosswise, 2 * first - 1, first), nan=1)
    cells = ((table.response - a) / gap).groupby([table.question, table.condition]).agg(["mean", "sem"])
    assert (len(found.estimates), len(found.direct), len(found.differences)) == (25, 5, 25)
    for row, difference in zip(found.estimates, found.differences, strict=True):
        own, direct = cells.loc[row.group, row.arm], cells.loc[row.group, "direct questioning"]
        assert (row.share, difference.estimate) == pytest.approx((own["mean"], own["mean"] - direct["mean"]))
        assert difference.std_error == pytest.approx(math.hypot(own["sem"], direct["sem"]), rel=1e-3)
    assert len(survey.tabulate(found).journal.headings) == 6


@pytest.mark.parametrize("left_out", ["direct", "forced"])
def test_a_condition_may_leave_out_an_arm_that_is_named(wide, tmp_path, left_out):
    wide.to_csv(path := tmp_path / "wide.csv", index=False)
    options = {"yes": "Same", "where": f"technique != {left_out}"} | ARMS
    found = survey.estimate(path, "a", **options)
    assert found.estimates[-1].share in [
        pytest.approx(score(wide, "a")[wide.technique == arm].mean())
        for arm in {"forced", "crosswise"} - {left_out}
    ]
    assert bool(found.direct) == (left_out != "direct")
    assert survey.regress(path, "a ~ sex", **options).n == wide.a[wide.technique != left_out].count()
    for slip in ("driect", "technique"):
        with pytest.raises(InputError, match=f"no row is '{slip}'"):
            survey.estimate(path, "a", **options | {"direct": slip})


def test_subgroups_that_do_not_vary_are_compared_in_the_directions_that_do():
    table = {"g": np.arange(90) // 30, "y": np.r_[np.ones(60), np.arange(30) % 3 + 1]}
    found = survey.estimate(table, "y", design="additive:mean=0,sd=1", by="g")
    assert found.test.statistic == pytest.approx(found.estimates[2].std_error ** -2)
