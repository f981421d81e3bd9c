"""Exact numbers from what people type: 0.1 means 1/10, wherever it is read."""

from __future__ import annotations

import re
from decimal import ROUND_CEILING, Context, Decimal
from fractions import Fraction

from .errors import InputError

Number = Fraction | Decimal | int | float | str

# Both bound the size of the integers, and so the cost of a coin or an epsilon.
_MAX_CHARACTERS = 80
_NUMBER = re.compile(r"[+-]?(\d+/\d+|(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?)", re.ASCII)


def parse_fraction(value: object, name: str) -> Fraction:
    """Read a decimal or a fraction. A float stands for the decimal that it prints as."""
    if isinstance(value, Fraction):
        return value
    text = str(value).strip()
    if len(text) <= _MAX_CHARACTERS and _NUMBER.fullmatch(text):
        try:
            return Fraction(text)
        except ZeroDivisionError:
            pass
    raise InputError(f"{name} must be a number such as 0.25 or 1/4, not {text[:_MAX_CHARACTERS]!r}")


def parse_probability(value: object, name: str) -> Fraction:
    """Read a number from 0 to 1."""
    probability = parse_fraction(value, name)
    if not 0 <= probability <= 1:
        raise InputError(f"{name} must be between 0 and 1, not {value}")
    return probability


def parse_whole(value: object, name: str, least: int, most: int) -> int:
    """Read a whole number in a range. `1e6` and `128.0` are whole."""
    try:
        number = parse_fraction(value, name)
    except InputError:
        number = None
    if number is None or number.denominator != 1 or not least <= number <= most:
        shown = str(value)[:_MAX_CHARACTERS]
        raise InputError(f"{name} must be a whole number from {least:,} to {most:,}, not {shown!r}")
    return number.numerator


def parse_within(value: object, name: str, above: float, below: float) -> float:
    """Read a number that lies strictly between two others."""
    number = float(parse_fraction(value, name))
    if not above < number < below:
        raise InputError(f"{name} must be above {above:g} and below {below:g}, not {value}")
    return number


def round_up(number: float, digits: int = 3) -> Fraction:
    """The nearest number at or above this one with so many significant digits."""
    return Fraction(Context(digits, ROUND_CEILING).plus(Decimal(number)))


def format_fraction(number: Fraction) -> str:
    """A short decimal where one is exact, else `numerator/denominator`."""
    decimal = f"{float(number):.15g}"
    return decimal if Fraction(decimal) == number else str(number)
