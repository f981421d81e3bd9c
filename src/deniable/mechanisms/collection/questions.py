"""One question of a collection: its mechanism, its domain and what it costs."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from numbers import Real
from typing import Any, NamedTuple

from ..channel import Channel
from ..designs import MAX_CATEGORIES, parse_channel
from ..epsilon import total_up
from ..errors import InputError
from ..exact import format_fraction, parse_fraction, parse_whole
from ..rappor.hashing import make_locator
from ..rappor.params import MAX_BITS, Params
from .fields import read_labels, read_list, read_optional_text, read_table, read_text

DEFAULT_MAX_VALUES = 3
MAX_VALUES_LIMIT = 1000
# Below this, dividing two doubles gives the same edge in every language.
_MAX_EDGE_TERM = 2**53


class RapporQuestion(NamedTuple):
    """Strings, listed values (`params.values`), yes/no (k = 1) or binned numbers.

    n edges in `bins` make n + 1 bins, each holding its lower edge. `params.values` then has their labels.
    """

    name: str
    params: Params
    max_values: int
    once: bool
    bins: tuple[Fraction, ...] | None = None
    text: str | None = None

    @property
    def is_direct(self) -> bool:
        return False

    @property
    def epsilon_one(self) -> float:
        return self.params.epsilon_one

    @property
    def epsilon_lifetime(self) -> float:
        """What joining reserves: one permanent response for each value, and one for "no value"."""
        if self.once:
            return self.epsilon_one
        return total_up([self.params.epsilon_infinity] * (self.max_values + 1))

    def to_value(self, answer: object) -> object:
        """What the encoder is given: a number's bin, or with no bins a whole number's digits. It
        never raises.
        """
        if self.bins is None or self.params.values is None:
            if isinstance(answer, bool) or not isinstance(answer, int | float):
                return answer
            return str(int(answer)) if abs(answer) < _MAX_EDGE_TERM and answer % 1 == 0 else answer
        if isinstance(answer, bool) or not isinstance(answer, Real | Decimal):
            return None
        try:
            number = float(answer)
        except (OverflowError, ValueError):
            return None
        return self.params.values[bisect_right(self.bins, number, key=float)] if number == number else None

    def canonical(self) -> dict[str, object]:
        rappor = self.params.canonical()
        values = rappor.pop("values", None)
        domain = {"bins": [*map(str, self.bins)]} if self.bins else {"values": values} if values else {}
        text = {"text": self.text} if self.text else {}
        return {**text, "rappor": rappor, **domain, "max_values": self.max_values}


class DesignQuestion(NamedTuple):
    """A survey design, asked once. Its answer is one of `channel.reports`."""

    name: str
    channel: Channel
    categories: tuple[str, ...] | None = None
    text: str | None = None

    @property
    def is_direct(self) -> bool:
        return self.channel.spec == "direct"

    @property
    def epsilon_one(self) -> float:
        return self.channel.epsilon

    @property
    def epsilon_lifetime(self) -> float:
        return self.channel.epsilon

    def canonical(self) -> dict[str, object]:
        """It carries the table, so that a client with no parser for specs can sample and price it."""
        form: dict[str, object] = {"text": self.text} if self.text else {}
        form["design"] = self.channel.spec
        if self.categories:
            form["categories"] = list(self.categories)
        if not self.is_direct:
            form["table"] = {
                "truths": list(self.channel.truths),
                "reports": list(self.channel.reports),
                "rows": [[*map(str, row)] for row in self.channel.table],
            }
        return form


Question = RapporQuestion | DesignQuestion


def read_question(name: str, value: object, once: bool) -> Question:
    table = read_table(value, "it")
    if ("rappor" in table) == ("design" in table):
        raise InputError('it needs either rappor = { ... } or design = "...", and not both')
    return _read_rappor(name, table, once) if "rappor" in table else _read_design(name, table, once)


def _read_design(name: str, table: Mapping[str, Any], once: bool) -> DesignQuestion:
    read_table(table, "a question with a design", ("text", "design", "categories", "table"))
    if not once:
        raise InputError(
            'a design needs period = "once", since repeated answers would average its noise away. '
            "For a repeated yes/no question, use RAPPOR with k = 1."
        )
    categories = None
    if "categories" in table:
        categories = read_labels(table["categories"], "categories", MAX_CATEGORIES)
    channel = parse_channel(read_text(table["design"], "design"), categories)
    question = DesignQuestion(name, channel, categories, read_optional_text(table, "text"))
    if not question.is_direct:
        channel.require_noise()
    parse_channel(channel.spec, categories)  # refuses a number too long to be read back as a fraction
    if channel.epsilon == 0:
        raise InputError(f"with {channel.spec} a report carries nothing about the answer")
    if "table" in table and table["table"] != question.canonical().get("table"):
        raise InputError(f"its table is not that of {channel.spec}. Leave the table out: it is derived.")
    return question


def _read_rappor(name: str, table: Mapping[str, Any], once: bool) -> RapporQuestion:
    read_table(table, "a RAPPOR question", ("text", "rappor", "values", "bins", "max_values"))
    if "values" in table and "bins" in table:
        raise InputError("it may have values or bins, but not both")
    bins = _read_bins(table["bins"]) if "bins" in table else None
    values = read_labels(table["values"], "values", MAX_BITS) if "values" in table else None
    params = _read_params(table["rappor"], _label_bins(bins) if bins else values)
    if params.is_one_time and not once:
        raise InputError(
            'one-time RAPPOR (f = 0, or p = 0 and q = 1) needs period = "once". '
            "Repeated reports need both the permanent and the instantaneous step."
        )
    default = 1 if once else min(DEFAULT_MAX_VALUES, params.k)
    max_values = parse_whole(table.get("max_values", default), "max_values", 1, MAX_VALUES_LIMIT)
    return RapporQuestion(name, params, max_values, once, bins, read_optional_text(table, "text"))


def _read_params(value: object, values: tuple[str, ...] | None) -> Params:
    given = dict(read_table(value, "rappor", ("k", "h", "m", "p", "q", "f", "hash", "max_bytes")))
    if values is not None:
        given = {"k": len(values), "h": 1, "m": 1, "hash": "index", **given}
    elif given.get("hash") == "index":
        raise InputError("hash index (Basic RAPPOR) needs values = [...] or bins = [...]")
    elif given.get("k") == 1:
        given = {"h": 1, "m": 1, **given}
    if missing := [key for key in "khmpqf" if key not in given]:
        raise InputError(f"rappor needs {', '.join(missing)}")
    params = Params(**given, values=values)
    params.require_noise()
    make_locator(params)  # refuses a hash that cannot reach every bit
    for key in "pqf":  # refuses a number too long to be read back as a fraction
        parse_fraction(str(getattr(params, key)), key)
    return params


def _read_bins(value: object) -> tuple[Fraction, ...]:
    edges = tuple(parse_fraction(edge, "each of the bins") for edge in read_list(value, "bins", MAX_BITS - 1))
    if any(max(abs(edge.numerator), edge.denominator) >= _MAX_EDGE_TERM for edge in edges):
        raise InputError("each of the bins must have at most 15 digits")
    if any(float(low) >= float(high) for low, high in pairwise(edges)):
        raise InputError("bins must be edges in rising order, such as [1, 10, 100]")
    return edges


def _label_bins(edges: tuple[Fraction, ...]) -> tuple[str, ...]:
    texts = [*map(format_fraction, edges)]
    between = (f"{low} to under {high}" for low, high in pairwise(texts))
    return (f"under {texts[0]}", *between, f"{texts[-1]} or more")
