"""Tests the arms' sizes for sample ratio mismatch."""

from collections.abc import Mapping, Sequence

import numpy as np

from deniable.files.tables.cells import fold
from deniable.mechanisms.arguments import argument
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.exact import Number, parse_fraction
from deniable.report.formats import percent, state_p
from deniable.report.result import Caveat
from deniable.stats.arrays import Floats
from deniable.stats.comparisons import split_p_values
from deniable.survey.experiments.arms import Experiment
from deniable.survey.experiments.pooling import ALARM


def check_split(
    experiment: Experiment, split: str | Mapping[str, Number] | None, is_ramped: bool
) -> list[Caveat]:
    if is_ramped and split is None:  # no one split was planned
        return []
    planned = np.ones(len(experiment.arms)) if split is None else _read_split(split, experiment.arms)
    planned /= planned.sum()
    users = experiment.tally.users.sum(axis=0)
    p_values = split_p_values(users, planned)
    if p_values.min() >= ALARM:
        return []
    sizes = ", ".join(
        f"{experiment.arms[i]} has {percent(users[i] / users.sum())} of users, not {percent(planned[i])}"
        for i in np.flatnonzero(p_values < ALARM)[:5]
    )
    advice = f" If an uneven split was planned, state it with {argument('split')}." if split is None else ""
    text = (
        "Sample ratio mismatch: the arms' sizes contradict "
        f"{'an even' if split is None else 'the planned'} split ({state_p(p_values.min())}): {sizes}. "
        f"Users may have been lost or misassigned.{advice}"
    )
    return [Caveat("sample-ratio-mismatch", text)]


def _read_split(split: str | Mapping[str, Number], arms: Sequence[str]) -> Floats:
    if isinstance(split, str):
        split = {name: part for name, _, part in (x.rpartition("=") for x in split.split(","))}
    parts = {
        fold(name): float(parse_fraction(str(x).rstrip("%"), argument("split"))) for name, x in split.items()
    }
    if parts.keys() != set(map(fold, arms)) or min(parts.values()) <= 0:
        example = argument("split", ",".join(f"{name}=1" for name in arms[:5]))
        raise InputError(f"give a part above zero for each arm, by name: {example}")
    return np.array([parts[fold(name)] for name in arms])
