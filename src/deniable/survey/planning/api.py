"""How many people to ask, and by which design."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from deniable.mechanisms.arguments import argument
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.exact import (
    Number,
    format_fraction,
    parse_probability,
    parse_whole,
    parse_within,
    round_up,
)
from deniable.report.result import Caveat
from deniable.survey.designs.base import Design
from deniable.survey.designs.specs import DesignSpec, load_design
from deniable.survey.estimation.rows import Privacy
from deniable.survey.experiments.arms import MAX_ARMS
from deniable.survey.planning.power import MAX_PEOPLE, Goal, Study, ask_directly, trust_curator
from deniable.survey.planning.result import DesignPlan, PlanResult, SmallestLift

_LEAST_EPSILON, _MOST_EPSILON = 0.001, 30


def plan(
    *,
    share: Number,
    design: DesignSpec | None = None,
    epsilon: Number | None = None,
    margin: Number | None = None,
    versus: Number | None = None,
    null: Number | None = None,
    n: Number | None = None,
    power: Number = 0.8,
    alpha: Number = 0.05,
    one_sided: bool = False,
    arms: Number | None = None,
    control_ratio: Number = 1,
    sequential: bool = False,
    other_rate: Number | None = None,
    compare: Sequence[DesignSpec] | None = None,
    instructions: bool = False,
    device: Literal["coin", "die"] | None = None,
) -> PlanResult:
    """Work out how many people to ask a yes/no question, and compare ways of asking it.

    Args:
        share: The share that you expect to have the trait. In an experiment it is the control's.
        design: How answers will be randomized.
        epsilon: In place of a design, a privacy loss. The design with the least variance at it is chosen.
        margin: The margin of error wanted: half the width of the confidence interval.
        versus: The share in another arm, which a test should tell from `share`.
        null: A stated share, which a test should tell from `share`.
        n: A sample size that is fixed. The plan then gives its margin, power and smallest lift.
        power: The chance that the test detects the difference.
        alpha: The chance of a false alarm.
        one_sided: Whether the test looks in one direction only.
        arms: The number of arms with the control, if more than two.
        control_ratio: The control's size divided by another arm's.
        sequential: Whether you will look at the results every day.
        other_rate: A guess at the rate that a design with two groups or two answers leaves unknown.
        compare: Other designs to set beside this one.
        instructions: Whether to write what a respondent reads.
        device: What those instructions have the respondent throw.

    Returns:
        The sample size `n` with its margin and power, beside those of other ways of asking.

    Examples:
        >>> plan(design="flip:p=0.05", share=0.02, versus=0.024).n
        78643
    """
    if (design is None) == (epsilon is None):
        raise InputError(
            f"give {argument('design')}, or else {argument('epsilon')} for the best design at that loss"
        )
    if design is None:
        chosen = choose_design(parse_within(epsilon, argument("epsilon"), _LEAST_EPSILON, _MOST_EPSILON))
    else:
        chosen = load_design(design)
    expected, rate = (
        float(parse_probability(share, argument("share"))),
        _parse_share(other_rate, "other_rate"),
    )
    goal = Goal(
        None if margin is None else parse_within(margin, argument("margin"), 0, 1),
        _parse_share(versus, "versus"),
        _parse_share(null, "null"),
        parse_within(power, argument("power"), 0.5 - 1e-9, 1),
        None if n is None else parse_whole(n, argument("n"), 2, MAX_PEOPLE),
    )
    study = Study(
        chosen.predict_variance(rate),
        expected,
        parse_within(alpha, argument("alpha"), 1e-9, 0.5),
        1 if one_sided else 2,
        parse_whole(2 if arms is None else arms, argument("arms"), 2, MAX_ARMS),
        parse_within(control_ratio, argument("control_ratio"), 1e-3, 1e3),
        sequential,
    )
    _check_goal(goal, study)

    designs = [chosen, *map(load_design, [compare] if isinstance(compare, str) else compare or ())]
    if _LEAST_EPSILON < chosen.epsilon < _MOST_EPSILON:
        best = choose_design(chosen.epsilon)
        if best.predict_variance()(expected, 1) < 0.99 * study.variance(expected, 1):
            designs.append(best)
    rivals = {each.spec: (each.epsilon, each.predict_variance(rate)) for each in designs}
    if math.isfinite(chosen.epsilon):
        rivals["trusted curator"] = chosen.epsilon, trust_curator(chosen.epsilon)
    rivals["direct"] = math.inf, ask_directly
    studies = {name: replace(study, variance=variance) for name, (_, variance) in rivals.items()}
    comparison = tuple(_plan_design(name, rivals[name][0], each, goal) for name, each in studies.items())
    if (size := comparison[0].n) is None:
        raise InputError(f"this would take more than {MAX_PEOPLE:,} people. Ask for less precision.")
    has_arms = goal.versus is not None or arms is not None
    rough = Caveat("small-sample", "With so few people the normal approximation is rough.")
    return PlanResult(
        **{key: value for key, value in vars(comparison[0]).items() if key != "epsilon"},
        privacy=Privacy(epsilon=chosen.epsilon),
        share=expected,
        alpha=study.alpha,
        comparison=comparison,
        total=study.control_users(size) + (study.arms - 1) * size if has_arms else None,
        instructions=chosen.write_script(device) if instructions or device else None,
        goal=goal,
        studies=studies,
        notes=("These are answers received: allow for people who do not answer.",),
        warnings=(rough,) if size < 50 else (),
    )


def choose_design(epsilon: float) -> Design:
    """No yes/no design at this ε has less variance, whatever the share (Kairouz, Oh and Viswanath 2014)."""
    flip = round_up((1 + 1e-12) / (1 + math.exp(epsilon)), 4 + max(0, -math.floor(math.log10(epsilon))))
    return load_design(f"flip:p={format_fraction(flip)}")


def _parse_share(given: Number | None, name: str) -> float | None:
    return None if given is None else float(parse_probability(given, argument(name)))


def _check_goal(goal: Goal, study: Study) -> None:
    if (goal.margin is None) != (goal.is_test or goal.n is not None):
        raise InputError(
            f"give {argument('margin')}, or else {argument('versus')} or {argument('null')} for a test, or "
            f"{argument('n')} for a size that is fixed"
        )
    if study.share == (goal.null if goal.versus is None else goal.versus):
        raise InputError("the two shares are equal, so there is no difference to detect")
    if study.sequential and (study.sides == 1 or (goal.versus is None and goal.n is None)):
        raise InputError(
            f"{argument('sequential')} plans a two-sided experiment, so it needs {argument('versus')} or "
            f"{argument('n')}, and cannot go with {argument('one_sided')}"
        )


def _plan_design(name: str, epsilon: float, study: Study, goal: Goal) -> DesignPlan:
    if (n := goal.find_size(study)) is None:
        return DesignPlan(design=name, epsilon=epsilon, n=None)
    rise, direct = study.smallest_rise(n, goal.power), ask_directly(study.share, n)
    return DesignPlan(
        design=name,
        epsilon=epsilon,
        n=n,
        margin=study.margin(n),
        power=goal.measure_power(study, n),
        smallest_lift=SmallestLift(rise, rise / study.share if study.share else math.inf),
        variance_inflation=study.variance(study.share, n) / direct if direct else math.inf,
    )
