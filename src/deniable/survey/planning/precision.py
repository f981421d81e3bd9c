"""The variance of a design's estimate before any data, and the design with the least at a given ε."""

import math

import numpy as np

from deniable.mechanisms.channel import NO_YES, Channel
from deniable.mechanisms.designs import parse_channel
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.exact import format_fraction, round_up
from deniable.survey.designs.families import Design, Scrambled, TwoAnswers, TwoGroup
from deniable.survey.designs.scores import score_channel, score_two_answers
from deniable.survey.planning.power import Variance


def predict_variance(design: Design, other_rate: float | None = None) -> Variance:
    """`other_rate` is the rate that the design leaves unknown. Two groups are taken to be equal in size."""
    if (
        isinstance(design, Scrambled)
        or getattr(design, "numeric", False)
        or getattr(design, "truths", NO_YES) != NO_YES
    ):
        raise InputError(f"{design.spec} is not a yes/no design, and only those can be planned")
    if isinstance(design, Channel):
        squares = np.array(design.table, float) @ score_channel(design)[1] ** 2
        return lambda share, n: max(float(squares @ [1 - share, share]) - share**2, 0) / n
    if isinstance(design, TwoGroup) and not design.nuisance:
        return predict_variance(Channel.yes_no(design.spec, design.groups[0].a, design.groups[0].b))
    if other_rate is None:
        raise InputError(
            f"the precision of {design.spec} depends on the rate that it leaves unknown: give --other-rate"
        )
    if isinstance(design, TwoAnswers):
        return _predict_for_two_answers(design, other_rate)
    (slope1, load1), (slope2, load2) = design.loadings
    factors = np.array([load2, -load1], float) / float(slope1 * load2 - slope2 * load1)
    if_no, if_yes = np.array([group.at(other_rate) for group in design.groups], float).T

    def variance(share: float, n: float) -> float:
        rates = if_no + (if_yes - if_no) * share
        return float(factors**2 @ (rates * (1 - rates))) / (n / 2)

    return variance


def _predict_for_two_answers(design: TwoAnswers, other_rate: float) -> Variance:
    scores = score_two_answers(design)
    # Only someone whose two true answers differ adds noise.
    first, second = float(design.p1), float(design.p2)
    if_yes = np.outer([1 - second, second], [1 - first, first]).ravel() @ (scores - 1) ** 2
    if_no = np.outer([second, 1 - second], [first, 1 - first]).ravel() @ scores**2
    return lambda share, n: float(
        (share * (1 - share) + share * (1 - other_rate) * if_yes + (1 - share) * other_rate * if_no) / n
    )


def choose_design(epsilon: float) -> Channel:
    """No yes/no design at this ε has less variance, whatever the share (Kairouz, Oh and Viswanath 2014)."""
    flip = round_up((1 + 1e-12) / (1 + math.exp(epsilon)), 4 + max(0, -math.floor(math.log10(epsilon))))
    return parse_channel(f"flip:p={format_fraction(flip)}")
