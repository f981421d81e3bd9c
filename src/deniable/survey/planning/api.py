"""How many people to ask, and by which design."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deniable.mechanisms.epsilon import format_epsilon
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.exact import Number, parse_probability, parse_whole, parse_within
from deniable.report import formats
from deniable.report.charts import LineChart
from deniable.report.serialization import to_json_data
from deniable.report.table import Column, Table
from deniable.report.untyped import Result
from deniable.stats.searching import find_smallest
from deniable.survey.designs.specs import DesignSpec, load_design
from deniable.survey.experiments.arms import MAX_ARMS
from deniable.survey.planning.power import MAX_PEOPLE, Study, ask_directly, trust_curator
from deniable.survey.planning.precision import choose_design

Row = dict[str, Any]

_METHODS = (
    "Margins and power come from the normal approximation, with the variance that the design gives at the "
    "expected share. Two arms are compared by the pooled test on their reported rates, and each of several "
    "comparisons gets an equal part of alpha. A trusted curator sees the true answers and adds Laplace noise."
)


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
    device: str | None = None,
) -> Result:
    """Plan for an expected `share`, with a `design` or else the best one at `epsilon`.

    The result's `n` is the size that gives a `margin`, that tells `share` from a stated `null`, or that in
    each arm tells it from `versus`. Given `n`, the result has the power, margin and smallest lift instead.
    """
    if (design is None) == (epsilon is None):
        raise InputError("give a --design, or else --epsilon for the best design at that loss")
    chosen = (
        choose_design(parse_within(epsilon, "epsilon", 0.001, 30)) if design is None else load_design(design)
    )
    expected, other, null_share, rate = (
        None if x is None else float(parse_probability(x, name))
        for name, x in (("share", share), ("versus", versus), ("null", null), ("other rate", other_rate))
    )
    assert expected is not None
    goal = _Goal(
        None if margin is None else parse_within(margin, "margin", 0, 1),
        other,
        null_share,
        parse_within(power, "power", 0.5 - 1e-9, 1),
        None if n is None else parse_whole(n, "n", 2, MAX_PEOPLE),
    )
    goal.check(expected, sequential and one_sided)
    study = Study(
        chosen.predict_variance(rate),
        expected,
        parse_within(alpha, "alpha", 1e-9, 0.5),
        1 if one_sided else 2,
        parse_whole(2 if arms is None else arms, "arms", 2, MAX_ARMS),
        parse_within(control_ratio, "control ratio", 1e-3, 1e3),
        sequential,
    )
    if sequential and goal.versus is None and goal.n is None:
        raise InputError("--sequential plans an experiment, so it needs --versus or --n")
    found = goal.meet(study)
    if found["n"] is None:
        raise InputError(f"this would take more than {MAX_PEOPLE:,} people. Ask for less precision.")

    rivals = {chosen.spec: (chosen.epsilon, study.variance)}
    designs = [load_design(spec) for spec in ([compare] if isinstance(compare, str) else compare or ())]
    if 0.001 < chosen.epsilon < 30:
        best = choose_design(chosen.epsilon)
        is_better = best.predict_variance()(expected, 1) < 0.99 * study.variance(expected, 1)
        designs += [best] * is_better
    rivals |= {each.spec: (each.epsilon, each.predict_variance(rate)) for each in designs}
    if math.isfinite(chosen.epsilon):
        rivals["trusted curator"] = chosen.epsilon, trust_curator(chosen.epsilon)
    rivals["direct"] = math.inf, ask_directly
    studies = {name: replace(study, variance=variance) for name, (_, variance) in rivals.items()}
    comparison = [{"design": name, "epsilon": rivals[name][0], **goal.meet(x)} for name, x in studies.items()]

    data = {"design": chosen.spec, "privacy": {"epsilon": chosen.epsilon}, "share": expected, **found}
    data |= {"alpha": study.alpha, "comparison": comparison}
    if goal.versus is not None or arms is not None:
        data["total"] = study.control_users(found["n"]) + (study.arms - 1) * found["n"]
    tables = [Table(goal.list_columns(), comparison)]
    if instructions or device:
        script = chosen.write_script(device)
        data["instructions"] = to_json_data(script)
        tables.append(Table([Column("", "step")], [{"step": step} for step in script.steps], script.title))
    sizes = np.geomspace(max(found["n"] / 10, 2), found["n"] * 10, 30).tolist()
    lines = {name: [each.margin(size) for size in sizes] for name, each in studies.items()}
    return Result(
        title=f"Plan for {chosen.spec} (ε {formats.state_epsilon(chosen.epsilon)})",
        sentence=goal.state(study, data),
        data=data,
        rows_key="comparison",
        tables=tables,
        charts=[LineChart("Margin of error", sizes, lines, "People", "Margin", percent=True, log_x=True)],
        notes=["These are answers received: allow for people who do not answer."],
        warnings=["With so few people the normal approximation is rough."] * (found["n"] < 50),
        methods=_METHODS,
    )


@dataclass(frozen=True)
class _Goal:
    margin: float | None
    versus: float | None
    null: float | None
    power: float
    n: int | None

    @property
    def is_test(self) -> bool:
        return self.versus is not None or self.null is not None

    def check(self, share: float, is_sequential_and_one_sided: bool) -> None:
        if (self.margin is None) != (self.is_test or self.n is not None):
            raise InputError(
                "give --margin, or else --versus or --null for a test, or --n for a size that is fixed"
            )
        if share == (self.null if self.versus is None else self.versus):
            raise InputError("the two shares are equal, so there is no difference to detect")
        if is_sequential_and_one_sided:
            raise InputError("--sequential is two-sided, so it cannot go with --one-sided")

    def measure_power(self, study: Study, n: int) -> float:
        if self.versus is not None:
            return study.power_between(self.versus, n, self.null)
        return math.nan if self.null is None else study.power_against(self.null, n)

    def meet(self, study: Study) -> Row:
        def is_enough(n: int) -> bool:
            return (
                self.measure_power(study, n) >= self.power
                if self.margin is None
                else study.margin(n) <= self.margin
            )

        if (n := self.n or find_smallest(is_enough, 2, MAX_PEOPLE)) is None:
            return {"n": None}
        rise = study.smallest_rise(n, self.power)
        lift = {"difference": rise, "relative": rise / study.share if study.share else math.inf}
        direct = ask_directly(study.share, n)
        inflation = study.variance(study.share, n) / direct if direct else math.inf
        figures = {"margin": study.margin(n), "power": self.measure_power(study, n), "smallest_lift": lift}
        return {"n": n, **figures, "variance_inflation": inflation}

    def list_columns(self) -> list[Column]:
        return [
            Column("design", "design"),
            Column("ε", "epsilon", format_epsilon),
            Column("people" if self.versus is None else "people an arm", "n", formats.whole),
            Column("margin", "margin", formats.percent),
            *[Column("power", "power", formats.percent)] * self.is_test,
            Column("variance inflation", "variance_inflation", lambda factor: formats.number(factor) + "×"),
        ]

    def state(self, study: Study, data: Row) -> str:
        n, share, lift = f"{data['n']:,}", formats.percent(study.share), data["smallest_lift"]
        if self.versus is not None:
            return (
                f"{n} people in each arm ({data['total']:,} in all) tell {formats.percent(self.versus)} "
                f"from a control at {share} with {data['power']:.0%} power."
            )
        if self.null is not None:
            return (
                f"{n} people tell {share} from {formats.percent(self.null)} with {data['power']:.0%} power."
            )
        sentence = (
            f"{n} people measure a share near {share} to within {formats.percent(data['margin'])} either way."
        )
        if self.n is None or math.isnan(lift["difference"]):
            return sentence
        return (
            f"{sentence} With that many in each arm, the smallest lift detected with {self.power:.0%} power "
            f"is to {formats.percent(study.share + lift['difference'])}."
        )
