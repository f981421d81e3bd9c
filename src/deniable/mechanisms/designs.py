"""Survey designs by name: `name:key=number,...` becomes a channel."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from types import MappingProxyType
from typing import NamedTuple

from .channel import NO_YES, Channel, Procedure
from .errors import InputError
from .exact import parse_probability

MAX_CATEGORIES = 256
_HALF = Fraction(1, 2)


class _YesNo(NamedTuple):
    """A design's letters, and its (a, b): the chance of a yes from a true no and from a true yes."""

    keys: tuple[str, ...]
    rates: Callable[..., tuple[Fraction, Fraction]]
    defaults: Mapping[str, Fraction] = MappingProxyType({})


def _truth_or_yes(truth: Fraction, yes: Fraction) -> tuple[Fraction, Fraction]:
    return (1 - truth) * yes, truth + (1 - truth) * yes


def _forced(yes: Fraction, no: Fraction) -> tuple[Fraction, Fraction]:
    if yes + no > 1:
        raise InputError("forced: yes and no must not add up to more than 1")
    return yes, 1 - no


_YES_NO = {
    "two-coin": _YesNo((), lambda: _truth_or_yes(_HALF, _HALF)),
    "coin": _YesNo(("truth", "yes"), _truth_or_yes, {"yes": _HALF}),
    "forced": _YesNo(("yes", "no"), _forced),
    "warner": _YesNo(("p",), lambda p: (1 - p, p)),
    "crosswise": _YesNo(("p",), lambda p: (1 - p, p)),
    "unrelated": _YesNo(("p", "rate"), _truth_or_yes),
    "flip": _YesNo(("p",), lambda p: (p, 1 - p)),
    "replace": _YesNo(("rate",), lambda rate: _truth_or_yes(1 - rate, _HALF)),
    "direct": _YesNo((), lambda: (Fraction(0), Fraction(1))),
}
CHANNEL_NAMES = (*_YES_NO, "k-ary")


def parse_channel(spec: str | Channel, categories: Sequence[str] | None = None) -> Channel:
    """The channel that a spec names. `k-ary` needs `categories`, and `direct` may have them.

    A channel's `spec` is canonical: equal designs, however typed, have equal specs.
    """
    if isinstance(spec, Channel):
        return spec
    name, _, settings = spec.partition(":")
    name = name.strip().lower()
    if name == "k-ary":
        numbers = read_settings(name, settings, ("truth",), {})
        return _categorical(canonical_spec(name, numbers), numbers["truth"], categories)
    if name not in _YES_NO:
        raise unknown_design(name, CHANNEL_NAMES)
    design = _YES_NO[name]
    numbers = read_settings(name, settings, design.keys, design.defaults)
    if name == "direct":
        return _categorical(name, Fraction(1), NO_YES if categories is None else categories)
    if categories is None:
        return Channel.yes_no(canonical_spec(name, numbers), *design.rates(*numbers.values()))
    raise InputError(f"{name} is a yes/no design and takes no categories; use k-ary for several")


def unknown_design(name: str, known: Sequence[str]) -> InputError:
    from difflib import get_close_matches  # an app that imports the client should not wait for it

    hint = "".join(f" Did you mean {match}?" for match in get_close_matches(name, known, 1))
    return InputError(f"there is no design called {name[:40]!r}.{hint} Designs: {', '.join(known)}")


def _categorical(spec: str, truth: Fraction, categories: Sequence[str] | None) -> Channel:
    """Report the true category with chance `truth`, else one of the others, evenly."""
    if categories is None or not 2 <= len(categories) <= MAX_CATEGORIES:
        raise InputError(f"{spec} needs from 2 to {MAX_CATEGORIES} categories (--categories a,b,c)")
    labels = tuple(categories)
    other = (1 - truth) / (len(labels) - 1)
    table = tuple(tuple(truth if report == label else other for report in labels) for label in labels)
    return Channel(spec, labels, labels, table, Procedure.DIRECT if spec == "direct" else Procedure.COINS)


def read_settings(
    name: str,
    settings: str,
    keys: Sequence[str],
    defaults: Mapping[str, Fraction],
    parse: Callable[[str, str], Fraction] = parse_probability,
) -> dict[str, Fraction]:
    """The numbers of `key=number,...`, in the order of `keys`."""
    usage = f"write {name}:" + ",".join(f"{key}=NUMBER" for key in keys) if keys else f"write just {name}"
    given: dict[str, Fraction] = {}
    for setting in filter(str.strip, settings.split(",")):
        key, _, number = setting.partition("=")
        key = key.strip().lower()
        if key not in keys:
            raise InputError(f"{name} has no setting {key[:40]!r}; {usage}")
        if key in given:
            raise InputError(f"{name}: {key} is given twice")
        given[key] = parse(number, f"{name}: {key}")
    given = {**defaults, **given}
    if missing := [key for key in keys if key not in given]:
        raise InputError(f"{name} needs {' and '.join(missing)}; {usage}")
    return {key: given[key] for key in keys}


def canonical_spec(name: str, numbers: Mapping[str, Fraction | str]) -> str:
    settings = ",".join(f"{key}={number}" for key, number in numbers.items())
    return f"{name}:{settings}" if settings else name
