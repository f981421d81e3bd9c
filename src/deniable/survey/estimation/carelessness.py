"""What answers given without care do to a yes/no estimate, and the correction from an anchor question."""

from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np

from deniable.mechanisms.errors import InputError
from deniable.mechanisms.exact import Number, parse_probability
from deniable.stats.arrays import Codes, Floats
from deniable.survey.data.sampling import Sampling
from deniable.survey.designs.families import Design
from deniable.survey.designs.specs import name_design
from deniable.survey.estimation.estimators import Estimator
from deniable.survey.estimation.means import Figure, combine, divide, estimate_mean

CROSSWISE = ("crosswise", "extended-crosswise")
_CARELESS_SHARES = (0.05, 0.1, 0.2, 0.3)


def explain_same(designs: Iterable[Design]) -> list[str]:
    note = 'Yes (1, TRUE, or the label named for it) was read as "both answers are the same".'
    return [note] * any(name_design(design) in CROSSWISE for design in designs)


def read_anchor_rate(design: Design, rate: Number | None) -> Fraction:
    if name_design(design) not in (*CROSSWISE, "warner"):
        raise InputError(f"an anchor question corrects a crosswise or Warner design, not {design.spec}")
    if rate is None:
        raise InputError("give the yes-rate of the anchor's own harmless question with --anchor-rate")
    if (exact := parse_probability(rate, "--anchor-rate")) == Fraction(1, 2):
        raise InputError("at an --anchor-rate of 1/2, careful and random answers look alike")
    return exact


def estimate_care(sampling: Sampling, rows: Codes, anchors: Floats, rate: Fraction) -> Figure:
    """The share who answer with care. Only they say "same" to a statement true of nobody at 1 − rate."""
    rows = rows[~np.isnan(anchors[rows])]
    if not len(rows):
        raise InputError("there are no answers to the anchor question")
    possible = np.array([-0.5, 0.5]) / (0.5 - float(rate))
    scores = possible[anchors[rows].astype(np.int64)]
    return estimate_mean(sampling, rows, scores, scores * (scores - 1), possible)


def correct_for_care(share: Figure, care: Figure) -> Figure:
    """Random answers pull the estimate towards 1/2."""
    return combine([divide(combine([share], [1], -0.5), care)], [1], 0.5)


def tabulate_what_if(estimator: Estimator, rows: Codes, share: Figure) -> list[dict[str, Any]]:
    """The share among the careful, if so many others answered at random or always said no."""
    if estimator.score_table is None or estimator.score_table.shape[::2] != (1, 2):
        return []
    weights = (estimator.sampling.weights * estimator.sampling.people)[rows]
    if_no, if_yes = np.average(
        estimator.score_table[0, estimator.responses.groups[rows]], axis=0, weights=weights
    )
    return [
        {
            "careless": careless,
            **{
                habit: combine([share], [1 / (1 - careless)], -score * careless / (1 - careless)).describe(
                    "share"
                )
                for habit, score in (("at_random", (if_no + if_yes) / 2), ("always_no", if_no))
            },
        }
        for careless in _CARELESS_SHARES
    ]
