"""The design with the least variance at a given ε."""

import math

from deniable.mechanisms.exact import format_fraction, round_up
from deniable.survey.designs.base import Design
from deniable.survey.designs.specs import load_design


def choose_design(epsilon: float) -> Design:
    """No yes/no design at this ε has less variance, whatever the share (Kairouz, Oh and Viswanath 2014)."""
    flip = round_up((1 + 1e-12) / (1 + math.exp(epsilon)), 4 + max(0, -math.floor(math.log10(epsilon))))
    return load_design(f"flip:p={format_fraction(flip)}")
