import itertools
import math
from fractions import Fraction

import mpmath
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from deniable.mechanisms.epsilon import format_epsilon, total_up
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.rappor.encoder import Encoder
from deniable.mechanisms.rappor.params import Params

PAPER = {"k": 128, "h": 2, "m": 16, "p": 0.5, "q": 0.75, "f": 0.5}
chances = st.fractions(0, 1, max_denominator=50)


def test_worked_epsilons():
    params = Params(**PAPER)
    losses = [*map(params.epsilon_after, (1, 2, 5, 10)), params.epsilon_infinity]
    assert losses == pytest.approx([1.0743, 2.0170, 3.6560, 4.2993, 4.3944], abs=5e-5)
    noisier = Params(**{**PAPER, "f": 0.75})
    assert (noisier.epsilon_one, noisier.epsilon_infinity) == pytest.approx((0.5343, 2.0433), abs=5e-5)
    assert (params.p_star, params.q_star) == (Fraction(9, 16), Fraction(11, 16))


def worst_ratio(params, reports):
    """By brute force over every number of ones that each differing bit can show."""
    flip = params.f / 2

    def chance(bit, ones):
        one, zero = (x**ones * (1 - x) ** (reports - ones) for x in (params.q, params.p))
        return (1 - flip) * one + flip * zero if bit else flip * one + (1 - flip) * zero

    first = [1] if params.k == 1 else [1] * params.h + [0] * params.h
    worst = Fraction(1)
    for seen in itertools.product(range(reports + 1), repeat=len(first)):
        a = math.prod(chance(bit, ones) for bit, ones in zip(first, seen, strict=True))
        b = math.prod(chance(1 - bit, ones) for bit, ones in zip(first, seen, strict=True))
        if a or b:
            if not (a and b):
                return None
            worst = max(worst, a / b, b / a)
    return worst


@given(st.sampled_from([(1, 1), (8, 1), (8, 2)]), chances, chances, chances, st.integers(1, 3))
def test_epsilon_is_never_below_the_true_loss_and_is_tight(shape, p, q, f, reports):
    assume(p != q and f != 1)
    params = Params(*shape, 1, p, q, f)
    stated, ratio = params.epsilon_after(reports), worst_ratio(params, reports)
    if ratio is None:
        assert stated == math.inf
        return
    with mpmath.workdps(80):
        true_loss = mpmath.log(mpmath.mpf(ratio.numerator) / ratio.denominator)
        assert true_loss <= stated <= true_loss * (1 + mpmath.mpf("1e-15"))
        assert true_loss <= mpmath.mpf(format_epsilon(stated))


def test_the_nearest_float_would_understate_some_losses():
    with mpmath.workdps(80):
        assert any(math.log(ratio) < mpmath.log(ratio) for ratio in range(2, 10))


def test_totals_round_up():
    assert Fraction(total_up([0.1, 0.7])) >= Fraction(0.1) + Fraction(0.7) > Fraction(0.1 + 0.7)
    assert total_up([1.5], 3) == 4.5
    assert total_up([1.0, math.inf]) == math.inf


def test_many_reports_approach_the_lifetime_loss():
    params = Params(**PAPER)
    assert params.epsilon_after(10**12) == pytest.approx(params.epsilon_infinity, rel=1e-15)


@pytest.mark.parametrize(
    ("changes", "variant"),
    [
        ({}, "RAPPOR"),
        ({"f": 0}, "one-time RAPPOR"),
        ({"p": 0, "q": 1}, "one-time RAPPOR"),
        ({"h": 1, "hash": "index"}, "Basic RAPPOR"),
        ({"h": 1, "hash": "index", "f": 0}, "Basic one-time RAPPOR"),
    ],
)
def test_parameters_alone_define_the_variant(changes, variant):
    assert Params(**{**PAPER, **changes}).variant == variant


@pytest.mark.parametrize("name", "khmpqf")
@pytest.mark.parametrize("bad", [math.nan, math.inf, -1, 10**7, "abc", None, True])
def test_bad_numbers_are_refused_by_name(name, bad):
    with pytest.raises(InputError, match=f"^{name} "):
        Params(**{**PAPER, name: bad})


@pytest.mark.parametrize(
    "changes", [{"k": 4097}, {"k": 8.5}, {"q": 0.5}, {"f": 1}, {"hash": "crc"}, {"h": 17}]
)
def test_unusable_parameters_are_refused(changes):
    with pytest.raises(InputError):
        Params(**{**PAPER, **changes})


@pytest.mark.parametrize(("p", "q"), [(0, 1), (1, 0), (0, 0.5), (0.5, 1)])
def test_no_encoder_accepts_an_unbounded_loss(p, q):
    with pytest.raises(InputError, match="unbounded"):
        Encoder(Params(**{**PAPER, "p": p, "q": q, "f": 0}), bytes(32))


def test_parameters_are_exact_and_immutable():
    params = Params(**{**PAPER, "f": 0.3})
    assert params.f == Fraction(3, 10)
    with pytest.raises(AttributeError):
        params.f = 0


def test_each_parameter_changes_the_fingerprint():
    changes = [{}, {"k": 64}, {"h": 1}, {"m": 8}, {"p": 0.4}, {"q": 0.8}, {"f": 0.4}, {"hash": "sha256"}]
    assert len({Params(**{**PAPER, **change}).fingerprint for change in changes}) == len(changes)
    assert Params(**{**PAPER, "p": "2/4"}).fingerprint == Params(**PAPER).fingerprint
