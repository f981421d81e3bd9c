"""The published designs, as data: each one's letters, and the family member that they define."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from math import comb

from deniable.mechanisms.channel import NO_YES, Channel
from deniable.mechanisms.designs import MAX_CATEGORIES
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.exact import parse_whole
from deniable.survey.designs.families import Design, GroupRates, Quantity, Scrambled, TwoAnswers, TwoGroup

ZERO, ONE = Fraction(0), Fraction(1)


@dataclass(frozen=True)
class Entry:
    keys: str  # separated by spaces
    build: Callable[..., Design]  # takes the spec, then the numbers in the order of `keys`
    defaults: Mapping[str, Fraction] = field(default_factory=dict)


def _yes_no(keys: str, rates: Callable[..., tuple[Fraction, Fraction]]) -> Entry:
    """A design with (a, b): the chance of a yes from a true no, and from a true yes."""
    return Entry(keys, lambda spec, *numbers: Channel.yes_no(spec, *rates(*numbers)))


def _count_cards(spec: str, p1: Fraction, p2: Fraction, draws: Fraction) -> Channel:
    k = parse_whole(draws, "kuk: draws", 1, MAX_CATEGORIES - 1)
    if k == 1:
        return Channel.yes_no(spec, p2, p1)
    rows = tuple(tuple(comb(k, z) * p**z * (1 - p) ** (k - z) for z in range(k + 1)) for p in (p2, p1))
    return Channel(spec, NO_YES, tuple(map(str, range(k + 1))), rows)


def mirror_cards(spec: str, chances: Sequence[Fraction]) -> Channel:
    """Christofides: the card's number, counted from the other end by those with the trait."""
    numbers = tuple(str(card + 1) for card in range(len(chances)))
    return Channel(spec, NO_YES, numbers, (tuple(chances), tuple(reversed(chances))))


def force_categories(spec: str, categories: Sequence[str], forced: Sequence[Fraction]) -> Channel:
    if len(forced) != len(categories) or sum(forced) > 1:
        raise InputError(f"{spec}: give one chance for each category, adding up to less than 1")
    truthful = 1 - sum(forced)
    rows = tuple(tuple(f + truthful * (j == k) for j, f in enumerate(forced)) for k in range(len(forced)))
    return Channel(spec, tuple(categories), tuple(categories), rows)


def _scramble(
    spec: str,
    truthful: Fraction = ZERO,
    w: tuple[Fraction, Fraction] = (ONE, ZERO),
    slope: Fraction = ONE,
    u: tuple[Fraction, Fraction] = (ZERO, ZERO),
) -> Scrambled:
    """y with chance `truthful`, else W(slope × y + U). W and U are independent, each as (mean, sd)."""
    rest, w_square, u_square = 1 - truthful, w[0] ** 2 + w[1] ** 2, u[0] ** 2 + u[1] ** 2
    scale, shift = truthful + rest * slope * w[0], rest * w[0] * u[0]
    return Scrambled(
        spec,
        scale,
        shift,
        truthful + rest * slope**2 * w_square - scale**2,
        rest * slope * w_square * u[0] - scale * shift,
        rest * w_square * u_square - shift**2,
    )


def _unknown_rate(spec: str, chances: tuple[Fraction, Fraction], other: Quantity, numeric: bool) -> TwoGroup:
    first, second = (GroupRates(ZERO, p, 1 - p, 1 - p) for p in chances)
    return TwoGroup(spec, (first, second), other.key, (other,), numeric)


def _cheaters(
    spec: str, yes1: Fraction, yes2: Fraction, no1: Fraction = ZERO, no2: Fraction = ZERO
) -> TwoGroup:
    if max(yes1 + no1, yes2 + no2) > 1:
        raise InputError(f"{spec}: a group's yes and no must not add up to more than 1")
    quantities = (
        Quantity("beta", "honest no", (0, 1)),
        Quantity("gamma", "ignore the instructions", (-1, -1), 1),
        Quantity("upper_bound", "yes, if all who ignore them are", (0, -1), 1),
    )
    groups = GroupRates(ZERO, 1 - no1, a_slope=yes1), GroupRates(ZERO, 1 - no2, a_slope=yes2)
    return TwoGroup(spec, groups, "compliance", quantities)


_RATE = Quantity("q", "yes to the unrelated question", (0, 1))
_MEAN = Quantity("unrelated_mean", "mean of the unrelated number", (0, 1))
_HONESTY = Quantity("t", "admit it, of those with the trait", (0, 1), per_carrier=True)
_W_AND_U = "w_mean w_sd u_mean u_sd"

CATALOGUE: dict[str, Entry] = {
    "disguised": _yes_no("p", lambda p: (1 - p, p)),
    "triangular": _yes_no("p", lambda p: (p, ONE)),
    "devore": _yes_no("p", lambda p: (1 - p, ONE)),
    "mangat": _yes_no("p", lambda p: (1 - p, ONE)),
    "mangat-two-stage": _yes_no(
        "t p q", lambda t, p, q: ((1 - t) * (1 - p) * q, t + (1 - t) * (p + (1 - p) * q))
    ),
    "mangat-singh": _yes_no("t p", lambda t, p: ((1 - t) * (1 - p), t + (1 - t) * p)),
    "mangat-singh-singh": _yes_no("p q", lambda p, q: ((1 - p) * q, ONE)),
    "singh-joarder": _yes_no("p", lambda p: (1 - p, p + p * (1 - p))),
    "kuk": Entry("p1 p2 draws", _count_cards, {"draws": ONE}),
    "unrelated-two-answers": Entry("p1 p2", TwoAnswers),
    "extended-crosswise": Entry(
        "p", lambda spec, p: TwoGroup(spec, (GroupRates(1 - p, p), GroupRates(p, 1 - p)))
    ),
    "unrelated-unknown": Entry("p1 p2", lambda spec, *p: _unknown_rate(spec, p, _RATE, False)),
    "mixed-unknown": Entry("p1 p2", lambda spec, *p: _unknown_rate(spec, p, _MEAN, True)),
    "cdm": Entry("p1 p2", _cheaters),
    "cdm-symmetric": Entry("yes1 yes2 no1 no2", _cheaters),
    "sld": Entry(
        "p1 p2",
        lambda spec, p1, p2: TwoGroup(
            spec,
            (GroupRates(1 - p1, ZERO, b_slope=ONE), GroupRates(1 - p2, ZERO, b_slope=ONE)),
            "t",
            (_HONESTY,),
        ),
    ),
    "additive": Entry("mean sd", lambda spec, *s: _scramble(spec, u=s)),
    "multiplicative": Entry("mean sd", lambda spec, *s: _scramble(spec, w=s)),
    "bar-lev": Entry("p mean sd", lambda spec, p, *s: _scramble(spec, p, w=s)),
    "eriksson": Entry("p mean sd", lambda spec, p, *s: _scramble(spec, p, slope=ZERO, u=s)),
    "chaudhuri-christofides": Entry(
        "mean1 sd1 mean2 sd2", lambda spec, m1, s1, m2, s2: Scrambled(spec, m1, m2, s1**2, ZERO, s2**2)
    ),
    "saha": Entry(_W_AND_U, lambda spec, *s: _scramble(spec, w=s[:2], u=s[2:])),
    "diana-perri-1": Entry(f"p {_W_AND_U}", lambda spec, p, *s: _scramble(spec, p, w=s[:2], u=s[2:])),
    "diana-perri-2": Entry(
        f"beta {_W_AND_U}",
        lambda spec, beta, *s: _scramble(spec, w=s[:2], slope=1 - beta, u=(beta * s[2], beta * s[3])),
    ),
}

OTHER_NAMES = {
    "mirrored": "warner",
    "horvitz": "unrelated",
    "soberanis-cruz": "unrelated",
    "unrelated-known": "unrelated",
    "forced-response": "forced",
    "cheater-detection": "cdm",
    "symmetric-cdm": "cdm-symmetric",
    "stochastic-lie-detector": "sld",
    "eichhorn-hayre": "multiplicative",
    "mixed": "eriksson",
}
OTHER_KEYS = {"unrelated": {"q": "rate"}, "forced": {"p_yes": "yes", "p_no": "no"}}
