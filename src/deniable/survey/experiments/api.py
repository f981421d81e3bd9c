"""Lift over a control, when conversions were flipped at a known rate."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from deniable.files.tables.cells import fold
from deniable.files.tables.reader import TableSource
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.exact import Number, parse_fraction, parse_whole, parse_within
from deniable.report.formats import count_of, percent, state_p
from deniable.report.untyped import Result
from deniable.stats.comparisons import (
    EveryLook,
    OneLook,
    Tally,
    drift_p_value,
    effective_users,
    fieller,
    split_p_values,
)
from deniable.stats.intervals import clopper_pearson
from deniable.stats.multiple_testing import adjust_holm
from deniable.survey.data.counts import MAX_COUNT
from deniable.survey.data.layout import Given, Layout, as_labels
from deniable.survey.data.loader import load_survey
from deniable.survey.designs.specs import DesignSpec, load_channel, load_design
from deniable.survey.experiments.arms import ArmColumns, Experiment, gather_counts, read_experiment
from deniable.survey.experiments.result import present_lift

Row = dict[str, Any]

USUAL_HORIZON = 100_000  # users an arm. It may not depend on the data, and a wrong one only costs width.
_ALARM = 0.001  # for the checks on the experiment itself


def lift(
    data: TableSource | None = None,
    column: str | None = None,
    *,
    design: DesignSpec,
    arm: str | None = None,
    control: str | None = None,
    control_count: str | None = None,
    treated_count: str | Sequence[str] | Mapping[str, str] | None = None,
    successes: str | None = None,
    trials: str | None = None,
    day: str | None = None,
    day_first: bool | None = None,
    cumulative: bool | None = None,
    user: str | None = None,
    sequential: bool | None = None,
    planned_users: Number = USUAL_HORIZON,
    split: str | Mapping[str, Number] | None = None,
    alpha: Number = 0.05,
    yes: Given = None,
    no: Given = None,
    missing: Given = None,
    where: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> Result:
    """Compare each arm with the control, from a row a user, from `successes` and `trials`, or from counts.

    With `day`, or `sequential`, the intervals hold however often one looks. docs/lift.md explains each
    argument under the name of its flag.
    """
    channel, level = load_channel(design), parse_within(alpha, "alpha", 1e-9, 0.5)
    a, b = map(float, channel.yes_rates)
    _ = load_design(channel).score_table  # refuses a design whose reports say nothing
    notes: list[str] = []
    if data is None and control_count and treated_count and not any((column, arm, control, day, where)):
        experiment = gather_counts(control_count, treated_count)
    elif (
        data is not None and arm is not None and control is not None and not (control_count or treated_count)
    ):
        names = [arm, successes, trials, day]
        table = load_survey(
            data, [column], names, missing=missing, where=where, sheet=sheet, decimal=decimal
        ).table
        columns = ArmColumns(arm, str(control), successes, trials, day, day_first, cumulative, user)
        experiment = read_experiment(table, Layout(columns=as_labels(column), yes=yes, no=no), columns)
        notes = [
            *table.notes,
            *[f"Left out {count_of(experiment.missing, 'blank row')}."] * bool(experiment.missing),
        ]
    else:
        raise InputError("give a file with --arm and --control, or else --control-count and --treated-count")

    so_far = Tally(experiment.tally.yes.cumsum(axis=0), experiment.tally.users.cumsum(axis=0))
    total, horizon = so_far[-1], parse_whole(planned_users, "--planned-users", 2, MAX_COUNT)
    if total.users.min() < 2:
        raise InputError(f"arm {experiment.arms[int(total.users.argmin())]!r} needs at least two users")
    is_sequential = day is not None if sequential is None else sequential
    every_look = EveryLook(level / (len(experiment.arms) - 1), horizon)
    rates = _Rates(a, b)
    arms = [{"arm": name, **rates.describe(total[place])} for place, name in enumerate(experiment.arms)]
    compared = rates.compare(total, every_look if is_sequential else OneLook(level))
    for row, comparison, p_value in zip(
        arms[1:], compared, adjust_holm([x["p_value"] for x in compared]), strict=True
    ):
        row |= comparison | {"p_value": p_value, "unadjusted_p_value": comparison["p_value"]}
        row["significant"] = p_value <= level
    days = [
        {"day": when if isinstance(when, int) else when.isoformat(), "arm": name, **row}
        for place, when in enumerate(experiment.days)
        if so_far.users[place].min() >= 2
        for name, row in zip(experiment.arms[1:], rates.compare(so_far[place], every_look), strict=True)
    ]
    warnings = [*_check_split(experiment, total, split), *rates.check(experiment.arms, total)]
    found = {
        "n": total.users.sum(),
        "missing": experiment.missing,
        "design": channel.spec,
        "privacy": {"epsilon": channel.epsilon},
        "alpha": level,
        "sequential": is_sequential,
        "planned_users": horizon,
        "control": arms[0],
        "arms": arms[1:],
        "days": days,
    }
    return present_lift(found, notes, warnings)


@dataclass(frozen=True)
class _Rates:
    """The chance of a reported conversion without a true one (a), and with one (b)."""

    a: float
    b: float

    def debias(self, rate: Any) -> Any:
        return (rate - self.a) / (self.b - self.a)

    def describe(self, tally: Tally) -> Row:
        share, error = self.debias(tally.rate), np.sqrt(tally.variance) / abs(self.b - self.a)
        low, high = sorted(map(self.debias, clopper_pearson(tally.yes, tally.users)))
        inflation = error**2 * (tally.users - 1) / (share * (1 - share)) if 0 < share < 1 else math.nan
        figures = {"share": share, "std_error": error, "ci_low": low, "ci_high": high}
        return {"n": tally.users, "reported": tally.yes, **figures, "variance_inflation": inflation}

    def compare(self, tally: Tally, look: OneLook | EveryLook) -> list[Row]:
        """Each later arm with the first."""
        control, treated, scale = tally[:1], tally[1:], (self.b - self.a) ** 2
        reach = look.reach(effective_users(control.users, treated.users))
        base, shares = self.debias(control.rate), self.debias(treated.rate)
        base_variance, variance = (side.guarded_variance(reach) / scale for side in (control, treated))
        gap, margin = shares - base, reach * np.sqrt(base_variance + variance)
        low, high = fieller(shares, variance, base, base_variance, reach)
        divisor = np.where(base > 0, base, np.nan)
        ratio_error = (
            np.sqrt((treated.variance + (shares / divisor) ** 2 * control.variance) / scale) / divisor
        )
        differences = gap, np.sqrt((control.variance + treated.variance) / scale), gap - margin, gap + margin
        ratios = shares / divisor - 1, ratio_error, low - 1, high - 1
        keys = ("estimate", "std_error", "ci_low", "ci_high")
        return [
            {
                "p_value": p_value,
                "difference": {key: x[place] for key, x in zip(keys, differences, strict=True)},
                "relative": {key: x[place] for key, x in zip(keys, ratios, strict=True)},
            }
            for place, p_value in enumerate(look.p_value(control, treated))
        ]

    def check(self, names: Sequence[str], total: Tally) -> list[str]:
        sides = np.array(
            [self.debias(x) for x in clopper_pearson(total.yes, total.users, 1 - _ALARM / len(names))]
        )
        return [
            f"The data contradict the design: {names[place]} reports {percent(total.rate[place])}, which no "
            "true rate could give. Check the flip rate, and that the rows without a conversion were "
            "flipped too."
            for place in np.flatnonzero((sides.max(axis=0) < 0) | (sides.min(axis=0) > 1)).tolist()
        ]


def _check_split(experiment: Experiment, total: Tally, split: str | Mapping[str, Number] | None) -> list[str]:
    planned = np.ones(len(experiment.arms)) if split is None else _read_split(split, experiment.arms)
    planned /= planned.sum()
    p_values, warnings = split_p_values(total.users, planned), []
    if p_values.min() < _ALARM:
        sizes = ", ".join(
            f"{experiment.arms[i]} has {percent(total.users[i] / total.users.sum())} of users, not "
            f"{percent(planned[i])}"
            for i in np.flatnonzero(p_values < _ALARM)[:5]
        )
        advice = " If an uneven split was planned, state it with --split." * (split is None)
        warnings.append(
            f"The arms' sizes contradict {'an even' if split is None else 'the planned'} split "
            f"({state_p(p_values.min())}): {sizes}. Users may have been lost or misassigned.{advice}"
        )
    if drift_p_value(experiment.tally.users) < _ALARM:
        warnings.append(
            "The split between arms changed from day to day, so pooled rates compare different days."
        )
    return warnings


def _read_split(split: str | Mapping[str, Number], arms: Sequence[str]) -> Any:
    if isinstance(split, str):
        split = {name: part for name, _, part in (x.rpartition("=") for x in split.split(","))}
    parts = {
        fold(name): float(parse_fraction(str(part).rstrip("%"), "--split")) for name, part in split.items()
    }
    if parts.keys() != set(map(fold, arms)) or min(parts.values()) <= 0:
        example = ",".join(f"{name}=1" for name in arms[:5])
        raise InputError(f"--split needs a part above zero for each arm, by name: {example}")
    return np.array([parts[fold(name)] for name in arms])
