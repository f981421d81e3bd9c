"""From a report to its score: a number whose expectation is the person's true value."""

import numpy as np

from deniable.mechanisms.channel import Channel
from deniable.mechanisms.errors import InputError
from deniable.stats.arrays import Floats
from deniable.survey.designs.families import Scrambled, TwoAnswers
from deniable.survey.designs.specs import name_design

_COUNTED_CARDS = ("kuk", "christofides")


def score_channel(channel: Channel) -> Floats:
    """A row for each true answer, with the score of each report."""
    table = np.array(channel.table, float)
    if name_design(channel) in _COUNTED_CARDS:  # their published estimators are straight lines in the number
        numbers = np.arange(table.shape[1])
        if_no, if_yes = (sum(z * chance for z, chance in enumerate(row)) for row in channel.table)
        if if_no != if_yes:
            scores = (numbers - float(if_no)) / float(if_yes - if_no)
            return np.array([1 - scores, scores])
    if np.linalg.matrix_rank(table) < len(table):
        raise InputError(
            f"{channel.spec}: the reports cannot tell the true answers apart, so there is no estimate"
        )
    if channel.is_yes_no:
        a, b = channel.yes_rates
        return np.array([[b / (b - a), (b - 1) / (b - a)], [-a / (b - a), (1 - a) / (b - a)]], float)
    # With more reports than truths, this is the inverse with the least variance at even shares.
    roots = np.sqrt(np.maximum(table.mean(axis=0), 1e-300))
    return np.asarray(np.linalg.pinv(table / roots).T / roots)


def score_two_answers(design: TwoAnswers) -> Floats:
    """For the reports first + 2 × second."""
    first, second = np.array([0, 1, 0, 1]), np.array([0, 0, 1, 1])
    return np.asarray(
        (float(1 - design.p2) * first - float(1 - design.p1) * second) / float(design.p1 - design.p2)
    )


def unscramble(reports: Floats, design: Scrambled) -> tuple[Floats, Floats]:
    """Each report's score, and an unbiased estimate of the variance that scrambling gave that score."""
    scores = (reports - float(design.shift)) / float(design.scale)
    square, linear, constant = map(float, (design.scale_variance, design.covariance, design.shift_variance))
    return scores, (square * scores**2 + 2 * linear * scores + constant) / (float(design.scale) ** 2 + square)
