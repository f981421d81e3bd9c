from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.experiments import EXPERIMENTS, measure_lift
from deniable import InputError, survey
from deniable.stats.comparisons import OneLook, Tally, match_strata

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
    yes = np.random.default_rng(0).binomial(4000, 0.068, (4000, 28, 3))
    p_values = OneLook(0.05).p_value(*match_strata(Tally(yes, np.full(yes.shape, 4000))))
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


RAMP = Path(__file__).parents[2] / "data/ramp_no_effect.csv"
RAMP_SUMS = SUMS | {"successes": "conversions", "trials": "users", "control": "control"}


def test_a_ramp_in_traffic_makes_no_winner():
    found = survey.lift(RAMP, day="day", **RAMP_SUMS)
    (arm,) = found.arms
    assert (arm.difference.estimate, arm.relative.estimate, arm.p_value) == pytest.approx((0, 0, 1))
    assert (arm.matched_share, arm.matched_control_share) == pytest.approx((0.03, 0.03))
    assert found.ramped and not found.warnings


def test_a_ramp_is_not_pooled_because_its_days_were_not_named():
    with pytest.raises(InputError, match=r"split between arms changes.*day='day'"):
        survey.lift(RAMP, **RAMP_SUMS)


def test_the_comparison_within_days_is_mantel_and_haenszels():
    table = {
        "day": [1, 1, 2, 2, 3],
        "arm": [*"ababa"],
        "yes": [90, 14, 30, 130, 999],
        "n": [900, 100, 200, 600, 1000],
    }
    (arm,) = survey.lift(table, day="day", sequential=False, **SUMS).arms
    assert arm.difference.estimate == pytest.approx((90 * 0.04 + 150 * (130 / 600 - 0.15)) / 240 / 0.9)


def test_arms_that_never_ran_together_are_not_compared():
    table = {"day": [1, 2], "arm": ["a", "b"], "yes": [700, 900], "n": [10_000, 10_000]}
    with pytest.raises(InputError, match="'b' shares too few days"):
        survey.lift(table, day="day", **SUMS)


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_intervals_are_neither_too_narrow_nor_too_wide(name):
    experiment = EXPERIMENTS[name]
    found = measure_lift(experiment, 200)
    assert min(found.absolute, found.relative) >= 0.9  # at a true 95%, once in 1,000 seeds
    assert experiment.factor != 1 or found.alarms <= 0.1
    assert found.width == pytest.approx(1.7 if experiment.sequential else 1, rel=0.2)


def test_the_level_sets_every_interval():
    counts = {"control_count": (7000, 50_000), "treated_count": (7900, 50_000), "design": FLIP}
    found = survey.lift(**counts, level=0.9)
    assert found == survey.lift(**counts, alpha=0.1)
    for row in (found.control, found.arms[0].difference, found.arms[0].relative):
        assert row.ci_high - row.ci_low == pytest.approx(2 * 1.645 * row.std_error, rel=0.01)


def run_up(daily):
    return daily.assign(**daily.groupby("arm")[["yes", "n"]].cumsum())


@pytest.mark.parametrize(("arm", "gap"), [("a", [3, 4, 5]), ("b", [3, 4, 5]), ("b", [0, 1, 2])])
def test_a_gap_in_running_totals_makes_no_winner(arm, gap):
    running = run_up(by_day(range(8), yes=lambda x: 700 + 100 * x.day))
    found = survey.lift(
        running[(running.arm != arm) | ~running.day.isin(gap)], day="day", cumulative=True, **SUMS
    )
    assert found.arms[0].difference.estimate == pytest.approx(0)
    assert found.n == 160_000 and "leaves out 40,000 users" in found.notes[0]


@pytest.mark.parametrize("day", ["day", None])
@pytest.mark.parametrize("flaw", ["a correction", "a new arm", "segments"])
def test_running_totals_are_noticed_despite(flaw, day):
    running = run_up(by_day(range(10)))
    table = {
        "a correction": running.assign(yes=running.yes.mask(running.index == 11, 3490)),
        "a new arm": pd.concat([running, by_day([9], arm="c")[:1]]),
        "segments": pd.concat([running, running.assign(yes=running.yes // 7, n=running.n // 7)]).sort_index(),
    }[flaw]
    with pytest.raises(InputError, match="running totals"):
        survey.lift(table, day=day, **SUMS)


def test_running_totals_at_several_times_of_a_day_are_not_added_up():
    running = run_up(by_day(pd.date_range("2026-03-01", periods=8, freq="12h")))
    with pytest.raises(InputError, match="several times of this day"):
        survey.lift(running, day="day", cumulative=True, **SUMS)


def test_a_days_total_over_segments_is_not_counted_again():
    parts = [by_day(range(4), yes=70 * size, n=1000 * size) for size in (1, 2, 3)]
    with pytest.raises(InputError, match="row 17: is the total"):
        survey.lift(pd.concat(parts), day="day", **SUMS)
    assert survey.lift(pd.concat(parts[:2]), day="day", **SUMS).n == 24_000


@pytest.mark.parametrize("name", ["date", "assigned_at", "ExposureDate", "ds"])
def test_a_ramp_is_noticed_among_times_of_day(name):
    person = np.arange(6000)
    times = pd.Timestamp("2026-03-01") + pd.to_timedelta(person, "min")
    users = {
        name: times,
        "arm": np.where((person % 10 == 0) == (person < 3000), "b", "a"),
        "z": person % 7 == 0,
    }
    with pytest.raises(InputError, match="split between arms changes"):
        survey.lift(users, "z", arm="arm", control="a", design=FLIP)


def test_an_outcome_is_not_taken_for_the_day_of_entry():
    person = np.arange(4000)
    later = 1 + person % 2 * 3 + person % 3
    users = {"arm": [*"ab"] * 2000, "z": person % 7 == 0, "days_active": later, "last_seen_at": later}
    users["purchase_date"] = np.where(users["z"], later, np.nan)
    assert survey.lift(users, "z", arm="arm", control="a", design=FLIP).n == 4000


def test_noise_that_replaces_an_output_by_one_of_many_states_is_a_biased_coin():
    """As in Attribution Reporting, where 2,924 of the 2,925 states hold a conversion."""
    users, replaced = 10**9, 0.0024
    control, treated = (round(users * ((1 - replaced) * x + replaced * 2924 / 2925)) for x in (0.005, 0.0055))
    design = "coin:truth=0.9976,yes=2924/2925"
    found = survey.lift(control_count=(control, users), treated_count=(treated, users), design=design)
    assert (found.control.share, found.arms[0].relative.estimate) == pytest.approx((0.005, 0.1), rel=1e-4)


@pytest.mark.parametrize(("where", "left_out"), [("day >= 4", "100,000"), ("day not in (2, 3)", "60,000")])
def test_excluded_days_do_not_return_through_running_totals(where, left_out):
    users = np.array([18_000, 2000] * 3 + [2000, 18_000] * 5)
    running = run_up(by_day(range(8), n=users, yes=lambda x: users * (7 + x.day) // 100))
    found = survey.lift(running, day="day", cumulative=True, where=where, **SUMS)
    assert found.arms[0].difference.estimate == pytest.approx(0)
    assert f"leaves out {left_out} users" in found.notes[1]


def test_running_totals_that_start_after_a_ramp_make_no_winner():
    users = np.array([18_000, 2000] * 3 + [2000, 18_000] * 5)
    running = run_up(by_day(range(8), n=users, yes=lambda x: users * (7 + x.day) // 100))
    whole, late = (
        survey.lift(running[running.day >= first], day="day", cumulative=True, **SUMS) for first in (0, 4)
    )
    assert (whole.arms[0].difference.estimate, late.arms[0].difference.estimate) == pytest.approx((0, 0))
    assert "leaves out the 100,000 users" in late.notes[0] and "leaves out" not in whole.notes[0]
    assert not late.warnings


@pytest.mark.parametrize("where", [None, "day != 5", "day != 5 or arm == control"])
@pytest.mark.parametrize("traffic", [1, 10])
def test_neither_a_gap_nor_growing_traffic_hides_a_ramp_before_the_first_totals(where, traffic):
    users = np.array([18_000, 2000] * 4 + [10_000 * traffic] * 8)
    running = run_up(by_day(range(8), n=users, yes=lambda x: users * (7 + x.day) // 100))
    found = survey.lift(running[running.day >= 4], day="day", cumulative=True, where=where, **SUMS)
    assert found.arms[0].difference.estimate == pytest.approx(0)


def test_running_totals_that_start_late_lose_nobody_if_the_split_is_steady():
    running = run_up(by_day(range(8)))
    whole, late = (survey.lift(running[first:], day="day", cumulative=True, **SUMS) for first in (0, 8))
    assert late.arms[0].difference.ci_high == pytest.approx(whole.arms[0].difference.ci_high)


def test_options_for_a_file_are_not_ignored_beside_counts():
    with pytest.raises(InputError, match="with counts there is no file"):
        survey.lift(control_count=(7, 50), treated_count=(9, 50), design=FLIP, yes=0)
