"""Measures the calibration of `survey.lift`, and the power that `survey.plan`'s sizes achieve. Seeded.

Run from the project's root: python -m benchmarks.experiments [RUNS]
"""

import sys
from dataclasses import dataclass

import numpy as np

from deniable import survey

FLIP = 0.05
DIE = "forced:yes=1/6,no=1/6"
WEEKS = np.arange(28)
RAMP = np.repeat([0.02, 0.1, 0.5, 0.9], 7)


@dataclass(frozen=True)
class Experiment:
    base: np.ndarray  # the control's true rate on each day
    users: np.ndarray  # by day and arm
    factor: float = 1.0  # by which the other arms multiply that rate
    sequential: bool = False


def split(users, treated):
    return np.rint(np.transpose([1 - treated, treated]) * users).astype(int)


EXPERIMENTS = {
    "300 an arm": Experiment(np.array([0.2]), np.array([[300, 300]]), 1.2),
    "20,000 an arm": Experiment(np.array([0.02]), np.array([[20_000, 20_000]]), 1.2),
    "5 arms, no effect": Experiment(np.array([0.02]), np.full((1, 5), 20_000)),
    "a ramp while the rate triples, no effect": Experiment(0.02 + 0.0015 * WEEKS, split(8000, RAMP)),
    "the same with a lift of 20%": Experiment(0.02 + 0.0015 * WEEKS, split(8000, RAMP), 1.2),
    "a ramp with 50 users a day": Experiment(0.1 + 0.01 * WEEKS, split(50, RAMP), 1.2),
    "28 daily looks at 3 arms, no effect": Experiment(np.full(28, 0.02), np.full((28, 3), 4000), 1, True),
    "28 daily looks at the ramp, no effect": Experiment(0.02 + 0.0015 * WEEKS, split(8000, RAMP), 1, True),
    "28 daily looks at the ramp with a lift": Experiment(0.02 + 0.0015 * WEEKS, split(8000, RAMP), 1.2, True),
}


@dataclass(frozen=True)
class Calibration:
    absolute: float  # how often the intervals held the true lift, at every look if they are sequential
    relative: float
    alarms: float  # how often some arm was called different
    width: float  # half the last interval, over 1.96 standard deviations of the estimates


def measure_lift(experiment: Experiment, runs: int) -> Calibration:
    rng, users = np.random.default_rng(0), experiment.users
    rates = experiment.base[:, None] * np.where(np.arange(users.shape[1]), experiment.factor, 1)
    day, arm = np.indices(users.shape).reshape(2, -1)
    weights = users[:, 0] * users[:, 1] / (users[:, 0] + users[:, 1])
    truths = np.cumsum(weights * (rates[:, 1] - rates[:, 0])) / np.cumsum(weights)
    options = {
        "arm": "arm",
        "control": "0",
        "day": "day",
        "successes": "yes",
        "trials": "n",
        "cumulative": False,
    }
    outcomes = []
    for _ in range(runs):
        yes = rng.binomial(users, FLIP + (1 - 2 * FLIP) * rates)
        table = {"day": day, "arm": arm, "yes": yes.ravel(), "n": users.ravel()}
        found = survey.lift(table, design=f"flip:p={FLIP}", sequential=experiment.sequential, **options)
        looks = (
            [(x, truths[x.day]) for x in found.days]
            if experiment.sequential
            else [(found.arms[0], truths[-1])]
        )
        last = found.arms[0].difference
        outcomes.append(
            [
                all(x.difference.ci_low <= truth <= x.difference.ci_high for x, truth in looks),
                all(x.relative.ci_low <= experiment.factor - 1 <= x.relative.ci_high for x, _ in looks),
                any(
                    x.p_value <= 0.05 / (len(found.arms) if experiment.sequential else 1)
                    for x in (found.days if experiment.sequential else found.arms)
                ),
                (last.ci_high - last.ci_low) / 2,
                last.estimate,
            ]
        )
    *means, half_width, _ = np.mean(outcomes, axis=0)
    return Calibration(*means, half_width / (1.96 * np.std(outcomes, axis=0)[-1]))


CLUSTERS = {"cluster_size": 20, "icc": 0.1}
ANCHOR = {"design": "crosswise:p=1/4", "anchor_rate": 0.15, "careful": 0.8}
PLANS = {
    "10% against 0": {"design": "forced:yes=0.05,no=0.05", "share": 0.1, "null": 0},
    "20% against 30%, in clusters": {"design": DIE, "share": 0.2, "null": 0.3, **CLUSTERS},
    "20% against 10%, with an anchor": {"share": 0.2, "null": 0.1, **ANCHOR},
    "20% against a direct arm at 10%": {"design": DIE, "share": 0.2, "direct_share": 0.1},
    "the same in clusters": {"design": DIE, "share": 0.2, "direct_share": 0.1, **CLUSTERS},
    "the same with an anchor": {"share": 0.2, "direct_share": 0.1, **ANCHOR},
}


def draw_traits(rng, share, n, size, icc):
    chances = rng.beta(share * (1 / icc - 1), (1 - share) * (1 / icc - 1), n // size) if icc else [share] * n
    return rng.random(n) < np.repeat(chances, size)


def measure_power(options: dict, runs: int) -> tuple[survey.PlanResult, float]:
    """The plan, and how often `estimate` finds the difference in samples of its size."""
    planned, rng = survey.plan(**options), np.random.default_rng(0)
    n, total = planned.n, planned.total or planned.n
    size, icc = options.get("cluster_size", 1), options.get("icc", 0)
    a, b = {DIE: (1 / 6, 5 / 6), ANCHOR["design"]: (3 / 4, 1 / 4)}.get(options["design"], (0.05, 0.95))
    analysis = {"design": options["design"], "cluster": "cluster" if icc else None}
    analysis |= {"arm": "arm", "direct": "direct"} if total > n else {"null": options["null"]}
    if "careful" in options:
        analysis |= {"anchor": "anchor", "anchor_rate": options["anchor_rate"]}
    found = 0
    for _ in range(runs):
        is_careful = rng.random(n) < options.get("careful", 1)
        chances = np.where(draw_traits(rng, options["share"], n, size, icc), b, a)
        direct = draw_traits(rng, options["direct_share"], total - n, size, icc) if total > n else []
        table = {
            "y": np.r_[rng.random(n) < np.where(is_careful, chances, 0.5), direct],
            "anchor": np.r_[rng.random(n) < np.where(is_careful, 0.85, 0.5), [np.nan] * (total - n)],
            "arm": ["randomized"] * n + ["direct"] * (total - n),
            "cluster": np.arange(total) // size,
        }
        result = survey.estimate(table, "y", **analysis)
        found += (result.differences if total > n else result.estimates)[0].p_value <= 0.05
    return planned, found / runs


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 2000
    print(
        "| Experiment | Coverage, absolute | Coverage, relative | Some arm differs | Width "
        "|\n|---|---|---|---|---|"
    )
    for name, each in EXPERIMENTS.items():
        x = measure_lift(each, count)
        print(
            f"| {name} | {x.absolute:.1%} | {x.relative:.1%} | {x.alarms:.1%} | {x.width:.2f} |", flush=True
        )
    print("\n| Plan | People | Planned power | Achieved power |\n|---|---|---|---|")
    for name, given in PLANS.items():
        plan, power = measure_power(given, count)
        print(f"| {name} | {plan.total or plan.n:,} | {plan.power:.1%} | {power:.1%} |", flush=True)
