import numpy as np
import pandas as pd
import pytest
from scipy import stats

from deniable import InputError, survey
from deniable.stats.comparisons import OneLook, Tally

FLIP = "flip:p=0.05"
SUMS = {"arm": "arm", "control": "a", "successes": "yes", "trials": "n", "design": FLIP}


def test_lift_is_debiased_and_the_same_from_counts_sums_and_users():
    users = pd.DataFrame(
        {"arm": ["a"] * 5000 + ["b"] * 5000, "z": np.r_[np.arange(5000) < 700, np.arange(5000) < 790]}
    )
    sums = {"arm": list("abab"), "yes": [300, 390, 400, 400], "n": ["2,000", "2,000", "3,000", "3,000"]}
    results = [
        survey.lift(control_count="a=700/5,000", treated_count="b=790/5000", design=FLIP),
        survey.lift(users, "z", arm="arm", control="A", design=FLIP),
        survey.lift(sums, **SUMS),
    ]
    assert results[0].arms == results[1].arms == results[2].arms
    (arm,) = results[0].arms
    assert (arm.difference.estimate, arm.relative.estimate) == pytest.approx((0.02, 0.2))
    assert arm.p_value == pytest.approx(stats.chi2_contingency([[700, 4300], [790, 4210]], False).pvalue)


def test_relative_lift_is_unbounded_where_the_control_could_be_zero(cli):
    found = cli(
        "survey",
        "lift",
        "--control-count",
        "510/10000",
        "--treated-count",
        "700/10000",
        "--design",
        FLIP,
        "--json",
    ).json
    assert found["arms"][0]["relative"]["ci_high"] == "Infinity"


def test_several_arms_get_holms_correction():
    arms = survey.lift(
        control_count="1000/10000", treated_count=["1150/10000", "1090/10000", "1010/10000"], design=FLIP
    ).arms
    assert [arm.p_value / arm.unadjusted_p_value for arm in arms] == pytest.approx([3, 2, 1])


def test_looking_daily_without_a_sequence_finds_false_winners():
    yes = np.random.default_rng(0).binomial(4000, 0.068, (4000, 28, 3)).cumsum(axis=1)
    tally = Tally(yes, np.broadcast_to(4000 * np.arange(1, 29)[:, None], yes.shape))
    p_values = OneLook(0.05).p_value(tally[..., :1], tally[..., 1:])
    assert (p_values < 0.05).any(axis=(1, 2)).mean() == pytest.approx(0.44, abs=0.03)


def by_day(days, **changes):
    return pd.DataFrame(
        {"day": np.repeat(days, 2), "arm": list("ab") * len(days), "yes": 700, "n": 10_000}
    ).assign(**changes)


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%b %d, %Y", "%Y%m%d", "%Y-%m-%dT08:00:00Z"]
)
def test_a_view_over_time_is_sequential_however_days_are_spelt(form):
    days = pd.date_range("2026-01-29", periods=5)
    result = survey.lift(by_day(days.strftime(form))[::-1], day="day", **SUMS)
    assert result.sequential
    assert [row.day for row in result.days] == days.strftime("%Y-%m-%d").tolist()
    assert (
        result.arms[0].difference.ci_high > 1.3 * survey.lift(by_day(days), **SUMS).arms[0].difference.ci_high
    )


def test_ambiguous_days_and_running_totals_are_not_guessed():
    with pytest.raises(InputError, match="day_first=True or day_first=False"):
        survey.lift(by_day(["01/02/2026", "02/03/2026"]), day="day", **SUMS)
    running = by_day(range(5), yes=lambda x: 700 * (x.day + 1), n=lambda x: 10_000 * (x.day + 1))
    with pytest.raises(InputError, match="cumulative=True"):
        survey.lift(running, day="day", **SUMS)
    assert survey.lift(running, day="day", cumulative=True, **SUMS).n == 100_000


def test_a_user_cannot_count_twice():
    with pytest.raises(InputError, match=r"row 3.*earlier row"):
        survey.lift(
            {"id": [1, 2, 1, 3], "arm": list("abab"), "z": [0, 1, 0, 0]},
            "z",
            arm="arm",
            control="a",
            user="id",
            design=FLIP,
        )


def test_sizes_that_contradict_the_split_and_rates_that_contradict_the_design_are_flagged():
    counts = {"control_count": "1000/10000", "treated_count": "9000/90000", "design": FLIP}
    assert "contradict an even split" in survey.lift(**counts).warnings[0]
    assert not survey.lift(**counts, split="control=10%,treated=90%").warnings
    assert (
        "contradict the design"
        in survey.lift(control_count="200/10000", treated_count="700/10000", design=FLIP).warnings[0]
    )


@pytest.mark.parametrize(("days", "day"), [(14, "day"), (3, "day"), (14, None)])
def test_running_totals_after_a_big_first_day_are_not_added_up(days, day):
    running = by_day(range(days), yes=lambda x: 1400 + 90 * x.day, n=lambda x: 20_000 + 1300 * x.day)
    with pytest.raises(InputError, match="running totals"):
        survey.lift(running, day=day, **SUMS)


def test_an_arms_own_total_is_not_counted_again():
    table = pd.DataFrame({"arm": [*"aaabbb"], "yes": [70, 60, 130, 65, 80, 145], "n": [1000, 900, 1900] * 2})
    with pytest.raises(InputError, match="row 3: is the total"):
        survey.lift(table, **SUMS | {"control": "a"})


def test_counts_can_be_pairs_and_errors_name_the_argument_as_its_caller_spells_it(cli):
    typed = survey.lift(control_count="700/5000", treated_count="video=790/5000", design=FLIP)
    assert survey.lift(control_count=(700, 5000), treated_count={"video": (790, 5000)}, design=FLIP) == typed
    assert len(survey.lift(control_count=(7, 50), treated_count=[(9, 50), (8, 50)], design=FLIP).arms) == 2
    with pytest.raises(InputError, match=r"treated_count=\(380, 1000\)"):
        survey.lift(control_count=(7, 50), treated_count=(9,), design=FLIP)
    table = by_day(["01/02/2026", "02/03/2026"]).to_csv(index=False).encode()
    options = [part for name, value in SUMS.items() for part in (f"--{name}", value)]
    assert (
        "--day-first or --month-first"
        in cli("survey", "lift", "-", *options, "--day", "day", stdin=table).refusal
    )
