import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from deniable import InputError, survey
from deniable.stats.comparisons import OneLook, Tally

FLIP = "flip:p=0.05"
SUMS = {"arm": "arm", "control": "a", "successes": "yes", "trials": "n", "design": FLIP}


@pytest.mark.parametrize(
    ("flip", "n", "factor"), [("0", 21_109, 1), ("0.05", 78_643, 3.99), ("0.25", 756_941, 39.27)]
)
def test_the_worked_sample_sizes(cli, flip, n, factor):
    found = cli(
        "survey", "plan", "--design", f"flip:p={flip}", "--share", "0.02", "--versus", "0.024", "--json"
    ).json
    assert (found["n"], round(found["variance_inflation"], 2)) == (n, factor)
    reported = round(1e6 * (float(flip) + (1 - 2 * float(flip)) * 0.02))
    result = survey.lift(
        control_count=f"{reported}/1e6", treated_count=f"{reported}/1e6", design=f"flip:p={flip}"
    )
    assert round(result.control.variance_inflation, 2) == factor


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
    with pytest.raises(InputError, match="--day-first"):
        survey.lift(by_day(["01/02/2026", "02/03/2026"]), day="day", **SUMS)
    running = by_day(range(5), yes=lambda x: 700 * (x.day + 1), n=lambda x: 10_000 * (x.day + 1))
    with pytest.raises(InputError, match="--cumulative"):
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


@pytest.mark.parametrize("options", [{}, {"arms": 4}, {"control_ratio": 3}, {"sequential": True}], ids=str)
def test_planned_power_is_what_the_analysis_achieves(options):
    planned = survey.plan(design=FLIP, share=0.02, versus=0.03, **options)
    rng, n, arms, runs = np.random.default_rng(0), planned.n, options.get("arms", 2), 600
    control = planned.total - (arms - 1) * n
    found = 0
    for _ in range(runs):
        treated = [f"{rng.binomial(n, 0.05 + 0.9 * share)}/{n}" for share in [0.03] + [0.02] * (arms - 2)]
        sequential = {"sequential": options.get("sequential"), "planned_users": n}
        found += (
            survey.lift(
                control_count=f"{rng.binomial(control, 0.068)}/{control}",
                treated_count=treated,
                design=FLIP,
                **sequential,
            )
            .arms[0]
            .significant
        )
    assert found / runs == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize("design", ["two-coin", "kuk:p1=0.7,p2=0.2,draws=3"])
def test_a_planned_margin_is_what_the_analysis_achieves(design):
    n = survey.plan(design=design, share=0.2, margin=0.01).n
    (row,) = survey.simulate(design=design, share=0.2, n=n, seed=0).estimates
    assert (row.ci_high - row.ci_low) / 2 == pytest.approx(0.01, rel=0.03)


def test_the_plan_for_two_answers_matches_their_spread():
    rng, n = np.random.default_rng(0), 200_000
    trait, other = rng.random(n) < 0.2, rng.random(n) < 0.4
    table = {name: np.where(rng.random(n) < p, trait, other) for name, p in (("i", 0.8), ("j", 0.3))}
    design = "unrelated-two-answers:p1=0.8,p2=0.3"
    error = survey.estimate(table, ["i", "j"], design=design).estimates[0].std_error
    assert survey.plan(design=design, share=0.2, other_rate=0.4, n=n).margin == pytest.approx(
        1.96 * error, rel=0.01
    )


def test_the_smallest_lift_is_the_one_that_the_size_was_planned_for():
    assert survey.plan(design=FLIP, share=0.02, n=78_643).smallest_lift.difference == pytest.approx(
        0.004, rel=1e-4
    )


@pytest.mark.parametrize("share", [0.01, 0.2, 0.9])
def test_no_design_at_the_same_epsilon_beats_the_best(share):
    best = survey.plan(epsilon=math.log(3), share=share, margin=0.02)
    assert best.privacy.epsilon <= math.log(3)
    for a in np.linspace(0.01, 0.74, 20):
        b = min(3 * a, 1 - (1 - a) / 3)
        assert survey.plan(design=f"forced:yes={a},no={1 - b}", share=share, margin=0.02).n >= 0.998 * best.n


@pytest.mark.parametrize(("days", "day"), [(14, "day"), (3, "day"), (14, None)])
def test_running_totals_after_a_big_first_day_are_not_added_up(days, day):
    running = by_day(range(days), yes=lambda x: 1400 + 90 * x.day, n=lambda x: 20_000 + 1300 * x.day)
    with pytest.raises(InputError, match="running totals"):
        survey.lift(running, day=day, **SUMS)


def test_an_arms_own_total_is_not_counted_again():
    table = pd.DataFrame({"arm": [*"aaabbb"], "yes": [70, 60, 130, 65, 80, 145], "n": [1000, 900, 1900] * 2})
    with pytest.raises(InputError, match="row 3: is the total"):
        survey.lift(table, **SUMS | {"control": "a"})


@pytest.mark.parametrize(
    ("design", "words"),
    [
        ("crosswise:p=1/4", ["January to March", '"Same"']),
        ("warner:p=2/3", ["1, 2, 3 or 4, answer the survey's question", "5 or 6, answer its opposite"]),
        (
            "unrelated:p=1/2,rate=1/12",
            ["heads, answer the survey's", "tails, answer this: Was your mother born in January?"],
        ),
        ("mangat-singh:t=1/2,p=1/2", ["the same chances as mangat-singh"]),
    ],
)
def test_a_plan_gives_the_designs_own_instructions(design, words):
    script = survey.plan(design=design, share=0.1, margin=0.05, instructions=True).instructions
    assert all(each in " ".join([script.title, *script.steps]) for each in words)
